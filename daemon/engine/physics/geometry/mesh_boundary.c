/* Finds the boundary edges of a level's gentle surfaces, by matching shared edges in a hash table. level.h
 * defines a boundary edge. */
#include <stdlib.h>
#include <string.h>

#include "daemon/engine/physics/geometry/level.h"
#include "daemon/engine/physics/geometry/parts.h"
#include "shm/base/mix.h"
#include "shm/validate/ranges.h"

_Static_assert(MAX_LEVEL_TRIANGLES <= PART_INDEX_MASK >> BOUNDARY_TRIANGLE_SHIFT,
               "a rim's piece holds any triangle");

/* A search of the table gives up after so many places. Its edge then counts as a boundary, which is only
 * slower.  */
enum { MAX_PROBES = 64 };

/* A place in the table holds an edge's hash, with these in its lowest bits. It is 0 if empty. */
enum { EDGE_FORWARD = 1, EDGE_BACKWARD = 2, EDGE_STEEP = 4, EDGE_USES = 7 };

struct edge_table {
    uint64_t *slots;
    size_t mask;
};

static uint64_t hash_corner(const struct mesh *mesh, vec3 corner) {
    /* Adding 0 turns -0 into 0. */
    const double slot[3] = {mesh->origin[0] + (double)corner.x + 0.0,
                            mesh->origin[1] + (double)corner.y + 0.0,
                            mesh->origin[2] + (double)corner.z + 0.0};
    uint64_t bits[3];
    memcpy(bits, slot, sizeof bits);
    return mix64(mix64(mix64(bits[0] + mesh->layer * GOLDEN_GAMMA) + bits[1]) + bits[2]);
}

/* An edge has one hash in both directions, and the direction in its lowest bits. */
static void hash_edges(const struct level *level, uint32_t index, uint64_t edges[3]) {
    const struct mesh_triangle *triangle = &level->triangles[index];
    uint64_t corners[3];
    for (uint32_t i = 0; i < 3; i++)
        corners[i] = hash_corner(&level->meshes[triangle->mesh], triangle->triangle.corners[i]);
    for (uint32_t i = 0; i < 3; i++) {
        const uint64_t from = corners[i], to = corners[(i + 1) % 3];
        edges[i] = ((from + to) & ~(uint64_t)EDGE_USES) | (from < to ? EDGE_FORWARD : EDGE_BACKWARD);
    }
}

/* The edge's place, or else an empty one for it, or else NULL. */
static uint64_t *find_edge_slot(const struct edge_table *table, uint64_t edge) {
    for (size_t i = 0; i < MAX_PROBES; i++) {
        uint64_t *slot = &table->slots[((size_t)(edge >> 32) + i) & table->mask];
        if (*slot == 0 || (*slot ^ edge) <= EDGE_USES) return slot;
    }
    return NULL;
}

/* The gentle triangles come last, so going backward enters their edges before the steep ones look for them.
 */
static void insert_edges(const struct level *level, const struct edge_table *table) {
    for (uint32_t index = level->triangle_count; index-- > 0;) {
        uint64_t edges[3];
        hash_edges(level, index, edges);
        for (uint32_t i = 0; i < 3; i++) {
            uint64_t *slot = find_edge_slot(table, edges[i]);
            if (slot && index >= level->first_gentle)
                *slot |= edges[i];
            else if (slot && *slot != 0)
                *slot |= EDGE_STEEP;
        }
    }
}

/* Corners run anticlockwise from above, so a triangle that carries a surface on has the edge reversed. */
static uint32_t boundary_edges(const struct level *level, const struct edge_table *table, uint32_t index) {
    uint64_t edges[3];
    hash_edges(level, index, edges);
    uint32_t boundaries = 0;
    for (uint32_t i = 0; i < 3; i++) {
        const uint64_t *slot = find_edge_slot(table, edges[i]);
        if (!slot || *slot == edges[i]) boundaries |= 1U << i;
    }
    return boundaries;
}

bool find_boundary_edges(const struct level *level, struct boundary_list *boundaries) {
    const size_t gentle_count = level->triangle_count - level->first_gentle;
    size_t slot_count = 1;
    while (slot_count < 4 * gentle_count) slot_count *= 2;
    const struct edge_table table = {calloc(slot_count, sizeof(uint64_t)), slot_count - 1};
    if (!table.slots) return false;
    *boundaries = (struct boundary_list){.refs = calloc(gentle_count + 1, sizeof(uint32_t))};
    if (boundaries->refs) {
        insert_edges(level, &table);
        for (uint32_t index = level->first_gentle; index < level->triangle_count; index++) {
            const uint32_t edges = boundary_edges(level, &table, index);
            if (edges)
                boundaries->refs[boundaries->count++] =
                    part_ref(PART_BOUNDARY, index << BOUNDARY_TRIANGLE_SHIFT | edges);
        }
    }
    free(table.slots);
    return boundaries->refs != NULL;
}
