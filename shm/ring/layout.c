#include "shm/ring/layout.h"

#include "jostle/gameplay.h"
#include "jostle/records.h"
#include "shm/ring/ring.h"
#include "shm/validate/ranges.h"

/* Far above any real need, and low enough that no sum of offsets and sizes overflows. */
#define MAX_SEGMENT_BYTES (UINT64_C(1) << 40)

/* Two cache lines, which processors fetch in pairs. */
enum { PLANNED_ALIGNMENT = 128, MAX_HEADER_BYTES = 4096 };

enum extent { ONE_PER_RING, ONE_PER_SLOT, ONE_PER_AGENT, ONE_PER_PROFILE, ONE_PER_EXTRA };

static const struct section_rule {
    const char *name;
    enum segment_role segment;
    enum extent extent;
    uint32_t record_bytes;
    uint32_t least_bytes; /* of a record that may grow: its size in protocol 1. Otherwise 0. */
    enum extra extra;
} rules[SECTION_KIND_END] = {
    [SECTION_CURSOR] = {"cursor", SEGMENT_INPUT, ONE_PER_RING, sizeof(struct ring_cursor), 16, 0},
    [SECTION_FRAME_HEADER] = {"frame header", SEGMENT_INPUT, ONE_PER_SLOT, sizeof(struct frame_header), 16,
                              0},
    [SECTION_AGENTS] = {"agents", SEGMENT_INPUT, ONE_PER_AGENT, sizeof(jostle_agent), 0, 0},
    [SECTION_HANDOFFS] = {"handoffs", SEGMENT_INPUT, ONE_PER_AGENT, sizeof(jostle_handoff), 0, 0},
    [SECTION_PROFILES] = {"profiles", SEGMENT_INPUT, ONE_PER_PROFILE, sizeof(jostle_profile), 0, 0},
    [SECTION_FENCE] = {"fence", SEGMENT_OUTPUT, ONE_PER_RING, sizeof(struct ring_fence), 8, 0},
    [SECTION_REPORT] = {"report", SEGMENT_OUTPUT, ONE_PER_SLOT, sizeof(struct frame_report), 256, 0},
    [SECTION_RESULTS] = {"results", SEGMENT_OUTPUT, ONE_PER_AGENT, sizeof(jostle_result), 0, 0},
    [SECTION_OBSTACLES] = {"obstacles", SEGMENT_INPUT, ONE_PER_EXTRA, sizeof(jostle_obstacle), 0,
                           EXTRA_OBSTACLES},
    [SECTION_PUSHES] = {"pushes", SEGMENT_INPUT, ONE_PER_EXTRA, sizeof(jostle_push), 0, EXTRA_PUSHES},
    [SECTION_BLASTS] = {"blasts", SEGMENT_INPUT, ONE_PER_EXTRA, sizeof(jostle_blast), 0, EXTRA_BLASTS},
    [SECTION_QUERIES] = {"queries", SEGMENT_INPUT, ONE_PER_EXTRA, sizeof(jostle_query), 0, EXTRA_QUERIES},
    [SECTION_ANSWERS] = {"answers", SEGMENT_OUTPUT, ONE_PER_EXTRA, sizeof(jostle_answer), 0, EXTRA_QUERIES},
    [SECTION_HITS] = {"hits", SEGMENT_OUTPUT, ONE_PER_EXTRA, sizeof(jostle_hit), 0, EXTRA_HITS},
    [SECTION_EVENTS] = {"events", SEGMENT_OUTPUT, ONE_PER_EXTRA, sizeof(jostle_event), 0, EXTRA_EVENTS},
};

static uint64_t planned_size(uint64_t size_bytes) {
    return (size_bytes + PLANNED_ALIGNMENT - 1) / PLANNED_ALIGNMENT * PLANNED_ALIGNMENT;
}

static uint64_t array_bytes(const struct section *section) {
    return (uint64_t)section->record_bytes * section->capacity;
}

static uint64_t section_end(const struct section *section, uint32_t slot_count) {
    return section->offset + section->slot_stride * (slot_count - 1) + array_bytes(section);
}

static uint32_t least_capacity_of(const struct section_rule *rule, struct ring_shape shape) {
    if (rule->extent == ONE_PER_EXTRA) return shape.room[rule->extra];
    return rule->extent == ONE_PER_AGENT ? shape.max_agents : 1;
}

struct layout layout_plan(struct ring_shape shape) {
    struct layout layout = {.slot_count = shape.slot_count, .max_agents = shape.max_agents};
    for (uint32_t kind = 1; kind < SECTION_KIND_END; kind++) {
        const struct section_rule *rule = &rules[kind];
        struct section section = {.kind = kind,
                                  .segment = rule->segment,
                                  .record_bytes = rule->record_bytes,
                                  .capacity = least_capacity_of(rule, shape),
                                  .offset = planned_size(layout.segment_bytes[rule->segment])};
        if (section.capacity == 0) continue;
        if (rule->extent == ONE_PER_PROFILE) section.capacity = MAX_PROFILES;
        if (rule->extent != ONE_PER_RING) section.slot_stride = planned_size(array_bytes(&section));
        layout.segment_bytes[rule->segment] = section_end(&section, shape.slot_count);
        layout.sections[kind - 1] = section;
    }
    return layout;
}

uint32_t layout_table(const struct layout *layout, struct section table[SECTION_COUNT]) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < SECTION_COUNT; i++)
        if (layout->sections[i].kind) table[count++] = layout->sections[i];
    return count;
}

static bool has_right_records(const struct section *section, const struct section_rule *rule) {
    if (rule->least_bytes == 0) return section->record_bytes == rule->record_bytes;
    return section->record_bytes >= rule->least_bytes && section->record_bytes <= MAX_HEADER_BYTES &&
           section->record_bytes % sizeof(uint64_t) == 0;
}

static bool has_right_stride(const struct section *section, const struct section_rule *rule) {
    if (rule->extent == ONE_PER_RING) return section->slot_stride == 0;
    return section->slot_stride >= array_bytes(section) && section->slot_stride <= MAX_SEGMENT_BYTES;
}

static bool check_section(const struct section *section, struct ring_shape shape, struct error *error) {
    const struct section_rule *rule = &rules[section->kind];
    const uint32_t least_capacity = least_capacity_of(rule, shape);
    if (section->segment != rule->segment)
        return error_set(error, "the %s section is in the wrong segment", rule->name);
    if (!has_right_records(section, rule))
        return error_set(error, "the %s section has records of %u bytes", rule->name, section->record_bytes);
    if (section->capacity < least_capacity)
        return error_set(error, "the %s section holds %u records and needs %u", rule->name, section->capacity,
                         least_capacity);
    if (section->offset % SECTION_ALIGNMENT || section->slot_stride % SECTION_ALIGNMENT)
        return error_set(error, "the %s section is not aligned to %d bytes", rule->name, SECTION_ALIGNMENT);
    if (!has_right_stride(section, rule))
        return error_set(error, "the %s section has an impossible stride", rule->name);
    if (section->offset > MAX_SEGMENT_BYTES || section_end(section, shape.slot_count) > MAX_SEGMENT_BYTES)
        return error_set(error, "the %s section lies too far out", rule->name);
    return true;
}

/* Sections may overlap: the daemon never reads what it writes, so that would harm only the client. */
bool layout_check(const struct section *table, uint32_t section_count, struct ring_shape shape,
                  struct layout *layout, struct error *error) {
    struct layout checked = {.slot_count = shape.slot_count, .max_agents = shape.max_agents};
    for (uint32_t i = 0; i < section_count; i++) {
        const struct section *section = &table[i];
        if (section->kind == 0 || section->kind >= SECTION_KIND_END)
            return error_set(error, "a section is of the unknown kind %u", section->kind);
        if (checked.sections[section->kind - 1].kind)
            return error_set(error, "the %s section is there twice", rules[section->kind].name);
        if (!check_section(section, shape, error)) return false;
        checked.sections[section->kind - 1] = *section;
        const uint64_t end = section_end(section, shape.slot_count);
        if (end > checked.segment_bytes[section->segment]) checked.segment_bytes[section->segment] = end;
    }
    for (uint32_t kind = 1; kind < SECTION_KIND_END; kind++)
        if (!checked.sections[kind - 1].kind && least_capacity_of(&rules[kind], shape) > 0)
            return error_set(error, "the %s section is missing", rules[kind].name);
    *layout = checked;
    return true;
}
