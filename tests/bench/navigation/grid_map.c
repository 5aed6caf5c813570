/* Reads .map and .scen files, and turns a map into a level. */
#include "tests/bench/navigation/grid_map.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>

enum { MAX_MAP_SIDE = 16384 };
#define WALL_HEIGHT_M 3.0f

/* ---- Maps */

static bool read_side(const char *text, uint32_t *side) {
    char *end;
    const unsigned long value = strtoul(text, &end, 10);
    *side = (uint32_t)value;
    return *end == '\0' && value >= 1 && value <= MAX_MAP_SIDE;
}

static bool read_header(FILE *file, struct grid_map *map) {
    char height[16], width[16], last[16];
    return fscanf(file, " type %*s height %15s width %15s %15s", height, width, last) == 3 &&
           strcmp(last, "map") == 0 && read_side(height, &map->height) && read_side(width, &map->width);
}

/* The space in the format skips line ends of either kind. */
static bool read_cells(FILE *file, const struct grid_map *map) {
    for (size_t i = 0; i < (size_t)map->width * map->height; i++) {
        char cell;
        if (fscanf(file, " %c", &cell) != 1) return false;
        map->is_free[i] = cell == '.' || cell == 'G';
    }
    char extra;
    return fscanf(file, " %c", &extra) != 1;
}

static bool read_map(FILE *file, const char *path, struct grid_map *map, struct error *error) {
    if (!read_header(file, map))
        return error_set(error, "%s: expected the lines type, height, width and map, with sides from 1 to %d",
                         path, MAX_MAP_SIDE);
    map->is_free = calloc((size_t)map->width * map->height, sizeof *map->is_free);
    if (!map->is_free) return error_set(error, "%s: out of memory", path);
    if (read_cells(file, map)) return true;
    free(map->is_free);
    map->is_free = NULL;
    return error_set(error, "%s: expected %u rows of %u cells", path, map->height, map->width);
}

bool grid_map_read(const char *path, struct grid_map *map, struct error *error) {
    FILE *file = fopen(path, "re");
    if (!file) return error_set(error, "cannot read %s: %s", path, strerror(errno));
    const bool ok = read_map(file, path, map, error);
    (void)fclose(file);
    return ok;
}

uint32_t grid_map_run_end(const struct grid_map *map, uint32_t x, uint32_t y) {
    const bool is_free = grid_map_is_free(map, x, y);
    while (x < map->width && grid_map_is_free(map, x, y) == is_free) x++;
    return x;
}

/* ---- Levels */

static bool add_box(struct array *boxes, double x, double y, double width, double depth) {
    jostle_obstacle *box = array_add(boxes, sizeof *box);
    if (!box) return false;
    *box = (jostle_obstacle){.position = {x + width / 2, y + depth / 2, WALL_HEIGHT_M / 2},
                             .half_extents = {(float)width / 2, (float)depth / 2, WALL_HEIGHT_M / 2},
                             .id = (uint32_t)boxes->count,
                             .shape = JOSTLE_SHAPE_BOX};
    return true;
}

static bool add_blocked_runs(const struct grid_map *map, struct array *boxes) {
    for (uint32_t y = 0; y < map->height; y++)
        for (uint32_t x = 0, end; x < map->width; x = end) {
            end = grid_map_run_end(map, x, y);
            if (!grid_map_is_free(map, x, y) && !add_box(boxes, x, y, end - x, 1)) return false;
        }
    return true;
}

static bool add_border(const struct grid_map *map, struct array *boxes) {
    const double width = map->width, height = map->height;
    return add_box(boxes, -1, -1, width + 2, 1) && add_box(boxes, -1, height, width + 2, 1) &&
           add_box(boxes, -1, 0, 1, height) && add_box(boxes, width, 0, 1, height);
}

bool grid_map_make_level(const struct grid_map *map, jostle_geometry *geometry, struct error *error) {
    static const jostle_plane floor_plane = {.normal = {0, 0, 1}};
    struct array boxes = {0};
    if (!add_blocked_runs(map, &boxes) || !add_border(map, &boxes)) {
        array_free(&boxes);
        return error_set(error, "not enough memory for the map's boxes");
    }
    *geometry = (jostle_geometry){.size = sizeof *geometry,
                                  .obstacle_count = (uint32_t)boxes.count,
                                  .obstacles = boxes.items,
                                  .plane_count = 1,
                                  .planes = &floor_plane};
    return true;
}

/* ---- Scenarios */

enum {
    FIELD_WIDTH,
    FIELD_HEIGHT,
    FIELD_START,
    FIELD_GOAL = FIELD_START + 2,
    FIELD_LENGTH = FIELD_GOAL + 2,
    FIELD_COUNT
};

static bool read_free_cell(const double fields[2], const struct grid_map *map, uint32_t cell[2]) {
    if (fields[0] >= map->width || fields[1] >= map->height) return false;
    cell[0] = (uint32_t)fields[0];
    cell[1] = (uint32_t)fields[1];
    return grid_map_is_free(map, cell[0], cell[1]);
}

/* The numbers follow a bucket and the map's name, which are not used. */
static bool parse_scenario(char *line, const struct grid_map *map, struct scenario *scenario) {
    for (int word = 0; word < 2; word++) {
        line += strspn(line, " \t");
        line += strcspn(line, " \t");
    }
    double fields[FIELD_COUNT];
    for (int i = 0; i < FIELD_COUNT; i++) {
        const char *start = line;
        fields[i] = strtod(start, &line);
        if (line == start || !isfinite(fields[i]) || fields[i] < 0) return false;
    }
    scenario->optimal_length = fields[FIELD_LENGTH];
    return fields[FIELD_WIDTH] == map->width && fields[FIELD_HEIGHT] == map->height &&
           fields[FIELD_LENGTH] <= 2.0 * map->width * map->height &&
           read_free_cell(&fields[FIELD_START], map, scenario->start) &&
           read_free_cell(&fields[FIELD_GOAL], map, scenario->goal);
}

static bool read_scenarios(FILE *file, const char *path, const struct grid_map *map, struct array *scenarios,
                           struct error *error) {
    char line[1024];
    for (unsigned number = 1; fgets(line, sizeof line, file); number++) {
        if (strncmp(line, "version", strlen("version")) == 0 || line[strspn(line, " \t\r\n")] == '\0')
            continue;
        struct scenario scenario;
        if (!parse_scenario(line, map, &scenario))
            return error_set(error, "%s:%u: expected a scenario between two free cells of a map of %u by %u",
                             path, number, map->width, map->height);
        if (scenario.optimal_length == 0) continue;
        struct scenario *added = array_add(scenarios, sizeof *added);
        if (!added) return error_set(error, "%s: out of memory", path);
        *added = scenario;
    }
    return scenarios->count > 0 || error_set(error, "%s has no scenario", path);
}

bool scenarios_read(const char *path, const struct grid_map *map, struct array *scenarios,
                    struct error *error) {
    FILE *file = fopen(path, "re");
    if (!file) return error_set(error, "cannot read %s: %s", path, strerror(errno));
    const bool ok = read_scenarios(file, path, map, scenarios, error);
    (void)fclose(file);
    return ok;
}
