/* Each slot's contact with geometry, as it is passed between the SIMD kernels and the scalar character
 * controller during one frame.
 *
 * Most agents have nothing within range but the floor, a horizontal plane, walkable terrain or gentle mesh
 * triangles, and need only their entries in a ground_group. The others have STATUS_NEAR_GEOMETRY and also
 * a contact_cache. Lengths are relative to the agent's feet at the start of the frame. */
#pragma once
#include "daemon/engine/physics/character/controller.h"
#include "daemon/engine/physics/crowd.h"

/* Surfaces other than heightfields: gentle triangles, and the edge of a triangle. */
#define MESH_SURFACE UINT32_MAX
#define EDGE_SURFACE (MESH_SURFACE - 1)

struct ground_group {
    /* How far from its anchor an agent may go before the controller takes it. Negative for every substep. */
    alignas(64) float limit[GROUP_SLOTS];
    /* With STATUS_RESTING: how far it may end the frame from its start, and need nothing more than the height
     * of its heightfield. */
    float end_limit[GROUP_SLOTS];
    uint32_t surface[GROUP_SLOTS]; /* with STATUS_ON_SURFACE: its index, MESH_SURFACE or EDGE_SURFACE */
    /* With STATUS_ON_GROUND or JOSTLE_RESULT_ON_STEEP. On a field the normal is set only when it is needed.
     */
    uint32_t id[GROUP_SLOTS];
    float normal[3][GROUP_SLOTS];
    float across[2][GROUP_SLOTS]; /* with EDGE_SURFACE, as in a struct edges */
};

#define GROUND(crowd, slot, member) \
    (&(crowd)->characters.ground[(slot) / GROUP_SLOTS].member[(slot) % GROUP_SLOTS])

static inline vec3 ground_normal_of(const struct crowd *crowd, uint32_t slot) {
    return (vec3){*GROUND(crowd, slot, normal[0]), *GROUND(crowd, slot, normal[1]),
                  *GROUND(crowd, slot, normal[2])};
}

/* The controller's last state, in rows that lanes can load. All zero stands for an agent in the open. */
struct contact_cache {
    alignas(64) struct {
        vec3 feet; /* where it was last collided */
        float clearance;
    } anchor;
    struct cached_wall {
        float x, y, offset; /* x * moved.x + y * moved.y >= offset */
        uint32_t has_next;
    } walls[CACHED_WALLS];
    struct {
        float gradient[2], velocity[2];
    } ground;

    float uneven_clearance;    /* with STATUS_ON_SURFACE; it starts a row */
    float leans[CACHED_WALLS]; /* as in a wall_line */
    float ground_rising;
    vec3 nearest_part; /* as in a struct walker_contacts; it starts a row */
    bool is_on_edge, takes_off;
    bool is_real_wall[CACHED_WALLS]; /* false for a ledge, or if unused */
    struct {
        vec3 point;
        uint32_t id;
    } wall_sources[CACHED_WALLS];
};

/* The controller's range is no more than so many radii, so that heights in a frame's pairs stay about right.
 */
#define MAX_RANGE_RADII 2.0f

/* Sets up the thread's character for this frame and instruction set. */
static inline void character_for_frame(struct character *character, const struct crowd *crowd,
                                       const struct collider_kernels *kernels) {
    character_init(
        character,
        &(struct geometry_view){.geometry = &crowd->geometry, .params = &crowd->params, .kernels = kernels});
}

/* For a slot that has been set up as if in the open, but may have more near it. */
void slot_begin(struct crowd *crowd, uint32_t slot, uint32_t base_ground, struct character *character);

/* What lanes have found of a walker's contacts. */
struct walker_contacts {
    uint32_t wall_count;
    struct wall_line walls[CACHED_WALLS];
    /* The clearance holds on the plane of the ground, which has the gradient. The other holds wherever the
     * ground goes. */
    float clearance, uneven_clearance, gradient[2];
    /* Those two leave out the nearest part, of which it is clear while nearest_part . moved >= -1. That is
     * the contact's normal over its gap, or zero. */
    vec3 nearest_part;
    float min_clearance; /* wherever the ground goes, with the nearest part counted */
    /* It stands on this edge, and not on the base ground that its slot was set up with. */
    bool is_on_edge;
    vec3 edge_normal;
    uint32_t edge_id;
    bool follows_edge; /* the kernels can find its height on that edge */
    float across_edge[2];
};

/* In place of slot_begin. */
void slot_begin_with(struct crowd *crowd, uint32_t slot, const struct walker_contacts *contacts);

struct slot_move {
    vec3 from, to, velocity; /* the last two are corrected */
    vec3 coasting_velocity;
    bool is_on_floor; /* at the start */
};

/* Takes a slot through the geometry in the present substep, and updates its status and cache. */
void slot_move(struct crowd *crowd, uint32_t slot, struct slot_move *move, struct character *character);
