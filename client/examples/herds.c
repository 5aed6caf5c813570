/* Two processes share one open world through a store. Each simulates the area around its own player, and
 * herds walk from one area into the other. Start jostled, then run: herds west & herds east */
#include <jostle.h>
#include <jostle/store.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum side { WEST = 1, EAST = 2 }; /* each value is also the entity id of that side's player */
enum { CHUNK_M = 16, REACH_M = 48, APRON_M = 4, MAX_ROWS = 4096 };
enum { ROUNDS = 40, FRAMES_PER_ROUND = 30, HERDS = 4, HERD_WIDTH = 8 };

/* This game's only component. The store keeps these bytes with the entity, whichever process simulates it. */
struct walker {
    float velocity[2];  /* desired, in m/s to the east and north */
    uint32_t last_side; /* the side that last simulated it; 0 at first */
    uint32_t frames;    /* how many frames it has been simulated for */
};

static jostle_world *world;
static jostle_store *store;
static uint32_t walker_column;

static void check(jostle_status status) {
    if (status == JOSTLE_OK) return;
    (void)fprintf(stderr, "%s\n", jostle_last_error());
    exit(1);
}

static struct walker *walker_at(const jostle_region *region, uint32_t row) {
    return (struct walker *)region->columns[walker_column].values + row;
}

static void spawn(jostle_region *region, uint64_t id, double x, double y, float velocity_east) {
    const jostle_agent agent = {.id = id, .position = {x, y, 0}, .radius = 0.4f, .height = 1.8f, .mass = 80};
    uint32_t row;
    check(jostle_region_spawn(region, &agent, &row));
    *walker_at(region, row) = (struct walker){.velocity = {velocity_east, 1.5f}};
    region->columns[walker_column].present[row] = 1;
}

/* A spawned entity is stored in the chunk that contains its position, so any region can spawn it. */
static void populate(void) {
    jostle_region *region;
    check(
        jostle_store_begin(store, &(jostle_region_options){.size = sizeof(jostle_region_options)}, &region));
    spawn(region, WEST, -24, 0, 0.5f);
    spawn(region, EAST, 24, 0, 0.5f);
    for (int herd = 0; herd < HERDS; herd++) {
        const float heading = herd % 2 == 0 ? 1 : -1;
        for (int rank = 0; rank < HERD_WIDTH; rank++)
            for (int file = 0; file < HERD_WIDTH; file++) /* id 0 lets the store choose an id */
                spawn(region, 0, -heading * (12.0 + rank), 4 + herd * 7.5 + file, heading * 2.5f);
    }
    check(jostle_region_end(region, NULL));
}

/* Claimed regions cannot overlap, so each side's area stops at the chunk boundary nearest to the midpoint
 * between the two players. */
static jostle_region *claim_area(enum side side) {
    jostle_agent west, east;
    check(jostle_store_find(store, WEST, &west));
    check(jostle_store_find(store, EAST, &east));
    const double *player = side == WEST ? west.position : east.position;
    const double border = round((west.position[0] + east.position[0]) / 2 / CHUNK_M) * CHUNK_M;

    jostle_region_options area = {.size = sizeof area,
                                  .min = {player[0] - REACH_M, player[1] - REACH_M},
                                  .max = {player[0] + REACH_M, player[1] + REACH_M},
                                  .apron = APRON_M};
    if (side == WEST) area.max[0] = fmin(area.max[0], border - 1);
    if (side == EAST) area.min[0] = fmax(area.min[0], border + 1);
    jostle_region *region;
    check(jostle_store_begin(store, &area, &region));
    return region;
}

/* Marks the region's entities as simulated by this side, and returns how many came from the other side. The
 * rows before ghost_count are read-only copies of entities just outside the region. */
static uint32_t take_over(jostle_region *region, enum side side) {
    uint32_t count = 0;
    for (uint32_t row = region->ghost_count; row < region->count; row++) {
        struct walker *walker = walker_at(region, row);
        count += walker->last_side != 0 && walker->last_side != side;
        walker->last_side = side;
    }
    return count;
}

static const jostle_output *solve(void) {
    uint64_t sequence;
    const jostle_output *output;
    check(jostle_submit(world, &sequence));
    check(jostle_wait(world, sequence, -1, &output));
    return output;
}

static void run_frame(jostle_region *region) {
    jostle_frame *frame;
    check(jostle_begin_frame(world, &frame));
    check(jostle_region_fill_frame(region, frame));
    for (uint32_t row = region->ghost_count; row < region->count; row++) {
        struct walker *walker = walker_at(region, row);
        frame->handoffs[row] = (jostle_handoff){
            .desired_velocity = {walker->velocity[0], walker->velocity[1]}, .max_acceleration = 10};
        walker->frames++;
    }
    const jostle_output *output = solve();
    jostle_apply(region->agents, output->results, output->agent_count);
}

/* A shared frame waits for every member, so an empty frame acts as a barrier. After it, both processes have
 * committed their previous round. */
static void wait_for_other_side(void) {
    jostle_frame *frame;
    check(jostle_begin_frame(world, &frame));
    solve();
}

static void play(enum side side, const char *name) {
    uint32_t arrivals = 0;
    for (int round = 1; round <= ROUNDS; round++) {
        wait_for_other_side();
        jostle_region *region = claim_area(side);
        arrivals += take_over(region, side);
        if (round % 8 == 0)
            printf("%s: %3u entities from x = %.0f to %.0f, y = %.0f to %.0f; %u taken over so far\n", name,
                   region->count - region->ghost_count, region->min[0], region->max[0], region->min[1],
                   region->max[1], arrivals);
        for (int i = 0; i < FRAMES_PER_ROUND; i++) run_frame(region);
        check(jostle_region_end(region, NULL));
    }
}

int main(int argc, char **argv) {
    if (argc != 2 || (strcmp(argv[1], "west") != 0 && strcmp(argv[1], "east") != 0)) {
        (void)fputs("Usage: herds west & herds east\n", stderr);
        return 2;
    }
    const enum side side = strcmp(argv[1], "west") == 0 ? WEST : EAST;
    const jostle_options world_options = {
        .size = sizeof world_options, .name = "herds", .members = 2, .max_agents = MAX_ROWS};
    const jostle_store_options store_options = {
        .size = sizeof store_options, .name = "herds", .max_entities = MAX_ROWS, .chunk_size = CHUNK_M};
    check(jostle_open(&world_options, &world));
    check(jostle_store_open(&store_options, &store));
    check(jostle_store_define(store, "walker", sizeof(struct walker), &walker_column));
    if (side == WEST && jostle_store_get_info(store)->entity_count == 0) populate();

    play(side, argv[1]);
    check(jostle_store_sync(store));
    jostle_store_close(store);
    jostle_close(world);
    return 0;
}
