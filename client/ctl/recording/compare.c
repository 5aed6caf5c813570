/* Sorts the records of two frames by id, pairs them, and compares each pair field by field. A "side" is 0 for
 * the first frame and 1 for the second. */
#include "client/ctl/recording/compare.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "shm/validate/agent_input.h"

/* ---- The fields of each record. Each list ends with a field that has no name. */

enum field_type { FIELD_U16, FIELD_U32, FIELD_U64, FIELD_HASH, FIELD_SUBSTEPS, FIELD_FLOAT, FIELD_DOUBLE };

struct field {
    const char *name;
    size_t offset;
    enum field_type type;
    unsigned count; /* more than 1 for an array */
};

#define FIELD(record, member, kind, length) \
    { #member, offsetof(record, member), FIELD_##kind, length }
#define FILTER_FIELDS(record)                                                    \
    FIELD(record, filter.ignore_id, U64, 1), FIELD(record, filter.mask, U32, 1), \
        FIELD(record, filter.team, U16, 1), FIELD(record, filter.team_rule, U16, 1)

static const struct field agent_fields[] = {
    FIELD(jostle_agent, position, DOUBLE, 3), FIELD(jostle_agent, velocity, FLOAT, 3),
    FIELD(jostle_agent, radius, FLOAT, 1),    FIELD(jostle_agent, height, FLOAT, 1),
    FIELD(jostle_agent, mass, FLOAT, 1),      FIELD(jostle_agent, profile, U16, 1),
    FIELD(jostle_agent, team, U16, 1),        FIELD(jostle_agent, flags, U16, 1),
    FIELD(jostle_agent, carry, U16, 1),       {0}};

static const struct field handoff_fields[] = {FIELD(jostle_handoff, desired_velocity, FLOAT, 3),
                                              FIELD(jostle_handoff, max_acceleration, FLOAT, 1),
                                              FIELD(jostle_handoff, impulse, FLOAT, 3),
                                              FIELD(jostle_handoff, floor_height, FLOAT, 1),
                                              {0}};

static const struct field result_fields[] = {FIELD(jostle_result, position, DOUBLE, 3),
                                             FIELD(jostle_result, velocity, FLOAT, 3),
                                             FIELD(jostle_result, ground_normal, FLOAT, 3),
                                             FIELD(jostle_result, pressure, FLOAT, 1),
                                             FIELD(jostle_result, ground_id, U32, 1),
                                             FIELD(jostle_result, flags, U32, 1),
                                             FIELD(jostle_result, contacts, U16, 1),
                                             FIELD(jostle_result, carry, U16, 1),
                                             {0}};

static const struct field profile_fields[] = {FIELD(jostle_profile, layer, U32, 1),
                                              FIELD(jostle_profile, mask, U32, 1),
                                              FIELD(jostle_profile, max_speed, FLOAT, 1),
                                              FIELD(jostle_profile, gravity_scale, FLOAT, 1),
                                              FIELD(jostle_profile, air_control, FLOAT, 1),
                                              FIELD(jostle_profile, friction, FLOAT, 1),
                                              FIELD(jostle_profile, restitution, FLOAT, 1),
                                              FIELD(jostle_profile, step_height, FLOAT, 1),
                                              FIELD(jostle_profile, max_slope, FLOAT, 1),
                                              FIELD(jostle_profile, push_resistance, FLOAT, 1),
                                              FIELD(jostle_profile, ally_softness, FLOAT, 1),
                                              FIELD(jostle_profile, flags, U32, 1),
                                              FIELD(jostle_profile, event_impulse, FLOAT, 1),
                                              FIELD(jostle_profile, max_steering_speed, FLOAT, 1),
                                              FIELD(jostle_profile, ground_friction, FLOAT, 1),
                                              FIELD(jostle_profile, reserved, U32, 1),
                                              {0}};

static const struct field obstacle_fields[] = {FIELD(jostle_obstacle, position, DOUBLE, 3),
                                               FIELD(jostle_obstacle, rotation, FLOAT, 4),
                                               FIELD(jostle_obstacle, half_extents, FLOAT, 3),
                                               FIELD(jostle_obstacle, velocity, FLOAT, 3),
                                               FIELD(jostle_obstacle, angular_velocity, FLOAT, 3),
                                               FIELD(jostle_obstacle, shape, U32, 1),
                                               FIELD(jostle_obstacle, layer, U32, 1),
                                               FIELD(jostle_obstacle, flags, U32, 1),
                                               FIELD(jostle_obstacle, reserved, U32, 1),
                                               {0}};

static const struct field push_fields[] = {
    FIELD(jostle_push, impulse, FLOAT, 3), FIELD(jostle_push, reserved, U32, 1), {0}};

static const struct field blast_fields[] = {FIELD(jostle_blast, position, DOUBLE, 3),
                                            FIELD(jostle_blast, radius, FLOAT, 1),
                                            FIELD(jostle_blast, impulse, FLOAT, 1),
                                            FIELD(jostle_blast, lift, FLOAT, 1),
                                            FIELD(jostle_blast, flags, U32, 1),
                                            FILTER_FIELDS(jostle_blast),
                                            FIELD(jostle_blast, id, U32, 1),
                                            FIELD(jostle_blast, geometry_mask, U32, 1),
                                            {0}};

static const struct field query_fields[] = {FIELD(jostle_query, position, DOUBLE, 3),
                                            FIELD(jostle_query, direction, FLOAT, 3),
                                            FIELD(jostle_query, distance, FLOAT, 1),
                                            FIELD(jostle_query, radius, FLOAT, 1),
                                            FIELD(jostle_query, half_angle, FLOAT, 1),
                                            FILTER_FIELDS(jostle_query),
                                            FIELD(jostle_query, kind, U32, 1),
                                            FIELD(jostle_query, flags, U32, 1),
                                            FIELD(jostle_query, max_hits, U32, 1),
                                            FIELD(jostle_query, geometry_mask, U32, 1),
                                            {0}};

static const struct field goal_fields[] = {FIELD(jostle_goal, position, DOUBLE, 3),
                                           FIELD(jostle_goal, radius, FLOAT, 1),
                                           FIELD(jostle_goal, flags, U32, 1),
                                           FIELD(jostle_goal, reserved, U32, 1),
                                           {0}};

static const struct field order_fields[] = {FIELD(jostle_order, goal, U32, 1),
                                            FIELD(jostle_order, speed, FLOAT, 1),
                                            FIELD(jostle_order, offset, FLOAT, 2),
                                            FIELD(jostle_order, memory, HASH, 1),
                                            {0}};

static const struct field area_fields[] = {FIELD(jostle_area, layer, U32, 1),
                                           FIELD(jostle_area, mask, U32, 1),
                                           FIELD(jostle_area, cost, FLOAT, 1),
                                           FIELD(jostle_area, flags, U32, 1),
                                           {0}};

static const struct field hostility_fields[] = {FIELD(jostle_hostility, team, U16, 1),
                                                FIELD(jostle_hostility, other_team, U16, 1),
                                                FIELD(jostle_hostility, flags, U32, 1),
                                                {0}};

static const struct field settings_fields[] = {FIELD(struct world_settings, substeps, SUBSTEPS, 1),
                                               FIELD(struct world_settings, solver, U32, 1),
                                               FIELD(struct world_settings, units_per_metre, FLOAT, 1),
                                               FIELD(struct world_settings, up_axis, U32, 1),
                                               FIELD(struct world_settings, flags, U32, 1),
                                               FIELD(struct world_settings, gravity, FLOAT, 1),
                                               FIELD(struct world_settings, avbd.sweeps, U32, 1),
                                               FIELD(struct world_settings, avbd.penalty, FLOAT, 1),
                                               FIELD(struct world_settings, avbd.alpha, FLOAT, 1),
                                               FIELD(struct world_settings, avbd.beta, FLOAT, 1),
                                               {0}};

static const struct field frame_input_fields[] = {
    FIELD(struct recorded_frame, dt, FLOAT, 1), FIELD(struct recorded_frame, level_hash, HASH, 1), {0}};

static const struct field frame_result_fields[] = {FIELD(struct recorded_frame, hash, HASH, 1), {0}};

/* How the records of an input array are paired and named. */
struct record_kind {
    const char *subject;
    const struct field *fields;
    size_t id_offset, id_bytes; /* records without an id have 0 bytes, and are paired in sorted order */
};

#define ID_OF(record) offsetof(record, id), sizeof(((record *)0)->id)
static const struct record_kind agent_kind = {"agent", agent_fields, ID_OF(jostle_agent)},
                                obstacle_kind = {"obstacle", obstacle_fields, ID_OF(jostle_obstacle)},
                                push_kind = {"a push of agent", push_fields, ID_OF(jostle_push)},
                                blast_kind = {"a blast", blast_fields, 0, 0},
                                query_kind = {"a query", query_fields, 0, 0},
                                goal_kind = {"goal", goal_fields, ID_OF(jostle_goal)},
                                area_kind = {"an area", area_fields, 0, 0},
                                hostility_kind = {"a hostility", hostility_fields, 0, 0};

#define KIND_OF(id, name, record, access, ...) IF_INPUT_##access([ARRAY_##id] = &record##_kind, )
static const struct record_kind *const kinds[ARRAY_COUNT] = {[ARRAY_AGENTS] = &agent_kind,
                                                             OPTIONAL_ARRAYS(KIND_OF)};

/* ---- Comparing fields */

static size_t size_of(enum field_type type) {
    return type == FIELD_U16 ? 2 : type == FIELD_U32 || type == FIELD_SUBSTEPS || type == FIELD_FLOAT ? 4 : 8;
}

/* Prints enough digits that different bits never look the same. */
static void format_value(enum field_type type, const unsigned char *bytes, char *text, size_t text_bytes) {
    union {
        uint64_t bits;
        float single;
        double wide;
    } value = {0};
    memcpy(&value, bytes, size_of(type));
    const double real = type == FIELD_FLOAT ? (double)value.single : value.wide;
    if (type == FIELD_SUBSTEPS)
        (void)snprintf(text, text_bytes, "%s", substeps_format((uint32_t)value.bits).text);
    else if (type < FIELD_FLOAT)
        (void)snprintf(text, text_bytes, type == FIELD_HASH ? "%016" PRIx64 : "%" PRIu64, value.bits);
    else if (isnan(real))
        (void)snprintf(text, text_bytes, "NaN (0x%" PRIx64 ")", value.bits);
    else
        (void)snprintf(text, text_bytes, "%.*g", type == FIELD_FLOAT ? 9 : 17, real);
}

/* Compares bit for bit. If the records differ, fills in the difference except for its subject. */
static bool fields_differ(const struct field *fields, const void *a, const void *b,
                          struct difference *difference) {
    const unsigned char *const sides[2] = {a, b};
    for (const struct field *field = fields; field->name; field++)
        for (unsigned i = 0; i < field->count; i++) {
            const size_t at = field->offset + i * size_of(field->type);
            if (memcmp(sides[0] + at, sides[1] + at, size_of(field->type)) == 0) continue;
            if (field->count > 1)
                (void)snprintf(difference->field, sizeof difference->field, "%s[%u]", field->name, i);
            else
                (void)snprintf(difference->field, sizeof difference->field, "%s", field->name);
            for (int side = 0; side < 2; side++)
                format_value(field->type, sides[side] + at, difference->values[side],
                             sizeof *difference->values);
            return true;
        }
    return false;
}

void difference_print(const struct difference *difference, const char *const labels[2]) {
    printf("  %s%s%s\n", difference->subject, *difference->field ? ": " : "", difference->field);
    for (int side = 0; side < 2; side++) printf("    %s  %s\n", labels[side], difference->values[side]);
}

bool settings_differ(const struct world_settings *a, const struct world_settings *b,
                     struct difference *difference) {
    (void)snprintf(difference->subject, sizeof difference->subject, "the world's settings");
    return fields_differ(settings_fields, a, b, difference);
}

/* ---- Pairing the records of two frames */

/* One record, with the keys by which it is sorted. */
struct entry {
    uint32_t member; /* 0, unless it is a goal that is looked up for an agent */
    uint64_t id;
    bool is_ghost;
    uint32_t index, record_bytes;
    const void *record;
    const struct entry
        *equal_goals; /* the other frame's goals that are known to equal those that start here */
};

struct pairing {
    const struct entry *at[2], *end[2];
};

static int compare_entries(const void *first, const void *second) {
    const struct entry *a = first, *b = second;
    if (a->member != b->member) return ORDER_OF(a->member, b->member);
    if (a->id != b->id) return ORDER_OF(a->id, b->id);
    if (a->is_ghost != b->is_ghost) return a->is_ghost - b->is_ghost;
    const int order = memcmp(a->record, b->record, a->record_bytes);
    return order ? order : (a->index > b->index) - (a->index < b->index);
}

static uint64_t id_of(const struct record_kind *kind, const char *record) {
    uint64_t id = 0;
    memcpy(&id, record + kind->id_offset, kind->id_bytes);
    return id;
}

/* A ghost (a read-only copy of another member's agent) is ignored if its original is in the frame. Several
 * members may submit the same goal or hostility, so their repetitions are ignored too. */
static bool is_redundant(enum frame_array array, const struct entry *entry, const struct entry *last) {
    if (array == ARRAY_GOALS || array == ARRAY_HOSTILITIES)
        return memcmp(entry->record, last->record, entry->record_bytes) == 0;
    return entry->is_ghost && !last->is_ghost && last->id == entry->id;
}

/* Leaves out disabled agents and redundant records. Returns the end of the entries. */
static const struct entry *sort_records(const struct recording_frame *frame, enum frame_array array,
                                        struct entry *entries) {
    const uint32_t length = recorded_length(&frame->head, array),
                   record_bytes = array_info(array)->record_bytes;
    size_t count = 0, kept = 0;
    for (uint32_t i = 0; i < length; i++) {
        const unsigned flags = array == ARRAY_AGENTS ? frame->agents[i].flags : 0;
        if (flags & JOSTLE_AGENT_DISABLED) continue;
        const char *record = (const char *)frame->arrays[array] + (size_t)i * record_bytes;
        entries[count++] = (struct entry){.id = id_of(kinds[array], record),
                                          .is_ghost = flags & JOSTLE_AGENT_GHOST,
                                          .index = i,
                                          .record_bytes = record_bytes,
                                          .record = record};
    }
    qsort(entries, count, sizeof *entries, compare_entries);
    for (size_t i = 0; i < count; i++)
        if (kept == 0 || !is_redundant(array, &entries[i], &entries[kept - 1])) entries[kept++] = entries[i];
    return entries + kept;
}

static struct pairing pair_up(const struct comparison *comparison,
                              const struct recording_frame *const frames[2], enum frame_array array) {
    struct pairing pairing;
    for (int side = 0; side < 2; side++) {
        struct entry *entries = comparison->entries[side].items;
        pairing.at[side] = entries;
        pairing.end[side] = sort_records(frames[side], array, entries);
    }
    return pairing;
}

/* Yields the entries for the next id. An entry is NULL if its frame has no record with that id. Returns false
 * when both frames are exhausted. */
static bool next_pair(struct pairing *pairing, const struct entry *pair[2]) {
    for (int side = 0; side < 2; side++)
        pair[side] = pairing->at[side] < pairing->end[side] ? pairing->at[side] : NULL;
    if (pair[0] && pair[1] && pair[0]->id != pair[1]->id) pair[pair[0]->id < pair[1]->id] = NULL;
    for (int side = 0; side < 2; side++) pairing->at[side] += pair[side] != NULL;
    return pair[0] || pair[1];
}

static void set_values(struct difference *difference, const char *first, const char *second) {
    difference->field[0] = '\0';
    (void)snprintf(difference->values[0], sizeof *difference->values, "%s", first);
    (void)snprintf(difference->values[1], sizeof *difference->values, "%s", second);
}

static bool one_is_absent(const struct entry *const pair[2], struct difference *difference) {
    if (pair[0] && pair[1]) return false;
    set_values(difference, pair[0] ? "present" : "absent", pair[1] ? "present" : "absent");
    return true;
}

/* Advances to the first pair that differs, if there is one, and fills in the difference except for its
 * subject. */
static bool find_differing_pair(struct pairing *pairing, const struct record_kind *kind,
                                const struct entry *pair[2], struct difference *difference) {
    while (next_pair(pairing, pair))
        if (one_is_absent(pair, difference) ||
            fields_differ(kind->fields, pair[0]->record, pair[1]->record, difference))
            return true;
    return false;
}

static void name_subject(struct difference *difference, const struct record_kind *kind,
                         const struct entry *const pair[2]) {
    const struct entry *entry = pair[0] ? pair[0] : pair[1];
    (void)snprintf(difference->subject, sizeof difference->subject, kind->id_bytes ? "%s %" PRIu64 : "%s",
                   kind->subject, entry ? entry->id : 0);
}

static bool have_inputs(const struct recording_frame *const frames[2]) {
    return !((frames[0]->head.flags | frames[1]->head.flags) & FRAME_RESULTS_ONLY);
}

static bool are_identical(const struct recording_frame *const frames[2], enum frame_array array) {
    const size_t length = recorded_length(&frames[0]->head, array);
    return length == recorded_length(&frames[1]->head, array) &&
           (length == 0 || memcmp(frames[0]->arrays[array], frames[1]->arrays[array],
                                  length * array_info(array)->record_bytes) == 0);
}

/* ---- Agents */

/* Returns an agent's order from ARRAY_ORDERS or ARRAY_NEXT_ORDERS, or zeros if the solver ignores it. */
static jostle_order order_of(const struct recording_frame *frame, enum frame_array array, uint32_t index) {
    const jostle_order *orders = frame->arrays[array];
    const bool is_read = recorded_length(&frame->head, array) > 0 && orders[index].goal != 0 &&
                         !(frame->agents[index].flags & JOSTLE_AGENT_GHOST);
    return is_read ? orders[index] : (jostle_order){0};
}

/* Profiles are compared by content, so this gives the agent's, and zeroes its index. */
static struct agent_input input_of(const struct recording_frame *frame, uint32_t index, bool has_inputs,
                                   float units_per_metre, jostle_profile *profile) {
    struct agent_input input = {.agent = frame->agents[index]};
    const uint16_t number = input.agent.profile;
    const bool has_profile = number < frame->head.profile_count;
    if (has_profile || number == 0 || !has_inputs) input.agent.profile = 0;
    *profile = has_inputs && has_profile ? frame->profiles[number] : jostle_default_profile(units_per_metre);
    if (!has_inputs) return input;
    input.handoff = frame->handoffs[index];
    input.order = order_of(frame, ARRAY_ORDERS, index);
    clear_unread_fields(&input);
    return input;
}

static bool part_differs(const char *part, const struct field *fields, const void *a, const void *b,
                         struct difference *difference) {
    if (!fields_differ(fields, a, b, difference)) return false;
    const struct difference unprefixed = *difference;
    (void)snprintf(difference->field, sizeof difference->field, "%s.%.30s", part, unprefixed.field);
    return true;
}

static bool outputs_differ(const struct recording_frame *const frames[2], const struct entry *const pair[2],
                           struct difference *difference) {
    const jostle_order a = order_of(frames[0], ARRAY_NEXT_ORDERS, pair[0]->index),
                       b = order_of(frames[1], ARRAY_NEXT_ORDERS, pair[1]->index);
    return part_differs("result", result_fields, &frames[0]->results[pair[0]->index],
                        &frames[1]->results[pair[1]->index], difference) ||
           (have_inputs(frames) && part_differs("output order", order_fields, &a, &b, difference));
}

static bool agent_differs(const struct comparison *comparison, const struct recording_frame *const frames[2],
                          const struct entry *const pair[2], enum mismatch kind,
                          struct difference *difference) {
    if (one_is_absent(pair, difference)) return true;
    if (kind == MISMATCH_RESULT) return outputs_differ(frames, pair, difference);
    jostle_profile profiles[2];
    const struct agent_input a = input_of(frames[0], pair[0]->index, have_inputs(frames),
                                          comparison->units_per_metre, &profiles[0]),
                             b = input_of(frames[1], pair[1]->index, have_inputs(frames),
                                          comparison->units_per_metre, &profiles[1]);
    return fields_differ(agent_fields, &a.agent, &b.agent, difference) ||
           part_differs("order", order_fields, &a.order, &b.order, difference) ||
           part_differs("handoff", handoff_fields, &a.handoff, &b.handoff, difference) ||
           part_differs("profile", profile_fields, &profiles[0], &profiles[1], difference);
}

static bool agents_differ(struct comparison *comparison, const struct recording_frame *const frames[2],
                          enum mismatch kind) {
    if (are_identical(frames, ARRAY_AGENTS) &&
        (kind == MISMATCH_RESULT
             ? are_identical(frames, ARRAY_RESULTS) && are_identical(frames, ARRAY_NEXT_ORDERS)
             : are_identical(frames, ARRAY_HANDOFFS) && are_identical(frames, ARRAY_PROFILES) &&
                   are_identical(frames, ARRAY_ORDERS)))
        return false;
    struct pairing pairing = pair_up(comparison, frames, ARRAY_AGENTS);
    struct difference later = {0};
    for (const struct entry *pair[2]; next_pair(&pairing, pair);) {
        struct difference *difference = comparison->agent_count == 0 ? &comparison->difference : &later;
        if (!agent_differs(comparison, frames, pair, kind, difference)) continue;
        name_subject(difference, &agent_kind, pair);
        comparison->agent_count++;
    }
    return comparison->agent_count > 0;
}

/* ---- The goals that orders name. Goal ids are local to a member, so equal orders can name different places.
 */

static void sort_goals_by_member(const struct recording_frame *frame, struct entry *entries) {
    for (uint32_t member = 0, i = 0; member < frame->head.member_count; member++)
        for (const uint32_t end = i + frame->members[member].goal_count; i < end; i++)
            entries[i] = (struct entry){.member = member,
                                        .id = frame->goals[i].id,
                                        .index = i,
                                        .record_bytes = sizeof(jostle_goal),
                                        .record = &frame->goals[i]};
    qsort(entries, frame->head.goal_count, sizeof *entries, compare_entries);
}

static uint32_t member_of_agent(const struct recording_frame *frame, uint32_t index) {
    uint32_t member = 0;
    while (index >= frame->members[member].agent_count) index -= frame->members[member++].agent_count;
    return member;
}

/* Returns the first of the sorted entries that is not before this member and id. */
static struct entry *lower_bound(struct entry *entries, uint32_t count, uint32_t member, uint64_t id) {
    while (count > 0) {
        struct entry *middle = entries + count / 2;
        const bool is_before = middle->member != member ? middle->member < member : middle->id < id;
        if (is_before) entries = middle + 1;
        count = (count - is_before) / 2;
    }
    return entries;
}

static bool destination_differs(struct comparison *comparison, const struct recording_frame *const frames[2],
                                const struct entry *const agents[2], uint64_t id) {
    struct pairing goals;
    struct entry *first[2];
    for (int side = 0; side < 2; side++) {
        struct entry *entries = comparison->goal_entries[side].items;
        const uint32_t count = frames[side]->head.goal_count,
                       member = member_of_agent(frames[side], agents[side]->index);
        goals.at[side] = first[side] = lower_bound(entries, count, member, id);
        goals.end[side] = lower_bound(entries, count, member, id + 1);
    }
    const bool both_have_goals = goals.at[0] < goals.end[0] && goals.at[1] < goals.end[1];
    if (both_have_goals && first[0]->equal_goals == first[1]) return false;
    const struct entry *pair[2];
    if (find_differing_pair(&goals, &goal_kind, pair, &comparison->difference)) return true;
    if (both_have_goals) first[0]->equal_goals = first[1];
    return false;
}

static bool have_identical_members(const struct recording_frame *const frames[2]) {
    const struct recorded_member *a = frames[0]->members, *b = frames[1]->members;
    if (frames[0]->head.member_count != frames[1]->head.member_count) return false;
    for (uint32_t i = 0; i < frames[0]->head.member_count; i++)
        if (a[i].agent_count != b[i].agent_count || a[i].goal_count != b[i].goal_count) return false;
    return are_identical(frames, ARRAY_AGENTS) && are_identical(frames, ARRAY_GOALS);
}

/* The frames must have the same agents, with the same orders. */
static bool destinations_differ(struct comparison *comparison,
                                const struct recording_frame *const frames[2]) {
    if (!have_inputs(frames) || frames[0]->head.goal_count == 0 || have_identical_members(frames))
        return false;
    for (int side = 0; side < 2; side++)
        sort_goals_by_member(frames[side], comparison->goal_entries[side].items);
    struct pairing pairing = pair_up(comparison, frames, ARRAY_AGENTS);
    for (const struct entry *pair[2]; next_pair(&pairing, pair);) {
        const uint32_t id = pair[0] && pair[1] ? order_of(frames[0], ARRAY_ORDERS, pair[0]->index).goal : 0;
        if (id == 0 || !destination_differs(comparison, frames, pair, id)) continue;
        (void)snprintf(comparison->difference.subject, sizeof comparison->difference.subject,
                       "goal %u of agent %" PRIu64, id, pair[0]->id);
        return true;
    }
    return false;
}

/* ---- Other arrays, and whole frames */

static bool records_differ(struct comparison *comparison, const struct recording_frame *const frames[2],
                           enum frame_array array) {
    const struct record_kind *kind = kinds[array];
    if (!is_array_recorded(array, frames[0]->head.flags | frames[1]->head.flags) ||
        are_identical(frames, array))
        return false;
    struct difference *difference = &comparison->difference;
    struct pairing pairing = pair_up(comparison, frames, array);
    const int order =
        ORDER_OF(recorded_length(&frames[0]->head, array), recorded_length(&frames[1]->head, array));
    const struct entry *pair[2];
    if (!find_differing_pair(&pairing, kind, pair, difference)) return false;
    name_subject(difference, kind, pair);
    /* Without ids, one extra record shifts the pairing of all the rest, so only the counts are reported. */
    if (kind->id_bytes == 0 && order != 0)
        set_values(difference, order > 0 ? "present" : "absent", order > 0 ? "absent" : "present");
    return true;
}

static bool inputs_differ(struct comparison *comparison, const struct recording_frame *const frames[2],
                          enum array_scope scope) {
    for (enum frame_array array = 0; array < (int)OPTIONAL_ARRAY_COUNT; array++)
        if (array_info(array)->scope == scope && records_differ(comparison, frames, array)) return true;
    return false;
}

static bool heads_differ(struct comparison *comparison, const struct recording_frame *const frames[2],
                         const struct field *fields) {
    struct difference *difference = &comparison->difference;
    const uint32_t a = frames[0]->head.flags & FRAME_REFUSED, b = frames[1]->head.flags & FRAME_REFUSED;
    (void)snprintf(difference->subject, sizeof difference->subject, "the frame");
    if (a != b) set_values(difference, a ? "refused" : "solved", b ? "refused" : "solved");
    return a != b || fields_differ(fields, &frames[0]->head, &frames[1]->head, difference);
}

static bool reserve_entries(struct comparison *comparison, const struct recording_frame *const frames[2]) {
    for (int side = 0; side < 2; side++) {
        const struct recorded_frame *head = &frames[side]->head;
        if (!array_reserve(&comparison->goal_entries[side], head->goal_count, sizeof(struct entry)))
            return false;
        for (enum frame_array array = 0; array < ARRAY_COUNT; array++)
            if (!array_reserve(&comparison->entries[side], recorded_length(head, array),
                               sizeof(struct entry)))
                return false;
    }
    return true;
}

enum mismatch compare_frames(struct comparison *comparison, const struct recording_frame *const frames[2]) {
    comparison->agent_count = 0;
    if (!reserve_entries(comparison, frames)) return MISMATCH_NO_MEMORY;
    if (heads_differ(comparison, frames, frame_input_fields) ||
        agents_differ(comparison, frames, MISMATCH_INPUT) || destinations_differ(comparison, frames) ||
        inputs_differ(comparison, frames, SCOPE_WORLD))
        return MISMATCH_INPUT;
    if (agents_differ(comparison, frames, MISMATCH_RESULT) ||
        heads_differ(comparison, frames, frame_result_fields))
        return MISMATCH_RESULT;
    return inputs_differ(comparison, frames, SCOPE_MEMBER) ? MISMATCH_QUERY : MISMATCH_NONE;
}

void comparison_free(struct comparison *comparison) {
    for (int side = 0; side < 2; side++) {
        array_free(&comparison->entries[side]);
        array_free(&comparison->goal_entries[side]);
    }
}
