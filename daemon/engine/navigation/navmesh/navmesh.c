/* Adds tiles to a navigation mesh and removes them, keeping the twins of nodes and the components up
 * to date. */
#include "daemon/engine/navigation/navmesh/navmesh.h"

#include "daemon/engine/navigation/navmesh/open_ground.h"

void navmesh_init(struct navmesh *mesh, const struct walker_class *walker, const struct step_params *params,
                  uint64_t hash_seed) {
    *mesh = (struct navmesh){
        .walker = *walker, .key_factor = mix64(hash_seed) | 1, .top_level = top_level(walker, params)};
    mesh->world = box_widened(&mesh->world, 1 << tile_shift(mesh->top_level));
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `name` is declared here. */
#define FOR_EACH_REGION(name, tile) \
    for (struct region *name = (tile)->regions; name < (tile)->regions + (tile)->region_count; name++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* ---- Components */

static struct component *root_of(struct region *region) {
    return &((struct region *)component_root(region))->component;
}

static void reset_component(struct region *region) {
    region->component = (struct component){.next = region, .size = 1};
    for (uint32_t i = 0; i < region->node_count; i++)
        region->component.unexplored_count += region->nodes[i].is_unexplored;
}

/* Union by size. Searches do not compress paths, since they run in parallel. */
static void join_components(struct region *a, struct region *b) {
    struct region *large = (struct region *)component_root(a), *small = (struct region *)component_root(b);
    if (large == small) return;
    if (large->component.size < small->component.size) {
        struct region *const other = large;
        large = small;
        small = other;
    }
    struct region *const next = large->component.next;
    large->component.next = small->component.next;
    small->component.next = next;
    small->component.parent = large;
    large->component.size += small->component.size;
    large->component.unexplored_count += small->component.unexplored_count;
}

/* ---- Neighbours */

enum { SMALLER_PER_SIDE = 1 << LEVEL_SHIFT, MAX_NEIGHBOURS_OF_TILE = SIDE_COUNT * SMALLER_PER_SIDE };

static uint32_t find_neighbours(const struct navmesh *mesh, const struct tile *tile,
                                struct tile *found[MAX_NEIGHBOURS_OF_TILE]) {
    const struct cell_box *box = &tile->box;
    const int32_t width = box->high[0] - box->low[0],
                  step = tile->level > 0 ? width / SMALLER_PER_SIDE : width;
    uint32_t count = 0;
    for (uint32_t side = 0; side < SIDE_COUNT; side++)
        for (int32_t along = 0; along < width; along += step) {
            const int32_t across = side < SIDE_WEST ? width : -1;
            found[count] = navmesh_tile(mesh, box->low[0] + (side & 1 ? along : across),
                                        box->low[1] + (side & 1 ? across : along));
            count += found[count] && (count == 0 || found[count] != found[count - 1]);
        }
    return count;
}

static bool faces(const struct region *region, uint32_t node, const struct cell_box *box) {
    int32_t cell[2];
    cell_beyond(region, node, cell);
    return box_has_cell(box, cell[0], cell[1]);
}

static void mark_explored(struct region *region, uint32_t node) {
    region->nodes[node].is_unexplored = false;
    root_of(region)->unexplored_count--;
}

static void find_twin(const struct navmesh *mesh, struct region *region, uint32_t node,
                      const struct tile *beyond) {
    const dvec3 at = region->points[node].position;
    FOR_EACH_REGION (other, beyond)
        for (uint32_t i = 0; i < other->node_count; i++) {
            const dvec3 offset = dvec_sub(other->points[i].position, at);
            if (offset.x != 0.0 || offset.y != 0.0 || fabs(offset.z) > 0.5 * mesh->walker.height + 1.0 ||
                other->nodes[i].twin_region)
                continue;
            region->nodes[node].twin_region = other;
            region->nodes[node].twin = (uint16_t)i;
            other->nodes[i].twin_region = region;
            other->nodes[i].twin = (uint16_t)node;
            join_components(region, other);
            return;
        }
}

static void link_toward(const struct navmesh *mesh, const struct tile *tile, const struct tile *beyond) {
    FOR_EACH_REGION (region, tile)
        for (uint32_t i = 0; i < region->node_count; i++) {
            if (!region->nodes[i].is_unexplored || !faces(region, i, &beyond->box)) continue;
            mark_explored(region, i);
            if (!region->nodes[i].twin_region) find_twin(mesh, region, i, beyond);
        }
}

void navmesh_add(struct navmesh *mesh, struct cache_memory *memory, struct tile *tile) {
    const int32_t *low = tile->box.low;
    if (navmesh_tile(mesh, low[0], low[1]) ||
        !table_add(&mesh->tiles, memory, tile_key(mesh, tile->level, low[0], low[1]), tile)) {
        cache_free(memory, tile);
        return;
    }
    mesh->levels |= 1U << tile->level;
    mesh->tile_bytes += tile->size_bytes;
    FOR_EACH_REGION (region, tile) {
        for (uint32_t i = 0; i < region->node_count; i++)
            region->nodes[i].is_unexplored = faces(region, i, &mesh->world);
        reset_component(region);
    }
    struct tile *neighbours[MAX_NEIGHBOURS_OF_TILE];
    for (uint32_t i = find_neighbours(mesh, tile, neighbours); i-- > 0;) {
        link_toward(mesh, tile, neighbours[i]);
        link_toward(mesh, neighbours[i], tile);
    }
}

/* ---- Visiting */

/* A depth-first walk down the quadtree. A square is split only if a smaller tile is built at its corner. */
void navmesh_visit(const struct navmesh *mesh, struct cell_box box, tile_visitor *visit, void *context) {
    enum { CHILDREN = SMALLER_PER_SIDE * SMALLER_PER_SIDE, MAX_LEVELS = 12 };
    struct square {
        int32_t cell[2]; /* its first cell inside the box */
        uint32_t level;
    } stack[CHILDREN * MAX_LEVELS];
    uint32_t count = 0;
    stack[count++] = (struct square){{0, 0}, mesh->top_level + 1};
    while (count > 0) {
        const struct square square = stack[--count];
        const bool is_root = square.level > mesh->top_level;
        struct tile *tile = is_root ? NULL : navmesh_tile(mesh, square.cell[0], square.cell[1]);
        if (!is_root && (!tile || tile->level >= square.level)) {
            visit(context, tile, square.cell);
            continue;
        }
        const struct cell_box whole = is_root ? mesh->world
                                              : tile_square(square.level, square.cell[0], square.cell[1]),
                              part = box_intersection(&whole, &box);
        const int32_t last = (1 << tile_shift(square.level - 1)) - 1;
        for (int32_t y = part.low[1]; y < part.high[1]; y = (y | last) + 1)
            for (int32_t x = part.low[0]; x < part.high[0]; x = (x | last) + 1)
                stack[count++] = (struct square){{x, y}, square.level - 1};
    }
}

/* ---- Removing */

static void unlink_toward(struct navmesh *mesh, struct tile *tile, const struct tile *removed) {
    FOR_EACH_REGION (region, tile)
        for (uint32_t i = 0; i < region->node_count; i++)
            if (faces(region, i, &removed->box))
                region->nodes[i] = (struct node){.side = region->nodes[i].side,
                                                 .is_unexplored = faces(region, i, &mesh->world)};
    if (tile->is_bordering) return;
    tile->is_bordering = true;
    tile->next_bordering = mesh->bordering;
    mesh->bordering = tile;
}

static void remove_tile(struct navmesh *mesh, struct tile *tile) {
    struct tile *neighbours[MAX_NEIGHBOURS_OF_TILE];
    for (uint32_t n = find_neighbours(mesh, tile, neighbours); n-- > 0;)
        unlink_toward(mesh, neighbours[n], tile);
    table_remove(&mesh->tiles, tile_key(mesh, tile->level, tile->box.low[0], tile->box.low[1]));
    mesh->tile_bytes -= tile->size_bytes;
}

struct change {
    struct navmesh *mesh;
    const struct static_geometry *geometry;
    const struct step_params *params;
    enum level_change_kind kind;
    struct cell_box box;
    struct cell_box wider; /* ground may have become open in this box, or ceased to be */
    double lowest;         /* for LEVEL_RANGE */
};

/* Returns how far from a tile of this level a change can matter. An open tile depends on a margin around
 * itself. Unless an obstacle was only added, the tile may also merge into its parent, which has a wider
 * margin. */
static int32_t change_reach(const struct change *change, uint32_t level) {
    const int32_t width = 1 << tile_shift(level);
    if (change->kind != LEVEL_ADDED && level < change->mesh->top_level) return (2 << LEVEL_SHIFT) * width;
    return level == 0 ? change->mesh->walker.margin : width;
}

static bool has_same_open_level(const struct change *change, const struct tile *tile) {
    struct open_ground ground;
    return find_open_level(&change->mesh->walker, change->geometry, change->params, tile->box.low, &ground) ==
           (tile->is_open ? tile->level : NOT_OPEN);
}

/* A heightfield's range of heights decides whether a plane hides it, and which floors are under it. */
static bool is_outdated(const struct change *change, const struct tile *tile) {
    const struct cell_box near = box_widened(&tile->box, change->mesh->walker.margin),
                          far = box_widened(&tile->box, change_reach(change, tile->level));
    if (boxes_overlap(&near, &change->box) &&
        (change->kind != LEVEL_RANGE || change->lowest < tile->lowest.low ||
         change->lowest >= tile->lowest.high))
        return true;
    if (change->kind == LEVEL_RANGE && change->geometry->levels->plane_count == 0) return false;
    return boxes_overlap(tile->is_open ? &far : &near, &change->wider) && !has_same_open_level(change, tile);
}

static void check_tile(const struct change *change, struct tile *tile) {
    if (!tile || tile->is_removed || !is_outdated(change, tile)) return;
    tile->is_removed = true;
    tile->next_removed = change->mesh->removed;
    change->mesh->removed = tile;
}

/* Looks up each square near the change, or checks every tile if that is quicker. */
static void check_level(const struct change *change, uint32_t level) {
    const struct table *tiles = &change->mesh->tiles;
    const struct cell_box far = box_widened(&change->wider, change_reach(change, level)),
                          box = box_intersection(&far, &change->mesh->world);
    const int32_t shift = (int32_t)tile_shift(level);
    const struct cell_box squares = {{box.low[0] >> shift, box.low[1] >> shift},
                                     {((box.high[0] - 1) >> shift) + 1, ((box.high[1] - 1) >> shift) + 1}};
    if ((int64_t)(squares.high[0] - squares.low[0]) * (squares.high[1] - squares.low[1]) > tiles->capacity) {
        FOR_EACH_VALUE (struct tile, tile, tiles)
            if (tile->level == level) check_tile(change, tile);
        return;
    }
    FOR_EACH_CELL (x, y, squares)
        check_tile(change,
                   table_find(tiles, tile_key(change->mesh, level, x * (1 << shift), y * (1 << shift))));
}

static struct cell_box cells_around(const struct bounds *bounds, double margin, double per_coarse) {
    struct cell_box box;
    for (uint32_t axis = 0; axis < 2; axis++) {
        box.low[axis] =
            cell_of((dmax(bounds->low[axis] - margin, INT32_MIN) - 4.0) * per_coarse + ORIGIN_IN_CELLS) - 1;
        box.high[axis] =
            cell_of((dmin(bounds->high[axis] + margin, INT32_MAX) + 4.0) * per_coarse + ORIGIN_IN_CELLS) + 2;
    }
    return box;
}

void navmesh_invalidate(struct navmesh *mesh, const struct static_geometry *geometry,
                        const struct step_params *params, const struct level_change *changed) {
    const double per_coarse = mesh->walker.per_cell / (double)params->coarse_per_unit;
    const struct change change = {mesh,
                                  geometry,
                                  params,
                                  changed->kind,
                                  cells_around(&changed->bounds, 0.0, per_coarse),
                                  cells_around(&changed->bounds, changed->margin, per_coarse),
                                  changed->bounds.low[2] * mesh->walker.per_cell /
                                      (double)params->coarse_per_unit};
    const struct tile *earlier = mesh->removed;
    for (uint32_t left = mesh->levels; left; left &= left - 1)
        check_level(&change, (uint32_t)__builtin_ctz(left));
    for (struct tile *tile = mesh->removed; tile != earlier; tile = tile->next_removed)
        remove_tile(mesh, tile);
}

static void reset_components(const struct table *tiles) {
    enum { PREFETCH_SLOTS = 8 };
    for (uint32_t slot = 0; slot < tiles->capacity; slot++) {
        const struct tile *tile = tiles->slots[slot].value,
                          *later = tiles->slots[(slot + PREFETCH_SLOTS) & (tiles->capacity - 1)].value;
        if (later) prefetch_rectangles(later);
        if (tile)
            FOR_EACH_REGION (region, tile) reset_component(region);
    }
}

void navmesh_update_components(struct navmesh *mesh) {
    if (!mesh->removed) return;
    reset_components(&mesh->tiles);
    FOR_EACH_VALUE (struct tile, tile, &mesh->tiles)
        FOR_EACH_REGION (region, tile)
            for (const struct node *node = region->nodes; node < region->nodes + region->node_count; node++)
                if (node->twin_region && node->side < SIDE_WEST) join_components(region, node->twin_region);
    /* Every agent is about to look for its region's root. */
    FOR_EACH_VALUE (struct tile, tile, &mesh->tiles)
        FOR_EACH_REGION (region, tile)
            if (region->component.parent) region->component.parent = (struct region *)component_root(region);
}

void navmesh_free_removed(struct navmesh *mesh, struct cache_memory *memory) {
    for (; mesh->bordering; mesh->bordering = mesh->bordering->next_bordering)
        mesh->bordering->is_bordering = false;
    while (mesh->removed) {
        struct tile *tile = mesh->removed;
        mesh->removed = tile->next_removed;
        cache_free(memory, tile);
    }
}

void navmesh_destroy(struct navmesh *mesh, struct cache_memory *memory) {
    FOR_EACH_VALUE (struct tile, tile, &mesh->tiles) cache_free(memory, tile);
    table_free(&mesh->tiles, memory);
}
