/* Walks the scenarios of each map, prints the lengths, and judges the target. */
#include "tests/bench/navigation/route.h"

#include <math.h>

#include "client/ctl/cli/format.h"
#include "tests/bench/navigation/grid_map.h"
#include "tests/bench/navigation/trips.h"

enum { ROUTE_TRIPS = 100 };
#define ROUTE_RADIUS 0.25f
#define ROUTE_SPEED 5.0f

/* The time limit is that of the longest optimum, times the factor, plus the margin. */
#define TIME_LIMIT_FACTOR 2.0
#define TIME_LIMIT_MARGIN_S 10.0

struct run {
    const struct plan *plan;
    struct route_study *study;
};

struct chosen_trips {
    uint32_t count;
    struct trip trips[ROUTE_TRIPS];
    double optimal_lengths[ROUTE_TRIPS], longest;
};

/* A file is sorted by length, so even steps through it cover short and long trips alike. */
static void choose_trips(const struct array *scenarios, uint32_t wanted_count, struct chosen_trips *chosen) {
    chosen->count = scenarios->count < wanted_count ? (uint32_t)scenarios->count : wanted_count;
    for (size_t i = 0; i < chosen->count; i++) {
        const struct scenario *scenario =
            (const struct scenario *)scenarios->items + (2 * i + 1) * scenarios->count / (2 * chosen->count);
        chosen->trips[i] = (struct trip){.start = {scenario->start[0] + 0.5, scenario->start[1] + 0.5, 0},
                                         .goal = {scenario->goal[0] + 0.5, scenario->goal[1] + 0.5, 0}};
        chosen->optimal_lengths[i] = scenario->optimal_length;
        chosen->longest = fmax(chosen->longest, scenario->optimal_length);
    }
}

static bool read_trips(const struct plan *plan, const char *map_path, const struct grid_map *map,
                       struct chosen_trips *chosen, struct error *error) {
    char path[PATH_MAX + sizeof ".scen"];
    (void)snprintf(path, sizeof path, "%s.scen", map_path);
    struct array scenarios = {0};
    const bool ok = scenarios_read(path, map, &scenarios, error);
    if (ok) choose_trips(&scenarios, plan_size_up_to(plan, ROUTE_TRIPS), chosen);
    array_free(&scenarios);
    return ok;
}

static struct route_row summarise(const char *name, const struct chosen_trips *chosen) {
    struct route_row row = {.trip_count = chosen->count};
    (void)snprintf(row.map, sizeof row.map, "%.47s", name);
    double sum = 0;
    for (uint32_t i = 0; i < chosen->count; i++) {
        if (chosen->trips[i].outcome != TRIP_ARRIVED) continue;
        const double ratio = chosen->trips[i].length / chosen->optimal_lengths[i];
        row.arrived_count++;
        row.worst_ratio = fmax(row.worst_ratio, ratio);
        sum += ratio;
    }
    row.mean_ratio = row.arrived_count > 0 ? sum / row.arrived_count : 0;
    return row;
}

void route_study_add(struct route_study *study, const struct route_row *row) {
    study->map_count++;
    study->trip_count += row->trip_count;
    study->arrived_count += row->arrived_count;
    if (row->mean_ratio >= study->worst_mean.mean_ratio) study->worst_mean = *row;
    if (row->worst_ratio >= study->worst_trip.worst_ratio) study->worst_trip = *row;
}

static bool walk_level(const struct run *run, const char *name, const jostle_geometry *geometry,
                       struct chosen_trips *chosen, struct error *error) {
    const struct trip_rules rules = {geometry, JOSTLE_UP_Z, ROUTE_RADIUS, ROUTE_SPEED,
                                     TIME_LIMIT_FACTOR * chosen->longest / ROUTE_SPEED + TIME_LIMIT_MARGIN_S};
    if (!trips_walk(run->plan, &rules, chosen->trips, chosen->count, error)) return false;
    const struct route_row row = summarise(name, chosen);
    route_study_add(run->study, &row);
    printf("  %-24s%8s%7u%9u%8.3f%8.3f\n", row.map, format_number(geometry->obstacle_count).text,
           row.trip_count, row.arrived_count, row.mean_ratio, row.worst_ratio);
    trips_print_failures(chosen->trips, chosen->count, true);
    (void)fflush(stdout);
    return true;
}

static bool walk_map(void *context, const char *path, const char *name, struct error *error) {
    const struct run *run = context;
    struct grid_map map;
    if (!grid_map_read(path, &map, error)) return false;
    struct chosen_trips chosen = {0};
    jostle_geometry geometry = {0};
    const bool walked = read_trips(run->plan, path, &map, &chosen, error) &&
                        grid_map_make_level(&map, &geometry, error) &&
                        walk_level(run, name, &geometry, &chosen, error);
    free((void *)geometry.obstacles);
    free(map.is_free);
    return walked;
}

bool route_study_run(const struct plan *plan, struct route_study *study, struct error *error) {
    *study = (struct route_study){.ran = true, .is_standard = plan_is_standard(plan, ROUTE_TRIPS)};
    puts("\nRoute: the length walked, over the published optimum");
    if (!plan->maps.path) {
        puts("  absent:   maps; set GRID_MAPS to a folder of .map and .map.scen files");
        return true;
    }
    printf("  %-24s%8s%7s%9s%8s%8s\n", "", "boxes", "trips", "arrived", "mean", "worst");
    return data_folder_visit(&plan->maps, ".map", walk_map, &(struct run){plan, study}, error);
}

const char route_target_description[] =
    "route, on each map: all arrive, in a mean length of at most 1.02 of the optimum and a worst of 1.15";

struct judgement route_target_judge(const struct route_study *study) {
    if (!study->ran) return not_judged_without_study("route");
    if (study->map_count == 0) return make_judgement(VERDICT_NOT_JUDGED, "GRID_MAPS is not set");
    if (!study->is_standard) return not_judged_with_other_settings();
    const struct route_row *mean = &study->worst_mean, *worst = &study->worst_trip;
    return make_judgement(verdict_of(study->arrived_count == study->trip_count && mean->mean_ratio <= 1.02 &&
                                     worst->worst_ratio <= 1.15),
                          "%u of %u arrived on %s; a mean of at most %.3f, on %s; at worst %.3f, on %s",
                          study->arrived_count, study->trip_count, format_count(study->map_count, "map").text,
                          mean->mean_ratio, mean->map, worst->worst_ratio, worst->map);
}
