/* Keeps a navigation mesh in step with a recording's frames, and copies out each tile's rectangles.
 * daemon/engine/navigation/navmesh/tile.h defines the terms, and page/walkable.js reads the columns. */
#include "client/ctl/view/derived/walkable_ground.h"

#include "client/ctl/view/derived/cpu_time.h"
#include "client/ctl/view/derived/valid_records.h"
#include "client/ctl/view/map_units.h"
#include "daemon/engine/navigation/navmesh/navmesh.h"
#include "daemon/engine/navigation/navmesh/tile_build.h"
#include "daemon/engine/navigation/routing/obstacle_changes.h"

/* Removing tiles takes time too, so after MAX_FOLLOW_S the whole mesh is given up. */
enum { MESH_BYTES = 512 << 20, MAX_BUILD_S = 10, MAX_FOLLOW_S = 20, MAX_RECTANGLES = 1000000 };

/* These are generous sizes in the page, after compression. */
enum { BYTES_PER_TILE = 16, BYTES_PER_RECTANGLE = 12, BASE_BYTES = 1024 };

enum { STILL_VALID = INT32_MAX };

struct stored_tile {
    struct cell_box box;
    uint32_t rectangle_count;
    uint32_t first_snapshot, end_snapshot; /* the end is exclusive, or STILL_VALID */
};

struct stored_rectangle {
    struct cell_box box; /* relative to its tile's low corner */
    uint32_t cost;
    int32_t low_up, high_up; /* the heights of its ground, rounded outward to whole cells */
};

/* What decides an agent's class, apart from the frame's areas. */
struct walker_kind {
    struct walker_size size;
    uint32_t profile;
};

struct walkable_ground {
    struct frame_geometry *geometry;
    struct walker_kind kind;
    uint32_t snapshot; /* the number of the one that is being added */

    /* What the mesh was built from. */
    struct level_cursor levels;
    struct obstacle_history obstacles;
    void *history_memory;

    struct navmesh mesh;
    bool has_mesh;
    struct cache_memory memory;
    void *mesh_memory, *scratch;

    struct array tiles, rectangles; /* of struct stored_tile and struct stored_rectangle */
    size_t first_of_mesh;           /* the stored tiles before this one are from earlier meshes */
    size_t surrounded_count;        /* the stored tiles before this one have had their neighbours built */
    uint64_t budget_bytes, spent_ns, resumed_at_ns;
    bool is_partial, is_out_of_memory;
};

static struct stored_tile *stored_tile(const struct walkable_ground *ground, size_t index) {
    return (struct stored_tile *)ground->tiles.items + index;
}

/* ---- Choosing the class */

static bool is_walker(const struct recording_frame *frame, uint32_t index, float metre) {
    return is_dynamic_agent(frame, index, metre) && !(frame->agents[index].flags & JOSTLE_AGENT_FLYING);
}

struct candidate {
    uint64_t class_key;
    struct walker_kind kind;
};

static int compare_candidates(const void *left, const void *right) {
    const struct candidate *a = left, *b = right;
    return a->class_key != b->class_key ? ORDER_OF(a->class_key, b->class_key)
                                        : ORDER_OF(a->kind.profile, b->kind.profile);
}

/* Agents with different profiles are counted together if they share a mesh. Returns the count. */
static size_t list_candidates(const struct walkable_ground *ground, const struct recording_frame *frame,
                              bool needs_order, struct candidate *candidates) {
    const struct world_settings *settings = &ground->geometry->settings;
    const float metre = settings->units_per_metre;
    struct walker_profile profiles[MAX_PROFILES];
    bool is_valid[MAX_PROFILES];
    for (uint32_t i = 0; i < MAX_PROFILES; i++)
        is_valid[i] = read_walker_profile(settings, frame, i, &profiles[i]);
    size_t count = 0;
    for (uint32_t i = 0; i < frame->head.agent_count; i++) {
        const jostle_agent *agent = &frame->agents[i];
        if (!is_walker(frame, i, metre) || !is_valid[agent->profile] ||
            (needs_order && (frame->head.goal_count == 0 || frame->orders[i].goal == 0)))
            continue;
        const struct walker_size size =
            walker_size_of(agent->radius, agent->height, agent->flags & JOSTLE_AGENT_OWN_FLOOR, metre);
        candidates[count++] =
            (struct candidate){walker_class_key(&profiles[agent->profile], size), {size, agent->profile}};
    }
    return count;
}

/* A frame without walkers gives the size of a person. Returns false if memory runs out. */
static bool choose_kind(struct walkable_ground *ground, const struct recording_frame *frame) {
    struct candidate *candidates = calloc((size_t)frame->head.agent_count + 1, sizeof *candidates);
    if (!candidates) return false;
    size_t count = list_candidates(ground, frame, true, candidates);
    if (count == 0) count = list_candidates(ground, frame, false, candidates);
    qsort(candidates, count, sizeof *candidates, compare_candidates);
    ground->kind.size = walker_size_of(0.4f, 1.8f, false, 1);
    for (size_t first = 0, end = 0, longest = 0; first < count; first = end) {
        while (end < count && candidates[end].class_key == candidates[first].class_key) end++;
        if (end - first <= longest) continue;
        longest = end - first;
        ground->kind = candidates[first].kind;
    }
    free(candidates);
    return true;
}

/* ---- Creating and freeing */

static bool allocate_memory(struct walkable_ground *ground) {
    const uint32_t max_obstacles = ground->geometry->max_obstacles;
    struct bump_allocator measure = {NULL, 0};
    obstacle_history_allocate(&ground->obstacles, &measure, max_obstacles);
    ground->history_memory = allocate_aligned(measure.used_bytes);
    obstacle_history_allocate(&ground->obstacles, &(struct bump_allocator){ground->history_memory, 0},
                              max_obstacles);
    ground->mesh_memory = allocate_aligned(MESH_BYTES);
    ground->scratch = allocate_aligned(tile_scratch_bytes());
    return ground->history_memory && ground->mesh_memory && ground->scratch;
}

struct walkable_ground *walkable_ground_create(struct frame_geometry *geometry,
                                               const struct recording_frame *frame, uint64_t budget_bytes) {
    struct walkable_ground *ground = calloc(1, sizeof *ground);
    if (!ground) return NULL;
    ground->geometry = geometry;
    ground->budget_bytes = budget_bytes;
    if (allocate_memory(ground) && choose_kind(ground, frame)) return ground;
    walkable_ground_free(ground);
    return NULL;
}

void walkable_ground_free(struct walkable_ground *ground) {
    if (!ground) return;
    free(ground->history_memory);
    free(ground->mesh_memory);
    free(ground->scratch);
    array_free(&ground->tiles);
    array_free(&ground->rectangles);
    free(ground);
}

/* ---- Limits */

uint64_t walkable_ground_bytes(const struct walkable_ground *ground) {
    return BASE_BYTES + BYTES_PER_TILE * ground->tiles.count + BYTES_PER_RECTANGLE * ground->rectangles.count;
}

static double spent_s(const struct walkable_ground *ground) {
    return (double)(ground->spent_ns + thread_time_ns() - ground->resumed_at_ns) / NS_PER_S;
}

/* Returns whether less than that fraction of every limit has been used. */
static bool is_within(const struct walkable_ground *ground, double fraction) {
    return !ground->is_out_of_memory && spent_s(ground) < fraction * MAX_BUILD_S &&
           (double)walkable_ground_bytes(ground) < fraction * (double)ground->budget_bytes &&
           (double)ground->rectangles.count < fraction * MAX_RECTANGLES &&
           (double)ground->memory.used_bytes < fraction * MESH_BYTES;
}

bool walkable_ground_is_partial(const struct walkable_ground *ground) { return ground->is_partial; }

/* ---- Building tiles */

static struct stored_rectangle copy_rectangle(const struct rectangle *rectangle, const struct tile *tile) {
    const struct cell_box *box = &rectangle->box;
    const double half_x = 0.5 * (box->high[0] - box->low[0]), half_y = 0.5 * (box->high[1] - box->low[1]);
    const double middle = rectangle_height(rectangle, box->low[0] + half_x, box->low[1] + half_y);
    const double rise = fabsf(rectangle->gradient[0]) * half_x + fabsf(rectangle->gradient[1]) * half_y;
    struct stored_rectangle copy = {*box, rectangle->cost, round_saturating(floor(middle - rise)),
                                    round_saturating(ceil(middle + rise))};
    /* An open tile has one storey, and its heights are only approximate. */
    if (tile->is_open) copy.high_up = INT32_MAX;
    for (int axis = 0; axis < 2; axis++) {
        copy.box.low[axis] -= tile->box.low[axis];
        copy.box.high[axis] -= tile->box.low[axis];
    }
    return copy;
}

static bool store_tile(struct walkable_ground *ground, const struct tile *tile) {
    if (walkable_ground_bytes(ground) + BYTES_PER_TILE +
            (uint64_t)BYTES_PER_RECTANGLE * tile->rectangle_count >
        ground->budget_bytes) {
        ground->budget_bytes = 0; /* so that the tile is not built again for every snapshot */
        return false;
    }
    const size_t first = ground->rectangles.count;
    ground->is_out_of_memory =
        !array_reserve(&ground->rectangles, first + tile->rectangle_count, sizeof(struct stored_rectangle)) ||
        !array_add(&ground->tiles, sizeof(struct stored_tile));
    if (ground->is_out_of_memory) return false;
    *stored_tile(ground, ground->tiles.count - 1) =
        (struct stored_tile){tile->box, tile->rectangle_count, ground->snapshot, STILL_VALID};
    struct stored_rectangle *rectangles = (struct stored_rectangle *)ground->rectangles.items + first;
    for (uint32_t i = 0; i < tile->rectangle_count; i++)
        rectangles[i] = copy_rectangle(&tile->rectangles[i], tile);
    ground->rectangles.count += tile->rectangle_count;
    return true;
}

/* Returns the tile that holds a cell, or NULL if a limit keeps it from being built. */
static const struct tile *find_or_build(struct walkable_ground *ground, int32_t x, int32_t y) {
    const struct tile *found = navmesh_tile(&ground->mesh, x, y);
    if (found || cache_is_full(&ground->memory) || !is_within(ground, 1)) return found;
    const struct tile_builder builder = {&ground->mesh.walker, &ground->geometry->built,
                                         &ground->geometry->params, &ground->memory, ground->scratch};
    struct tile *tile = tile_build(&builder, (const int32_t[]){x, y});
    if (!tile || !store_tile(ground, tile)) return NULL;
    navmesh_add(&ground->mesh, &ground->memory, tile);
    return navmesh_tile(&ground->mesh, x, y);
}

/* Builds the tiles under a box, descending the quadtree from `level`. Returns false if a limit is reached. */
static bool cover_at_level(struct walkable_ground *ground, struct cell_box box, uint32_t level) {
    for (int32_t y = box.low[1]; y < box.high[1]; y = tile_square(level, 0, y).high[1])
        for (int32_t x = box.low[0]; x < box.high[0]; x = tile_square(level, x, 0).high[0]) {
            const struct cell_box square = tile_square(level, x, y);
            const struct tile *tile = find_or_build(ground, x, y);
            if (!tile ||
                (tile->level < level && !cover_at_level(ground, box_intersection(&box, &square), level - 1)))
                return false;
        }
    return true;
}

static bool cover(struct walkable_ground *ground, struct cell_box box) {
    return cover_at_level(ground, box_intersection(&box, &ground->mesh.world), ground->mesh.top_level);
}

static void cover_position(struct walkable_ground *ground, const double position[3]) {
    const double x = position[0] * ground->mesh.walker.per_cell + ORIGIN_IN_CELLS,
                 y = position[ground->geometry->params.y_axis] * ground->mesh.walker.per_cell +
                     ORIGIN_IN_CELLS;
    if (fabs(x) < ground->mesh.world.high[0] && fabs(y) < ground->mesh.world.high[1])
        (void)find_or_build(ground, cell_of(x), cell_of(y));
}

/* A breadth-first search. It uses only half of each limit, and leaves the rest for the tiles that obstacles
 * change and that agents walk into. */
static void spread_from_agents(struct walkable_ground *ground, const struct recording_frame *frame) {
    const bool is_complete =
        ground->surrounded_count == ground->tiles.count && ground->tiles.count > ground->first_of_mesh;
    if (is_complete) return;
    for (uint32_t i = 0; i < frame->head.agent_count; i++)
        if (is_walker(frame, i, ground->geometry->params.metre))
            cover_position(ground, frame->results[i].position);
    for (uint32_t i = 0; i < frame->head.goal_count; i++) cover_position(ground, frame->goals[i].position);
    if (ground->tiles.count == ground->first_of_mesh) cover_position(ground, (const double[3]){0});
    while (ground->surrounded_count < ground->tiles.count && is_within(ground, 0.5) &&
           cover(ground, box_widened(&stored_tile(ground, ground->surrounded_count)->box, 1)))
        ground->surrounded_count++;
    ground->is_partial |=
        ground->surrounded_count < ground->tiles.count || ground->tiles.count == ground->first_of_mesh;
}

/* ---- Following the frames */

static void discard_mesh(struct walkable_ground *ground) {
    for (size_t i = ground->first_of_mesh; i < ground->tiles.count; i++)
        if (stored_tile(ground, i)->end_snapshot == STILL_VALID)
            stored_tile(ground, i)->end_snapshot = ground->snapshot;
    ground->first_of_mesh = ground->surrounded_count = ground->tiles.count;
    ground->has_mesh = false;
}

static void invalidate_tiles(void *context, const struct still_obstacle *obstacle, bool is_added) {
    struct walkable_ground *ground = context;
    if (ground->has_mesh && obstacle->layer & relevant_layers(&ground->mesh.walker))
        navmesh_invalidate(
            &ground->mesh, &ground->geometry->built, &ground->geometry->params,
            &(struct level_change){is_added ? LEVEL_ADDED : LEVEL_REMOVED, obstacle->bounds, 0});
}

static void follow_levels(struct walkable_ground *ground) {
    const struct frame_geometry *geometry = ground->geometry;
    const struct level_set *levels = geometry->built.levels;
    if (!level_changes_are_known(levels, ground->levels)) discard_mesh(ground);
    if (!ground->has_mesh) ground->levels = level_cursor_at(levels);
    for (const struct level_change *change; (change = next_level_change(levels, &ground->levels));)
        navmesh_invalidate(&ground->mesh, &geometry->built, &geometry->params, change);
}

/* All the removed tiles are ended before any is replaced, since one new tile may replace several. */
static void replace_removed_tiles(struct walkable_ground *ground) {
    const size_t end = ground->tiles.count;
    navmesh_update_components(&ground->mesh);
    navmesh_free_removed(&ground->mesh, &ground->memory);
    for (size_t i = ground->first_of_mesh; i < end; i++) {
        struct stored_tile *tile = stored_tile(ground, i);
        if (tile->end_snapshot == STILL_VALID &&
            !navmesh_tile(&ground->mesh, tile->box.low[0], tile->box.low[1]))
            tile->end_snapshot = ground->snapshot;
    }
    for (size_t i = ground->first_of_mesh; i < end; i++)
        if (stored_tile(ground, i)->end_snapshot == ground->snapshot)
            ground->is_partial |= !cover(ground, stored_tile(ground, i)->box);
    if (ground->surrounded_count == end) ground->surrounded_count = ground->tiles.count;
}

/* Returns false if the frame's ground cannot be found. */
static bool follow_frame(struct walkable_ground *ground, const struct recording_frame *frame) {
    struct walker_profile profile;
    if (ground->has_mesh ? spent_s(ground) > MAX_FOLLOW_S : !is_within(ground, 1)) return false;
    if (!frame_geometry_update(ground->geometry, frame) ||
        !read_walker_profile(&ground->geometry->settings, frame, ground->kind.profile, &profile))
        return false;
    if (profile.hash != ground->mesh.walker.profile.hash) discard_mesh(ground);
    follow_levels(ground);
    (void)obstacle_history_update(&ground->obstacles, &ground->geometry->built, invalidate_tiles, ground);
    if (!ground->has_mesh) {
        const struct walker_class walker =
            walker_class_of(&profile, ground->kind.size, ground->geometry->params.metre);
        cache_memory_init(&ground->memory, ground->mesh_memory, MESH_BYTES);
        navmesh_init(&ground->mesh, &walker, &ground->geometry->params, 0);
        ground->has_mesh = true;
    }
    if (ground->mesh.removed) replace_removed_tiles(ground);
    spread_from_agents(ground, frame);
    return true;
}

/* A refused frame has no geometry of its own, so it keeps the ground of the frame before it. */
bool walkable_ground_add_snapshot(struct walkable_ground *ground, const struct recording_frame *frame) {
    ground->resumed_at_ns = thread_time_ns();
    if (!(frame->head.flags & (FRAME_REFUSED | FRAME_RESULTS_ONLY)) && !follow_frame(ground, frame)) {
        discard_mesh(ground);
        ground->is_partial = true;
    }
    ground->spent_ns += thread_time_ns() - ground->resumed_at_ns;
    ground->snapshot++;
    return !ground->is_out_of_memory;
}

/* ---- The section */

bool walkable_ground_pack(const struct walkable_ground *ground, struct section *section) {
    const struct stored_tile *tiles = ground->tiles.items;
    const struct stored_rectangle *rectangles = ground->rectangles.items;
    const size_t tile_count = ground->tiles.count, count = ground->rectangles.count;
    section_clear(section);
    section_add_number(section, "profile", ground->kind.profile);
    section_add_number(section, "radiusM", ground->kind.size.radius_m);
    section_add_number(section, "heightM", ground->kind.size.height_m);
    section_add_number(section, "originCells", ORIGIN_IN_CELLS);
    section_add_number(section, "cellM", cell_width_m(ground->kind.size.radius_m));
    section_add_number(section, "plainCost", PLAIN_COST);
    ADD_INTS(section, "tileX", tile_count, tiles[i].box.low[0]);
    ADD_INTS(section, "tileY", tile_count, tiles[i].box.low[1]);
    ADD_INTS(section, "tileWidth", tile_count, tiles[i].box.high[0] - tiles[i].box.low[0]);
    ADD_UINTS(section, "rectangleCount", tile_count, tiles[i].rectangle_count);
    ADD_UINTS(section, "firstSnapshot", tile_count, tiles[i].first_snapshot);
    ADD_UINTS(section, "endSnapshot", tile_count, tiles[i].end_snapshot);
    ADD_INTS(section, "lowX", count, rectangles[i].box.low[0]);
    ADD_INTS(section, "lowY", count, rectangles[i].box.low[1]);
    ADD_INTS(section, "highX", count, rectangles[i].box.high[0]);
    ADD_INTS(section, "highY", count, rectangles[i].box.high[1]);
    ADD_INTS(section, "lowUp", count, rectangles[i].low_up);
    ADD_INTS(section, "highUp", count, rectangles[i].high_up);
    ADD_UINTS(section, "cost", count, rectangles[i].cost);
    return section_compress(section);
}
