/* Plays the soak test's faulty games: those that get killed, and one that corrupts its own shared memory. */
#include "tests/soak/faulty_games.h"

#include <sys/mman.h>

#include "client/lib/daemon/link.h"
#include "client/lib/world.h"
#include "tests/soak/checked_games.h"
#include "tests/support/fixture.h"
#include "tests/support/random.h"
#include "tests/support/test_level.h"

static struct game open_faulty_game(const char *name, uint32_t agent_count, bool has_orders,
                                    jostle_level **level) {
    const struct game game = {
        .world = open_with_retry((jostle_options){.name = name,
                                                  .max_agents = agent_count,
                                                  .max_goals = has_orders ? BUSY_GOAL_COUNT : 0,
                                                  .straggler_timeout_ms = 2}),
        .agent_count = agent_count,
        .agents = make_crowd(agent_count),
        .orders = has_orders ? make_orders(agent_count) : NULL};
    assert_ok(test_level_create(game.world, 4, 1, level));
    return game;
}

void play_until_killed(uint64_t seed) {
    const uint32_t agent_count = 1 + random_below(&seed, 3000);
    const uint64_t first_id = random_next(&seed) >> 1;
    jostle_level *level = NULL;
    struct game game =
        open_faulty_game(random_below(&seed, 2) ? "victims" : NULL, agent_count, agent_count % 2, &level);
    for (uint32_t i = 0; i < agent_count; i++) game.agents[i].id += first_id;
    for (;;) {
        uint64_t sequence = 0;
        (void)fill_busy_frame(&game, level);
        assert_ok(jostle_submit(game.world, &sequence));
        game_finish(&game, sequence);
    }
}

/* ---- The game that corrupts its shared memory */

struct corrupter {
    struct game game;
    jostle_level *level;
    struct ring ring; /* with both segments writable */
    uint64_t sequence;
};

static struct corrupter corrupter_open(const char *name, bool has_orders) {
    struct corrupter corrupter = {.sequence = 0};
    corrupter.game = open_faulty_game(name, 700, has_orders, &corrupter.level);
    const struct link *link = link_of(corrupter.game.world->backend);
    const struct segment *output = &link->segments[SEGMENT_OUTPUT];
    corrupter.ring = link->base.ring;
    corrupter.ring.bases[SEGMENT_OUTPUT] =
        mmap(NULL, output->size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, output->fd, 0);
    assert_ptr_not_equal(corrupter.ring.bases[SEGMENT_OUTPUT], MAP_FAILED);
    return corrupter;
}

static void corrupter_close(struct corrupter *corrupter) {
    munmap(corrupter->ring.bases[SEGMENT_OUTPUT],
           link_of(corrupter->game.world->backend)->segments[SEGMENT_OUTPUT].size_bytes);
    game_close(&corrupter->game);
}

struct region {
    volatile uint32_t *words;
    size_t size_bytes;
};

/* Favours the first records of an array, since the rest are seldom read. Corrupting the cursor, the fence or
 * the frame header usually makes the world unusable, so those are hit only rarely. */
static struct region choose_region(const struct ring *ring, uint64_t *seed) {
    const uint64_t sequence = 1 + random_below(seed, ring->slot_count);
    const struct region controls[] = {
        {(void *)ring_input(ring), 16},
        {(void *)ring_output(ring), 16},
        {(void *)&ring_input(ring)->slots[ring_slot(ring, sequence)], sizeof(struct frame_header)}};
    if (random_below(seed, 200) == 0) return controls[random_below(seed, COUNT_OF(controls))];
    const enum frame_array array = (enum frame_array)random_below(seed, ARRAY_COUNT + 1);
    if (array == ARRAY_COUNT || array_length(&ring->capacity, array) == 0)
        return (struct region){(void *)ring_report(ring, sequence), sizeof(struct frame_report)};
    const size_t record = random_below(seed, 1 + random_below(seed, array_length(&ring->capacity, array))),
                 record_bytes = array_info(array)->record_bytes;
    return (struct region){(void *)((char *)ring_array(ring, array, sequence) + record * record_bytes),
                           record_bytes};
}

static void corrupt_one_word(const struct ring *ring, uint64_t *seed) {
    static const uint32_t edge_cases[] = {0,          1,          0x7f800000, 0x7fc00000,
                                          0x7f7fffff, 0x80000000, UINT32_MAX, 700};
    const struct region region = choose_region(ring, seed);
    region.words[random_below(seed, (uint32_t)(region.size_bytes / sizeof *region.words))] =
        random_below(seed, 2) ? (uint32_t)random_next(seed)
                              : edge_cases[random_below(seed, COUNT_OF(edge_cases))];
}

/* Returns false once the world is unusable. */
static bool corrupt_one_frame(struct corrupter *corrupter, uint64_t *seed) {
    jostle_world *world = corrupter->game.world;
    (void)fill_busy_frame(&corrupter->game, corrupter->level);
    if (jostle_submit(world, &corrupter->sequence) != JOSTLE_OK) return false;
    for (uint32_t round = random_below(seed, 8); round > 0; round--) {
        for (uint32_t i = 0; i < 20; i++) corrupt_one_word(&corrupter->ring, seed);
        (void)jostle_wait(world, corrupter->sequence, 0, NULL);
    }
    (void)jostle_wait(world, corrupter->sequence, 100, NULL);
    return world->waited == corrupter->sequence;
}

void corrupt_shared_memory(uint64_t seed, _Atomic uint32_t *frame_count) {
    for (;;) {
        const char *name = random_below(&seed, 2) ? "corrupted" : NULL;
        struct corrupter pair[2] = {corrupter_open(name, true), corrupter_open(name, false)};
        for (uint32_t left = 40; left > 0 && corrupt_one_frame(&pair[random_below(&seed, 2)], &seed); left--)
            ++*frame_count;
        corrupter_close(&pair[0]);
        corrupter_close(&pair[1]);
    }
}
