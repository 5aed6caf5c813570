/* Finds the overlapping pairs of a crowd with a spatial hash grid, and computes statistics. */
#include "client/ctl/bench/measure.h"

#include <math.h>
#include <stdlib.h>

#include "shm/base/array.h"
#include "shm/base/clock.h"
#include "shm/base/integer_hash.h"

#define CORE_RADIUS_M 20.0
#define END_OF_CHAIN UINT32_MAX

struct cell {
    int64_t x, y;
};

/* Each bucket is a linked list of the agents whose cells hash to it. A cell is as wide as the widest agent,
 * so an agent can overlap only agents in the 3 x 3 cells around its own. */
struct grid {
    const jostle_agent *agents;
    double cell_size;
    uint32_t bucket_count;
    uint32_t *first; /* by bucket: the index of its first agent */
    uint32_t *next;  /* by agent: the index of the next agent in its bucket */
};

static double larger(double a, double b) { return a > b ? a : b; }

static bool is_enabled(const jostle_agent *agent) { return !(agent->flags & JOSTLE_AGENT_DISABLED); }

static int64_t cell_index(double coordinate, double cell_size) {
    const double index = floor(coordinate / cell_size);
    return fabs(index) < 1e18 ? (int64_t)index : 0; /* Converting NaN or infinity is undefined. */
}

static struct cell cell_of(const struct grid *grid, const jostle_agent *agent) {
    return (struct cell){cell_index(agent->position[0], grid->cell_size),
                         cell_index(agent->position[1], grid->cell_size)};
}

static uint32_t *bucket_of(const struct grid *grid, struct cell cell) {
    return &grid->first[mix64((uint64_t)cell.x * GOLDEN_GAMMA + (uint64_t)cell.y) % grid->bucket_count];
}

static double widest_diameter(const jostle_agent *agents, uint32_t count) {
    double widest = 1e-6; /* The cell size is a divisor, so it must not be zero. */
    for (uint32_t i = 0; i < count; i++)
        if (is_enabled(&agents[i])) widest = larger(2.0 * agents[i].radius, widest);
    return widest;
}

/* A capsule is a vertical segment, grown by the radius. */
static double segment_bottom(const jostle_agent *agent) { return agent->position[2] + agent->radius; }

static double segment_top(const jostle_agent *agent) {
    return segment_bottom(agent) + larger(agent->height - 2.0 * agent->radius, 0.0);
}

/* The result is negative if the two agents do not touch. */
static double depth_percent(const jostle_agent *a, const jostle_agent *b) {
    const double dx = a->position[0] - b->position[0], dy = a->position[1] - b->position[1];
    const double dz =
        larger(larger(segment_bottom(a) - segment_top(b), segment_bottom(b) - segment_top(a)), 0.0);
    const double radius_sum = (double)a->radius + b->radius;
    return 100.0 * (radius_sum - sqrt(dx * dx + dy * dy + dz * dz)) / radius_sum;
}

/* Appends the depth of each overlap between the agent and those in one cell to an array of doubles. */
static bool collect_in_cell(const struct grid *grid, const jostle_agent *agent, struct cell cell,
                            struct array *depths) {
    for (uint32_t i = *bucket_of(grid, cell); i != END_OF_CHAIN; i = grid->next[i]) {
        const double percent = depth_percent(agent, &grid->agents[i]);
        if (!(percent > 0.0)) continue;

        /* Two neighbouring cells can share a bucket, and the pair must be counted only once. */
        const struct cell home = cell_of(grid, &grid->agents[i]);
        if (home.x != cell.x || home.y != cell.y) continue;
        double *added = array_add(depths, sizeof *added);
        if (!added) return false;
        *added = percent;
    }
    return true;
}

/* Each agent is tested against those inserted before it, so each pair is found once. */
static bool collect_depths(struct grid *grid, uint32_t count, struct array *depths) {
    for (uint32_t i = 0; i < grid->bucket_count; i++) grid->first[i] = END_OF_CHAIN;
    for (uint32_t i = 0; i < count; i++) {
        const jostle_agent *agent = &grid->agents[i];
        if (!is_enabled(agent)) continue;

        const struct cell home = cell_of(grid, agent);
        for (int64_t y = home.y - 1; y <= home.y + 1; y++)
            for (int64_t x = home.x - 1; x <= home.x + 1; x++)
                if (!collect_in_cell(grid, agent, (struct cell){x, y}, depths)) return false;

        uint32_t *bucket = bucket_of(grid, home);
        grid->next[i] = *bucket;
        *bucket = i;
    }
    return true;
}

static struct overlap summarise(double *depths, size_t count) {
    struct overlap overlap = {.pair_count = count};
    if (count == 0) return overlap;

    /* The sum is taken after sorting, so that the order of the agents cannot change the mean's rounding. */
    overlap.p99_percent = measure_percentile(depths, count, 99);
    overlap.max_percent = depths[count - 1];
    double sum = 0.0;
    for (size_t i = 0; i < count; i++) sum += depths[i];
    overlap.mean_percent = sum / (double)count;
    return overlap;
}

bool measure_overlap(const jostle_agent *agents, uint32_t count, struct overlap *out) {
    const uint32_t bucket_count = count ? count : 1;
    struct grid grid = {
        .agents = agents,
        .cell_size = widest_diameter(agents, count),
        .bucket_count = bucket_count,
        .first = calloc(bucket_count, sizeof *grid.first),
        .next = calloc(bucket_count, sizeof *grid.next),
    };
    struct array depths = {0};
    const bool ok = grid.first && grid.next && collect_depths(&grid, count, &depths);
    if (ok) *out = summarise(depths.items, depths.count);
    array_free(&depths);
    free(grid.next);
    free(grid.first);
    return ok;
}

static double length(double x, double y, double z) { return sqrt(x * x + y * y + z * z); }

double measure_core_speed(const jostle_agent *agents, uint32_t count) {
    double sum = 0.0;
    uint32_t core_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        const double *position = agents[i].position;
        const float *velocity = agents[i].velocity;
        if (!is_enabled(&agents[i]) || length(position[0], position[1], position[2]) > CORE_RADIUS_M)
            continue;
        sum += length(velocity[0], velocity[1], velocity[2]);
        core_count++;
    }
    return core_count ? sum / core_count : 0.0;
}

static int compare_doubles(const void *left, const void *right) {
    return ORDER_OF(*(const double *)left, *(const double *)right);
}

double measure_percentile(double *values, size_t count, unsigned percent) {
    if (count == 0) return 0.0;
    qsort(values, count, sizeof *values, compare_doubles);
    const size_t rank = (count * percent + 99) / 100;
    return values[rank ? rank - 1 : 0];
}

/* ---- Frame times */

void duration_window_add(struct duration_window *window, uint64_t duration_ns) {
    window->ms[window->added++ % TIMED_FRAMES] = (double)duration_ns / NS_PER_MS;
}

double duration_window_latest_ms(const struct duration_window *window) {
    return window->ms[(window->added - 1) % TIMED_FRAMES];
}

uint32_t duration_window_count(const struct duration_window *window) {
    return window->added < TIMED_FRAMES ? (uint32_t)window->added : TIMED_FRAMES;
}

double duration_window_percentile_ms(const struct duration_window *window, unsigned percent) {
    struct duration_window sorted = *window; /* sorting in place would lose the ring's order */
    return measure_percentile(sorted.ms, duration_window_count(window), percent);
}

bool measure_run(const struct duration_window *frame_times, const jostle_agent *agents, uint32_t count,
                 struct run_stats *out) {
    out->median_ms = duration_window_percentile_ms(frame_times, 50);
    out->p99_ms = duration_window_percentile_ms(frame_times, 99);
    out->core_speed = measure_core_speed(agents, count);
    return measure_overlap(agents, count, &out->overlap);
}
