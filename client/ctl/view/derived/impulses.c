/* A recording holds the blasts, but not whom they hit, so the engine's own functions decide that again. */
#include "client/ctl/view/derived/impulses.h"

#include <sys/param.h>

#include "client/ctl/view/derived/valid_records.h"
#include "daemon/engine/physics/impulse/blasts.h"
#include "daemon/engine/physics/query/hostilities.h"
#include "daemon/engine/port/port.h"
#include "shm/validate/records.h"

/* An impulse seldom takes less of the page than MIN_IMPULSE_BYTES, so no more are collected than could fit.
 */
enum { MIN_IMPULSE_BYTES = 6, MAX_IMPULSES = 2000000 };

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

struct impulse_log impulse_log_begin(struct frame_geometry *geometry, uint64_t budget_bytes) {
    return (struct impulse_log){.geometry = geometry,
                                .axes = map_axes_of(&geometry->settings),
                                .metre = geometry->settings.units_per_metre,
                                .budget_bytes = budget_bytes};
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

/* What all the blasts of one frame share. */
struct blast_frame {
    const struct recording_frame *frame;
    struct step_params params;
    struct hostilities hostilities;
    const struct static_geometry *shields; /* NULL if nothing can shield */
    float max_radius;                      /* of the targets */
};

/* Returns the table's memory, or NULL if there is none to be had. Invalid records leave the table empty. */
static void *read_hostilities(struct hostilities *table, const struct recording_frame *frame) {
    const struct frame input = {.counts.hostilities = frame->head.hostility_count,
                                .hostilities = frame->hostilities};
    const struct solver_setup setup = {.capacity = input.counts, .hash_seed = port_random_seed()};
    struct bump_allocator measure = {NULL, 0};
    hostilities_allocate(table, &measure, &setup);
    void *memory = allocate_aligned(measure.used_bytes);
    hostilities_allocate(table, &(struct bump_allocator){memory, 0}, &setup);
    struct error ignored;
    if (!memory || !hostilities_build(table, &input, &ignored)) table->cell_count = 0;
    return memory;
}

/* As in the engine, the default floor shields only in a frame that has other geometry. */
static void find_shields(struct blast_frame *blasts, struct frame_geometry *geometry) {
    const struct recording_frame *frame = blasts->frame;
    uint32_t flags = 0;
    for (uint32_t i = 0; i < frame->head.blast_count; i++) flags |= frame->blasts[i].flags;
    if (!(flags & JOSTLE_BLAST_SHIELDED) || !frame_geometry_update(geometry, frame)) return;
    blasts->params = geometry->params;
    if (geometry->built.levels || geometry->built.obstacle_count > 0) blasts->shields = &geometry->built;
}

/* Returns the impulse in the solver's axes and the world's units, or zero. */
static dvec3 impulse_on(const struct blast_frame *blasts, const struct blast *blast,
                        const jostle_agent *agent) {
    const struct recording_frame *frame = blasts->frame;
    const uint32_t layer = frame->head.profile_count > 0 ? frame->profiles[agent->profile].layer : 0;
    struct blast_effect effect;
    uint64_t steps = 0;
    if (!blast_reaches(&blasts->params, blast, agent, layer ? layer : 1, &effect) ||
        (blasts->shields && blast_is_blocked(blasts->shields, &blasts->params, blast, agent, &steps)))
        return (dvec3){0.0, 0.0, 0.0};
    return blast_impulse(&blasts->params, agent, effect.delta_v);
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
static void add_blast(struct impulse_log *log, const struct blast_frame *blasts, struct impulse entry) {
    const jostle_blast *given = &blasts->frame->blasts[entry.source];
    struct error ignored;
    if (!check_blast(given, log->metre, &ignored)) return;
    const struct blast blast = blast_from(&blasts->params, &blasts->hostilities, given);
    entry.blast_radius_m = metres(&log->axes, given->radius);
    to_map_mm(&log->axes, given->position, entry.blast_mm);
    const struct target *targets = log->targets.items;
    const size_t count = log->targets.count;
    const double x = given->position[0], reach = (double)given->radius + blasts->max_radius;
    for (size_t i = first_from(targets, count, x - reach); i < count && targets[i].x <= x + reach; i++)
        add_impulse(log, entry, targets[i].agent, impulse_on(blasts, &blast, targets[i].agent));
}

static void add_blasts(struct impulse_log *log, const struct recording_frame *frame, uint32_t number) {
    struct blast_frame blasts = {.frame = frame,
                                 .params = params_for_frame(&log->geometry->settings, frame->head.dt)};
    void *memory = read_hostilities(&blasts.hostilities, frame);
    log->is_out_of_memory |= !memory;
    find_shields(&blasts, log->geometry);
    array_sort(&log->targets, sizeof(struct target), compare_x);
    const struct target *targets = log->targets.items;
    for (size_t i = 0; i < log->targets.count; i++)
        blasts.max_radius = fmaxf(blasts.max_radius, targets[i].agent->radius);
    for (uint32_t source = 0; source < frame->head.blast_count; source++)
        add_blast(log, &blasts, (struct impulse){.frame = number, .kind = IMPULSE_BLAST, .source = source});
    free(memory);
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
