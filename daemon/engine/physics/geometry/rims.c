#include "daemon/engine/physics/geometry/rims.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/engine/physics/found.h"
#include "shm/base/mix.h"
#include "shm/validate/level_ranges.h"

_Static_assert(MAX_LEVEL_TRIANGLES <= PIECE_INDEX >> RIM_TRIANGLE_SHIFT, "a rim's piece holds any triangle");

/* A search of the table gives up after so many places. Its edge then counts as a rim, which is only slower.
 */
enum { MAX_PROBES = 64 };

/* A place in the table holds an edge's hash, with these in its lowest bits. It is 0 if empty. */
enum { EDGE_FORWARD = 1, EDGE_BACKWARD = 2, EDGE_STEEP = 4, EDGE_USES = 7 };

struct edge_table {
    uint64_t *places;
    size_t mask;
};

static uint64_t hash_corner(const struct mesh *mesh, vec3 corner) {
    /* Adding 0 turns -0 into 0. */
    const double place[3] = {mesh->origin[0] + (double)corner.x + 0.0,
                             mesh->origin[1] + (double)corner.y + 0.0,
                             mesh->origin[2] + (double)corner.z + 0.0};
    uint64_t bits[3];
    memcpy(bits, place, sizeof bits);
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
static uint64_t *find_place(const struct edge_table *table, uint64_t edge) {
    for (size_t i = 0; i < MAX_PROBES; i++) {
        uint64_t *place = &table->places[((size_t)(edge >> 32) + i) & table->mask];
        if (*place == 0 || (*place ^ edge) <= EDGE_USES) return place;
    }
    return NULL;
}

/* The gentle triangles come last, so going backward enters their edges before the steep ones look for them.
 */
static void note_edges(const struct level *level, const struct edge_table *table) {
    for (uint32_t index = level->triangle_count; index-- > 0;) {
        uint64_t edges[3];
        hash_edges(level, index, edges);
        for (uint32_t i = 0; i < 3; i++) {
            uint64_t *place = find_place(table, edges[i]);
            if (place && index >= level->first_gentle)
                *place |= edges[i];
            else if (place && *place != 0)
                *place |= EDGE_STEEP;
        }
    }
}

/* Corners run anticlockwise from above, so a triangle that carries a surface on has the edge reversed. */
static uint32_t rim_edges(const struct level *level, const struct edge_table *table, uint32_t index) {
    uint64_t edges[3];
    hash_edges(level, index, edges);
    uint32_t rims = 0;
    for (uint32_t i = 0; i < 3; i++) {
        const uint64_t *place = find_place(table, edges[i]);
        if (!place || *place == edges[i]) rims |= 1U << i;
    }
    return rims;
}

bool find_rims(const struct level *level, struct rims *rims) {
    const size_t gentle_count = level->triangle_count - level->first_gentle;
    size_t place_count = 1;
    while (place_count < 4 * gentle_count) place_count *= 2;
    const struct edge_table table = {calloc(place_count, sizeof(uint64_t)), place_count - 1};
    if (!table.places) return false;
    *rims = (struct rims){.pieces = calloc(gentle_count + 1, sizeof(uint32_t))};
    if (rims->pieces) {
        note_edges(level, &table);
        for (uint32_t index = level->first_gentle; index < level->triangle_count; index++) {
            const uint32_t edges = rim_edges(level, &table, index);
            if (edges) rims->pieces[rims->count++] = piece_of(PIECE_RIM, index << RIM_TRIANGLE_SHIFT | edges);
        }
    }
    free(table.places);
    return rims->pieces != NULL;
}
