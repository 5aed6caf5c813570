/* Each agent's contact with geometry, which the SIMD fast path and the scalar character controller
 * (controller.h) pass between them during one frame. A slot is an agent's index in the solver's arrays.
 *
 * - An agent's range is how far it is expected to move in the frame, and its anchor is where it was last
 *   collided. Its clearance is how far it can move from the anchor with no new contact.
 * - A gentle triangle has normal.z >= GENTLE_COSINE. The base ground is what the fast path found underfoot.
 *
 * Most agents have nothing in range but the floor, a horizontal plane, walkable terrain or gentle triangles,
 * and need only their entries in a ground_group. The others have STATUS_NEAR_GEOMETRY and a contact_cache.
 * Positions are relative to the agent's feet at the start of the frame. */
#pragma once
#include "daemon/engine/physics/character/controller.h"
#include "daemon/engine/physics/crowd.h"

/* Values of ground_group.surface that are not heightfields: gentle triangles, and the edge of a triangle. */
#define MESH_SURFACE UINT32_MAX
#define EDGE_SURFACE (MESH_SURFACE - 1)

struct ground_group {
    /* How far an agent may move from its anchor without the controller. Negative calls it every substep. */
    alignas(64) float limit[GROUP_SLOTS];
    /* With STATUS_HEIGHT_UNCHANGED: the limit in the last substep, within which only terrain height is
     * needed. */
    float end_limit[GROUP_SLOTS];
    uint32_t
        surface[GROUP_SLOTS]; /* with STATUS_SAMPLES_GROUND: a heightfield's index, or one of the above */
    /* With STATUS_ON_GROUND or JOSTLE_RESULT_ON_STEEP. On a heightfield the normal is set only on demand. */
    uint32_t id[GROUP_SLOTS];
    float normal[3][GROUP_SLOTS];
    float across[2][GROUP_SLOTS]; /* with EDGE_SURFACE: see struct edges in ground_simd.h */
};

#define GROUND(crowd, slot, member) \
    (&(crowd)->characters.ground[(slot) / GROUP_SLOTS].member[(slot) % GROUP_SLOTS])

static inline vec3 ground_normal_of(const struct crowd *crowd, uint32_t slot) {
    return (vec3){*GROUND(crowd, slot, normal[0]), *GROUND(crowd, slot, normal[1]),
                  *GROUND(crowd, slot, normal[2])};
}

/* The controller's last state, in rows of four floats for SIMD loads. All zero means that nothing is near. */
struct contact_cache {
    alignas(64) struct {
        vec3 feet;
        float clearance;
    } anchor;
    struct cached_wall {
        float x, y, offset; /* the agent is clear while x * moved.x + y * moved.y >= offset */
        uint32_t has_next;
    } walls[CACHED_WALLS];
    struct {
        float gradient[2], velocity[2];
    } ground;

    float off_plane_clearance;           /* with STATUS_SAMPLES_GROUND: see walker_contacts; starts a row */
    float gaps_per_height[CACHED_WALLS]; /* see wall_line.gap_per_height */
    float ground_up_speed;
    vec3 nearest_normal_over_gap; /* see walker_contacts; starts a row */
    bool is_on_edge, takes_off;
    bool is_real_wall[CACHED_WALLS]; /* false for a ledge or an unused line */
    struct {
        vec3 point;
        uint32_t id;
    } wall_sources[CACHED_WALLS];
};

/* Limits the range, so that the heights by which the broad phase paired agents stay about right. */
#define MAX_RANGE_RADII 2.0f

/* Sets up the thread's character for this frame and instruction set. */
static inline void character_for_frame(struct character *character, const struct crowd *crowd,
                                       const struct collider_kernels *kernels) {
    character_init(
        character,
        &(struct geometry_view){.geometry = &crowd->geometry, .params = &crowd->params, .kernels = kernels});
}

/* Gives the character a slot's shape, profile, origin and floor. */
void load_character(const struct crowd *crowd, uint32_t slot, struct character *character);

/* Has the controller find a slot's initial contacts. The slot is already set up as if nothing were near. */
void init_contacts_with_controller(struct crowd *crowd, uint32_t slot, uint32_t base_ground,
                                   struct character *character);

/* A walker's initial contacts, as wall_search_simd.c finds them. */
struct walker_contacts {
    uint32_t wall_count;
    struct wall_line walls[CACHED_WALLS];
    /* `clearance` holds on the ground plane, which has the gradient. `off_plane_clearance` holds off it too.
     */
    float clearance, off_plane_clearance, gradient[2];
    /* Both omit the nearest part, which the walker is clear of while nearest_normal_over_gap . moved >= -1.
     * This vector is the contact normal divided by the gap, or zero if there is no such part. */
    vec3 nearest_normal_over_gap;
    float min_clearance; /* the off-plane clearance with the nearest part included */
    /* The walker stands on an edge, rather than on the base ground that its slot was set up with. */
    bool is_on_edge;
    vec3 edge_normal;
    uint32_t edge_id;
    bool follows_edge; /* the fast path can compute the walker's height on the edge */
    float across_edge[2];
};

/* Replaces init_contacts_with_controller when the fast path has already found the contacts. */
void init_contacts(struct crowd *crowd, uint32_t slot, const struct walker_contacts *contacts);

struct slot_move {
    vec3 from, to, velocity; /* `to` and `velocity` are input and output */
    vec3 coasting_velocity;
    bool is_on_floor; /* at `from` */
};

/* Has the controller move a slot in the current substep, and updates the slot's status and cache. */
void slot_move(struct crowd *crowd, uint32_t slot, struct slot_move *move, struct character *character);
