#include "tests/soak/rabble.h"

#include <sys/mman.h>

#include "client/lib/world.h"
#include "tests/soak/honest.h"
#include "tests/support/fixture.h"
#include "tests/support/random.h"
#include "tests/support/stage.h"

static struct game join_rabble(const char *name, uint32_t agent_count, jostle_level **level) {
    const struct game game = {.world = open_persistently((jostle_options){
                                  .name = name, .max_agents = agent_count, .straggler_timeout_ms = 2}),
                              .agent_count = agent_count,
                              .agents = make_crowd(agent_count)};
    assert_ok(stage_create(game.world, 4, 1, level));
    return game;
}

void stand_by(uint64_t seed) {
    const uint32_t agent_count = 1 + random_below(&seed, 3000);
    const uint64_t first_id = random_next(&seed) >> 1;
    jostle_level *level = NULL;
    struct game game = join_rabble(random_below(&seed, 2) ? "bystanders" : NULL, agent_count, &level);
    for (uint32_t i = 0; i < agent_count; i++) game.agents[i].id += first_id;
    for (;;) {
        uint64_t sequence = 0;
        (void)fill_busy_frame(&game, level);
        assert_ok(jostle_submit(game.world, &sequence));
        game_finish(&game, sequence);
    }
}

/* ---- The scribbler */

struct scribbler {
    struct game game;
    jostle_level *level;
    struct ring ring; /* with both segments writable */
    uint64_t sequence;
};

static struct scribbler scribbler_open(const char *name) {
    struct scribbler scribbler = {.sequence = 0};
    scribbler.game = join_rabble(name, 700, &scribbler.level);
    const struct link *link = &scribbler.game.world->link;
    const struct segment *output = &link->segments[SEGMENT_OUTPUT];
    scribbler.ring = link->ring;
    scribbler.ring.bases[SEGMENT_OUTPUT] =
        mmap(NULL, output->size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, output->fd, 0);
    assert_ptr_not_equal(scribbler.ring.bases[SEGMENT_OUTPUT], MAP_FAILED);
    return scribbler;
}

static void scribbler_close(struct scribbler *scribbler) {
    munmap(scribbler->ring.bases[SEGMENT_OUTPUT],
           scribbler->game.world->link.segments[SEGMENT_OUTPUT].size_bytes);
    game_close(&scribbler->game);
}

/* Aims at the first records of a section, since the rest are seldom read. The cursor and the fence end a
 * world's life, so they are mostly spared. */
static void spoil_a_word(const struct ring *ring, uint64_t *seed) {
    static const uint32_t awkward[] = {0, 1, 0x7f800000, 0x7fc00000, 0x7f7fffff, 0x80000000, UINT32_MAX, 700};
    const enum section_kind kind = (enum section_kind)(1 + random_below(seed, SECTION_COUNT));
    if ((kind == SECTION_CURSOR || kind == SECTION_FENCE || kind == SECTION_FRAME_HEADER) &&
        random_below(seed, 40))
        return;
    const struct section *section = layout_section(&ring->layout, kind);
    const uint32_t record = random_below(seed, 1 + random_below(seed, section->capacity));
    volatile uint32_t *words = ring_array(ring, kind, 1 + random_below(seed, ring->layout.slot_count));
    const uint32_t record_words = section->record_bytes / sizeof *words;
    words[record * record_words + random_below(seed, record_words)] =
        random_below(seed, 2) ? (uint32_t)random_next(seed) : awkward[random_below(seed, COUNT_OF(awkward))];
}

/* False once the world is past use. */
static bool scribble_on_a_frame(struct scribbler *scribbler, uint64_t *seed) {
    jostle_world *world = scribbler->game.world;
    (void)fill_busy_frame(&scribbler->game, scribbler->level);
    if (jostle_submit(world, &scribbler->sequence) != JOSTLE_OK) return false;
    for (uint32_t round = random_below(seed, 8); round > 0; round--) {
        for (uint32_t i = 0; i < 20; i++) spoil_a_word(&scribbler->ring, seed);
        (void)jostle_wait(world, scribbler->sequence, 0, NULL);
    }
    (void)jostle_wait(world, scribbler->sequence, 100, NULL);
    return world->waited == scribbler->sequence;
}

void scribble(uint64_t seed, _Atomic uint32_t *frame_count) {
    for (;;) {
        const char *name = random_below(&seed, 2) ? "scribbled" : NULL;
        struct scribbler pair[2] = {scribbler_open(name), scribbler_open(name)};
        for (uint32_t left = 40; left > 0 && scribble_on_a_frame(&pair[random_below(&seed, 2)], &seed);
             left--)
            ++*frame_count;
        scribbler_close(&pair[0]);
        scribbler_close(&pair[1]);
    }
}
