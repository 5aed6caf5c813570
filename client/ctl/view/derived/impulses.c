/* A recording holds the blasts, but not whom they hit. blast_impulse therefore repeats the rule of
 * daemon/engine/physics/impulse/impulses.c, and a test compares the two. */
#include "client/ctl/view/derived/impulses.h"

#include <sys/param.h>

#include "client/ctl/view/derived/valid_records.h"
#include "daemon/engine/physics/query/query_kinds.h"
#include "shm/validate/records.h"

/* An impulse seldom takes less of the page than MIN_IMPULSE_BYTES, so no more are collected than could fit.
 */
enum { MIN_IMPULSE_BYTES = 6, MAX_IMPULSES = 2000000 };

#define ON_AXIS_M 1e-6

enum impulse_kind { IMPULSE_HANDOFF, IMPULSE_PUSH, IMPULSE_BLAST };

/* Vectors are in map coordinates. */
struct impulse {
    uint64_t id;
    uint32_t frame;
    enum impulse_kind kind;
    uint32_t source; /* the index of its push or blast in the frame */
    float newton_seconds[3], mass, speed_change;
    int32_t agent_mm[2], blast_mm[2];
    float blast_radius_m;
};

/* An agent that impulses can move. */
struct target {
    uint64_t id;
    double x;
    const jostle_agent *agent;
};

struct impulse_log impulse_log_begin(const struct world_settings *settings, uint64_t budget_bytes) {
    return (struct impulse_log){
        .axes = map_axes_of(settings), .metre = settings->units_per_metre, .budget_bytes = budget_bytes};
}

void impulse_log_free(struct impulse_log *log) {
    array_free(&log->impulses);
    array_free(&log->targets);
}

/* ---- The list */

static int compare_in_time(const void *left, const void *right) {
    const struct impulse *a = left, *b = right;
    if (a->frame != b->frame) return ORDER_OF(a->frame, b->frame);
    if (a->kind != b->kind) return ORDER_OF(a->kind, b->kind);
    return a->source != b->source ? ORDER_OF(a->source, b->source) : ORDER_OF(a->id, b->id);
}

static int compare_stronger_first(const void *left, const void *right) {
    const struct impulse *a = left, *b = right;
    return a->speed_change != b->speed_change ? ORDER_OF(b->speed_change, a->speed_change)
                                              : compare_in_time(a, b);
}

static void keep_strongest(struct impulse_log *log, size_t count) {
    if (log->impulses.count <= count) return;
    array_sort(&log->impulses, sizeof(struct impulse), compare_stronger_first);
    log->omitted_speed = ((const struct impulse *)log->impulses.items)[count].speed_change;
    log->impulses.count = count;
}

static size_t max_impulses(const struct impulse_log *log) {
    return MIN(log->budget_bytes / MIN_IMPULSE_BYTES, MAX_IMPULSES);
}

static void to_map_mm(const struct map_axes *axes, const double position[3], int32_t mm[2]) {
    mm[0] = millimetres(axes, position[0]);
    mm[1] = millimetres(axes, position[axes->y]);
}

/* Completes the entry and adds it. The vector is in the solver's axes and the world's units. */
static void add_impulse(struct impulse_log *log, struct impulse entry, const jostle_agent *agent,
                        dvec3 vector) {
    const dvec3 scaled = dvec_scale(vector, log->axes.metres_per_unit);
    entry.speed_change = (float)(dvec_length(scaled) / agent->mass);
    if (!(entry.speed_change > 0.0f && isfinite(entry.speed_change))) return;
    log->total_count++;
    if (log->impulses.count >= 2 * max_impulses(log)) keep_strongest(log, max_impulses(log));
    if (entry.speed_change <= log->omitted_speed) return;

    entry.id = agent->id;
    entry.mass = agent->mass;
    entry.newton_seconds[0] = (float)scaled.x;
    entry.newton_seconds[1] = (float)scaled.y;
    entry.newton_seconds[2] = (float)scaled.z;
    to_map_mm(&log->axes, agent->position, entry.agent_mm);
    struct impulse *added = array_add(&log->impulses, sizeof *added);
    log->is_out_of_memory |= !added;
    if (added) *added = entry;
}

/* ---- Handoffs and pushes */

static dvec3 in_solver_axes(const struct map_axes *axes, const float vector[3]) {
    return (dvec3){vector[0], vector[axes->y], vector[axes->up]};
}

static void add_handoffs(struct impulse_log *log, const struct recording_frame *frame, uint32_t number) {
    for (uint32_t i = 0; i < frame->head.agent_count; i++) {
        const float *impulse = frame->handoffs[i].impulse;
        if ((impulse[0] != 0 || impulse[1] != 0 || impulse[2] != 0) && is_dynamic_agent(frame, i, log->metre))
            add_impulse(log, (struct impulse){.frame = number, .kind = IMPULSE_HANDOFF}, &frame->agents[i],
                        in_solver_axes(&log->axes, impulse));
    }
}

static int compare_ids(const void *left, const void *right) {
    const struct target *a = left, *b = right;
    return ORDER_OF(a->id, b->id);
}

static void add_pushes(struct impulse_log *log, const struct recording_frame *frame, uint32_t number) {
    array_sort(&log->targets, sizeof(struct target), compare_ids);
    for (uint32_t i = 0; i < frame->head.push_count; i++) {
        const jostle_push *push = &frame->pushes[i];
        const struct target *target = bsearch(&(struct target){.id = push->id}, log->targets.items,
                                              log->targets.count, sizeof *target, compare_ids);
        if (target)
            add_impulse(log, (struct impulse){.frame = number, .kind = IMPULSE_PUSH, .source = i},
                        target->agent, in_solver_axes(&log->axes, push->impulse));
    }
}

/* ---- Blasts */

/* Decides whether a blast hits an agent, and how hard. Both must be valid. Returns the impulse in the
 * solver's axes and the world's units, or zero. */
static dvec3 blast_impulse(const struct impulse_log *log, const struct recording_frame *frame,
                           const jostle_blast *blast, const jostle_agent *agent) {
    const struct step_params axes = {.y_axis = (uint32_t)log->axes.y, .z_axis = (uint32_t)log->axes.up};
    const double centre[3] = {blast->position[0], blast->position[axes.y_axis], blast->position[axes.z_axis]};
    const struct capsule body = capsule_from_agent(&axes, agent);
    const dvec3 offset = capsule_offset(&body, centre), to_centre = capsule_outward(&body, offset);
    const double distance = capsule_distance(&body, offset);
    const struct filter filter = filter_from(&blast->filter);
    const uint32_t layer = frame->head.profile_count > 0 ? frame->profiles[agent->profile].layer : 0;
    if (distance > blast->radius || agent->id == filter.ignore_id ||
        !filter_accepts(&filter, layer ? layer : 1, agent->team))
        return (dvec3){0.0, 0.0, 0.0};

    double share = blast->flags & JOSTLE_BLAST_NO_FALLOFF ? 1.0 : 1.0 - distance / blast->radius;
    if (blast->flags & JOSTLE_BLAST_IGNORE_MASS) share *= agent->mass;
    float planar[2];
    separation_direction(agent->id, 0, planar);
    const double length = dvec_length(to_centre);
    const dvec3 away = length >= ON_AXIS_M * log->metre ? dvec_scale(to_centre, -1.0 / length)
                                                        : (dvec3){planar[0], planar[1], 0.0};
    return dvec_add_scaled((dvec3){0.0, 0.0, share * blast->lift}, away, share * blast->impulse);
}

static int compare_x(const void *left, const void *right) {
    const struct target *a = left, *b = right;
    return ORDER_OF(a->x, b->x);
}

/* Returns the index of the first target whose x is at least the given one. */
static size_t first_from(const struct target *targets, size_t count, double x) {
    size_t low = 0;
    for (size_t high = count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (targets[middle].x < x)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The broad phase is a sweep along x. */
static void add_blasts(struct impulse_log *log, const struct recording_frame *frame, uint32_t number) {
    array_sort(&log->targets, sizeof(struct target), compare_x);
    const struct target *targets = log->targets.items;
    const size_t count = log->targets.count;
    float max_radius = 0;
    for (size_t i = 0; i < count; i++) max_radius = fmaxf(max_radius, targets[i].agent->radius);
    for (uint32_t source = 0; source < frame->head.blast_count; source++) {
        const jostle_blast *blast = &frame->blasts[source];
        struct error ignored;
        if (!check_blast(blast, log->metre, &ignored)) continue;
        struct impulse entry = {.frame = number,
                                .kind = IMPULSE_BLAST,
                                .source = source,
                                .blast_radius_m = metres(&log->axes, blast->radius)};
        to_map_mm(&log->axes, blast->position, entry.blast_mm);
        const double x = blast->position[0], reach = (double)blast->radius + max_radius;
        for (size_t i = first_from(targets, count, x - reach); i < count && targets[i].x <= x + reach; i++)
            add_impulse(log, entry, targets[i].agent, blast_impulse(log, frame, blast, targets[i].agent));
    }
}

/* ---- Frames, and the section */

bool impulse_log_add_frame(struct impulse_log *log, const struct recording_frame *frame, uint32_t number) {
    if (frame->head.flags & (FRAME_RESULTS_ONLY | FRAME_REFUSED)) return true;
    log->has_inputs = true;
    add_handoffs(log, frame, number);
    if (frame->head.push_count == 0 && frame->head.blast_count == 0) return !log->is_out_of_memory;

    if (!array_reserve(&log->targets, frame->head.agent_count, sizeof(struct target))) return false;
    struct target *targets = log->targets.items;
    log->targets.count = 0;
    for (uint32_t i = 0; i < frame->head.agent_count; i++) {
        const jostle_agent *agent = &frame->agents[i];
        if (is_dynamic_agent(frame, i, log->metre))
            targets[log->targets.count++] = (struct target){agent->id, agent->position[0], agent};
    }
    if (frame->head.push_count > 0) add_pushes(log, frame, number);
    if (frame->head.blast_count > 0) add_blasts(log, frame, number);
    return !log->is_out_of_memory;
}

static bool pack_in_time(struct impulse_log *log, struct section *section) {
    static const char *const impulse_names[] = {"impulseX", "impulseY", "impulseUp"};
    array_sort(&log->impulses, sizeof(struct impulse), compare_in_time);
    const struct impulse *impulses = log->impulses.items;
    const size_t count = log->impulses.count;
    section_clear(section);
    ADD_UINTS(section, "frame", count, impulses[i].frame);
    ADD_UINTS(section, "idHigh", count, (uint32_t)(impulses[i].id >> 32));
    ADD_UINTS(section, "idLow", count, (uint32_t)impulses[i].id);
    ADD_UINTS(section, "kind", count, impulses[i].kind);
    ADD_FLOATS(section, "mass", count, impulses[i].mass);
    ADD_FLOATS(section, "blastRadius", count, impulses[i].blast_radius_m);
    for (int axis = 0; axis < 3; axis++)
        ADD_FLOATS(section, impulse_names[axis], count, impulses[i].newton_seconds[axis]);
    ADD_INTS(section, "agentX", count, impulses[i].agent_mm[0]);
    ADD_INTS(section, "agentY", count, impulses[i].agent_mm[1]);
    ADD_INTS(section, "blastX", count, impulses[i].blast_mm[0]);
    ADD_INTS(section, "blastY", count, impulses[i].blast_mm[1]);
    return section_compress(section);
}

bool impulse_log_pack(struct impulse_log *log, struct section *section) {
    keep_strongest(log, max_impulses(log));
    while (pack_in_time(log, section)) {
        const uint64_t size_bytes = section_html_bytes(section);
        if (size_bytes <= log->budget_bytes || log->impulses.count == 0) return true;
        keep_strongest(log, log->impulses.count * log->budget_bytes / size_bytes * 15 / 16);
    }
    return false;
}
