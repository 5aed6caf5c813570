/* Calls the character controller for one slot: loads its state from the contact cache, and stores the result
 * back. contact_cache.h defines the terms. */
#include "daemon/engine/physics/character/contact_cache.h"

#include "daemon/engine/physics/events/events.h"
#include "daemon/engine/physics/geometry/heightfield.h"

/* A grounded agent may move this far, even beyond its clearance, before it is collided within the frame. */
#define DEFERRED_RADII 0.25f

/* A wall that turns a walker by over 1 degree in one move counts as a corner, which includes tight curves. */
#define CORNER_COSINE 0.99985f

void load_character(const struct crowd *crowd, uint32_t slot, struct character *character) {
    const struct spine_traits spine_traits = crowd->slots.spine_traits[slot];
    start_position(crowd, slot, character->view.origin);
    character->view.floor = *STATE(crowd, slot, floor);
    character_set_agent(character, profile_of(crowd, slot), *START(crowd, slot, radius), spine_traits.spine,
                        spine_traits.traits & TRAIT_FLYING,
                        *START(crowd, slot, flags_and_carry) & START_LEDGE_BOUND);
}

static uint32_t carry_of(const struct crowd *crowd, uint32_t slot) {
    return *START(crowd, slot, flags_and_carry) >> START_CARRY_SHIFT;
}

static void store_walls(struct contact_cache *cache, const struct wall_line *walls, uint32_t count) {
    for (uint32_t i = 0; i < CACHED_WALLS; i++) {
        cache->walls[i] = (struct cached_wall){.offset = 0.0f};
        cache->is_real_wall[i] = i < count && !walls[i].is_ledge;
        cache->gaps_per_height[i] = 0.0f;
        if (i >= count) continue;
        const struct wall_line *wall = &walls[i];
        cache->walls[i] =
            (struct cached_wall){wall->line.normal.x, wall->line.normal.y, wall->line.offset, i + 1 < count};
        cache->gaps_per_height[i] = wall->gap_per_height;
        cache->wall_sources[i].point = wall->point;
        cache->wall_sources[i].id = wall->id;
    }
}

/* The distance limit of an agent that follows its ground. */
static float grounded_limit(const struct crowd *crowd, uint32_t slot, float clearance, float range) {
    return maxf(clearance, minf(range, DEFERRED_RADII * *START(crowd, slot, radius)));
}

static void store_cache(struct contact_cache *cache, const struct character_state *state) {
    const struct support *support = &state->support;
    const vec3 velocity = is_standing(support) || state->takes_off ? support->contact.velocity : VEC_ZERO;
    cache->anchor.feet = state->feet;
    cache->anchor.clearance = cache->off_plane_clearance = state->clearance;
    cache->ground.gradient[0] = state->gradient.x;
    cache->ground.gradient[1] = state->gradient.y;
    cache->ground.velocity[0] = velocity.x;
    cache->ground.velocity[1] = velocity.y;
    cache->ground_up_speed = velocity.z;
    cache->nearest_normal_over_gap = VEC_ZERO;
    cache->is_on_edge = is_standing(support) && support->kind != SUPPORT_FACE;
    cache->takes_off = state->takes_off;
    store_walls(cache, state->walls, state->wall_count);
}

/* The floor sets no status bit, because the fast path detects it from the agent's height. */
static uint32_t status_of(const struct character_state *state) {
    const struct support *support = &state->support;
    return STATUS_NEAR_GEOMETRY | (state->wall_count > 0 ? STATUS_AT_WALL : 0U) |
           (is_standing(support) && support->contact.moves ? STATUS_MOVING_GROUND : 0U) |
           (state->may_overlap ? STATUS_OVERLAPS : 0U) |
           (state->mode == CONTACT_MODE_GROUNDED ? STATUS_FOLLOWS_GROUND : 0U) |
           (support->kind == SUPPORT_STEEP ? JOSTLE_RESULT_ON_STEEP : 0U) |
           (is_standing(support) && !support->contact.is_floor ? STATUS_ON_GROUND : 0U);
}

static void store_ground(struct crowd *crowd, uint32_t slot, uint32_t id, vec3 normal) {
    *GROUND(crowd, slot, id) = id;
    *GROUND(crowd, slot, normal[0]) = normal.x;
    *GROUND(crowd, slot, normal[1]) = normal.y;
    *GROUND(crowd, slot, normal[2]) = normal.z;
}

static void store_state(struct crowd *crowd, uint32_t slot, const struct character_state *state,
                        float range) {
    enum {
        REPLACED = STATUS_ON_GROUND | STATUS_SAMPLES_GROUND | STATUS_OVERLAPS | STATUS_FOLLOWS_GROUND |
                   STATUS_HEIGHT_UNCHANGED | STATUS_AT_WALL | STATUS_MOVING_GROUND | JOSTLE_RESULT_ON_STEEP
    };
    store_cache(&crowd->characters.caches[slot], state);
    *GROUND(crowd, slot, end_limit) = minf(state->clearance, 0.0f);
    uint32_t *status = STATE(crowd, slot, status);
    *status = (*status & ~(uint32_t)REPLACED) | status_of(state);
    *GROUND(crowd, slot, limit) = state->mode == CONTACT_MODE_CONTROLLER_ONLY ? -1.0f
                                  : state->mode == CONTACT_MODE_GROUNDED
                                      ? grounded_limit(crowd, slot, state->clearance, range)
                                      : state->clearance;
    if (state->support.kind != SUPPORT_NONE)
        store_ground(crowd, slot, state->support.contact.id, state->support.normal);
}

void init_contacts_with_controller(struct crowd *crowd, uint32_t slot, uint32_t base_ground,
                                   struct character *character) {
    load_character(crowd, slot, character);
    const struct character_start start = {.profile = profile_of(crowd, slot),
                                          .up_speed = crowd->slots.vertical[0][slot].vz,
                                          .range = *GROUND(crowd, slot, limit),
                                          .stood = carry_of(crowd, slot) & CARRY_GROUNDED,
                                          .base_ground = base_ground};
    struct character_state state;
    if (!character_begin(character, &start, &state)) return;
    store_state(crowd, slot, &state, start.range);
    if (state.mode != CONTACT_MODE_GROUNDED) return;

    const bool is_on_heightfield =
        base_ground >> PART_KIND_SHIFT == PART_HEIGHTFIELD &&
        contact_is_part(&character->body, state.support.contact.index, base_ground);
    *STATE(crowd, slot, status) |= (is_on_heightfield ? STATUS_SAMPLES_GROUND : 0U) |
                                   (start.up_speed == 0.0f ? STATUS_HEIGHT_UNCHANGED : 0U);
}

void init_contacts(struct crowd *crowd, uint32_t slot, const struct walker_contacts *contacts) {
    struct contact_cache *cache = &crowd->characters.caches[slot];
    *cache = (struct contact_cache){.anchor.clearance = contacts->clearance,
                                    .off_plane_clearance = contacts->off_plane_clearance,
                                    .ground.gradient = {contacts->gradient[0], contacts->gradient[1]},
                                    .nearest_normal_over_gap = contacts->nearest_normal_over_gap,
                                    .is_on_edge = contacts->is_on_edge};
    store_walls(cache, contacts->walls, contacts->wall_count);
    *STATE(crowd, slot, status) |= STATUS_NEAR_GEOMETRY | STATUS_FOLLOWS_GROUND | STATUS_HEIGHT_UNCHANGED |
                                   (contacts->wall_count > 0 ? STATUS_AT_WALL : 0U) |
                                   (contacts->is_on_edge ? STATUS_ON_GROUND : 0U);
    *GROUND(crowd, slot, limit) =
        grounded_limit(crowd, slot, contacts->min_clearance, *GROUND(crowd, slot, limit));
    const bool has_sloping_wall = cache->gaps_per_height[0] != 0.0f || cache->gaps_per_height[1] != 0.0f;
    float *end_limit = GROUND(crowd, slot, end_limit);
    *end_limit =
        minf(minf(contacts->clearance, contacts->min_clearance), has_sloping_wall ? 0.0f : *end_limit);
    if (contacts->is_on_edge) store_ground(crowd, slot, contacts->edge_id, contacts->edge_normal);
    if (!contacts->follows_edge) return;
    *STATE(crowd, slot, status) |= STATUS_SAMPLES_GROUND;
    *GROUND(crowd, slot, surface) = EDGE_SURFACE;
    *GROUND(crowd, slot, across[0]) = contacts->across_edge[0];
    *GROUND(crowd, slot, across[1]) = contacts->across_edge[1];
}

static void load_edge(const struct crowd *crowd, uint32_t slot, struct character_state *state) {
    struct support *support = &state->support;
    support->height = state->feet.z;
    support->normal = ground_normal_of(crowd, slot);
    support->contact =
        (struct surface_contact){.normal = normal_of_slope(state->gradient.x, state->gradient.y),
                                 .point = state->feet,
                                 .velocity = support->contact.velocity,
                                 .kind = CONTACT_EDGE,
                                 .id = *GROUND(crowd, slot, id),
                                 .index = NO_CONTACT};
}

static void load_state(const struct crowd *crowd, uint32_t slot, const struct slot_move *move,
                       struct character_state *state) {
    static const struct contact_cache empty_cache;
    const uint32_t status = *STATE(crowd, slot, status);
    const struct contact_cache *cache =
        status & STATUS_NEAR_GEOMETRY ? &crowd->characters.caches[slot] : &empty_cache;
    const bool stands = move->is_on_floor || (status & STATUS_ON_GROUND);
    state->feet = status & STATUS_FOLLOWS_GROUND ? cache->anchor.feet : move->from;
    state->support.kind = !stands ? SUPPORT_NONE : cache->is_on_edge ? SUPPORT_EDGE : SUPPORT_FACE;
    state->support.contact.velocity =
        (vec3){cache->ground.velocity[0], cache->ground.velocity[1], cache->ground_up_speed};
    state->gradient = (vec3){cache->ground.gradient[0], cache->ground.gradient[1], 0.0f};
    if (state->support.kind == SUPPORT_EDGE) load_edge(crowd, slot, state);
    state->may_overlap = status & STATUS_OVERLAPS;
    state->takes_off = cache->takes_off;
    state->wall_count = 0;
    for (const struct cached_wall *wall = cache->walls; wall < cache->walls + CACHED_WALLS; wall++)
        if (cache->is_real_wall[wall - cache->walls])
            state->walls[state->wall_count++] = (struct wall_line){.line.normal = {wall->x, wall->y, 0.0f}};
}

static void record_impacts(struct crowd *crowd, uint32_t slot, const struct character_move *move) {
    for (const struct impact *impact = move->impacts; impact < move->impacts + move->impact_count; impact++)
        events_add_contact(crowd, slot,
                           &(struct contact_impulse){JOSTLE_KIND_GEOMETRY, impact->id, impact->point,
                                                     impact->normal, impact->speed * agent_mass(crowd, slot),
                                                     0.0f});
}

/* Returns whether a corner has turned a sliding walker against its desired velocity, at a speed that its
 * steering could cancel within one frame. */
static bool has_overshot_corner(const struct crowd *crowd, uint32_t slot, vec3 before, vec3 after) {
    const vec3 desired = {*STATE(crowd, slot, desired[0]), *STATE(crowd, slot, desired[1]), 0.0f};
    const float speed = vec_planar_length(after);
    return vec_dot(after, desired) < 0.0f &&
           vec_dot(vec_planar_direction(before), after) < CORNER_COSINE * speed &&
           speed < *STATE(crowd, slot, steering) * (float)crowd->params.substeps;
}

/* A wall line lasts for the whole frame, so a walker accelerates along it even past a corner. The walker
 * would oscillate about that corner forever, so it is stopped in the corner instead. */
static void return_to_corner(struct character *character, const struct slot_move *step,
                             struct character_move *move, struct character_state *state) {
    const struct half_space wall = state->walls[0].line;
    const vec3 direction = vec_planar_direction(step->velocity);
    const float depth = wall.offset - vec_dot(wall.normal, step->to),
                approach = -vec_dot(wall.normal, direction);
    if (depth <= 0.0f || depth > approach * DEFERRED_RADII * character->body.shape.radius) return;
    struct character_move back = *move;
    back.target = vec_add_scaled(step->to, direction, -depth / approach);
    back.velocity = back.coasting_velocity = (vec3){0.0f, 0.0f, move->velocity.z};
    character_move(character, &back, state);
    move->velocity = back.velocity;
}

void slot_move(struct crowd *crowd, uint32_t slot, struct slot_move *move, struct character *character) {
    const struct step_params *params = &crowd->params;
    load_character(crowd, slot, character);
    struct character_state state;
    load_state(crowd, slot, move, &state);

    const float radius = character->body.shape.radius;
    const float time_left = params->h * (float)(params->substeps - crowd->substep - 1);
    struct character_move request;
    request.profile = profile_of(crowd, slot);
    request.target = move->to;
    request.velocity = move->velocity;
    request.coasting_velocity = move->coasting_velocity;
    request.end_time = params->h * (float)(crowd->substep + 1);
    request.range = time_left > 0.0f ? minf(vec_length(move->velocity) * time_left + 0.05f * radius,
                                            MAX_RANGE_RADII * radius)
                                     : 0.0f;
    request.ledges = (struct ledge_rule){.is_enforced = character->view.needs_ledges};
    if (request.ledges.is_enforced && (carry_of(crowd, slot) & CARRY_KNOCKED_BACK))
        request.ledges =
            (struct ledge_rule){true,
                                true,
                                move->velocity,
                                {*STATE(crowd, slot, desired[0]), *STATE(crowd, slot, desired[1]), 0.0f}};
    const bool has_slid = state.wall_count > 0 && (*STATE(crowd, slot, status) & STATUS_FOLLOWS_GROUND);
    character_move(character, &request, &state);
    if (has_slid && state.wall_count > 0 && is_standing(&state.support) &&
        character->body.top_speed == 0.0f &&
        has_overshot_corner(crowd, slot, move->velocity, request.velocity))
        return_to_corner(character, move, &request, &state);

    move->to = state.feet;
    move->velocity = request.velocity;
    store_state(crowd, slot, &state, request.range);
    *STATE(crowd, slot, status) |= request.result_flags;
    if (request.profile->surface.flags & JOSTLE_PROFILE_EVENTS) record_impacts(crowd, slot, &request);
}
