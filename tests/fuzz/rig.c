/* Joins simulated games to a world, checks its outputs, and compares them across instruction sets and states
 * of the route cache. */
#include "tests/fuzz/rig.h"

#include <float.h>
#include <fnmatch.h>
#include <sanitizer/asan_interface.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/engine/blake2b.h"
#include "shm/base/clock.h"
#include "tests/fuzz/inline_pool.h"

/* More iterations would only repeat the same code, and slow the fuzzer. */
enum { MAX_ITERATIONS_PER_FRAME = 16, LEVEL_CACHE_BYTES = 64 << 20 };

/* A valid route may cross kilometres, which under ASan would look like a hang. A run with goals is therefore
 * abandoned after this time, and only a task that never ends still counts as one. */
#define MAX_RUN_WITH_GOALS_NS (5 * NS_PER_S)

static const struct record_counts capacity = {.agents = RIG_AGENTS,
                                              .profiles = MAX_PROFILES,
                                              .obstacles = 9,
                                              .pushes = 7,
                                              .blasts = 5,
                                              .queries = 5,
                                              .hits = 21,
                                              .events = 33,
                                              .goals = 7,
                                              .areas = 5,
                                              .hostilities = 5};

/* ---- Members */

static void ignore(void *context) { (void)context; }

/* The workspace starts its solver anew for the next frame, with an empty route cache. */
static void forget_routes(void *rig) {
    world_members(((struct rig *)rig)->world)->pinned.workspace->solver = NULL;
}

/* Lets ASan catch the daemon reading or writing outside an array. */
static void poison_between_arrays(const struct member *member) {
    for (int role = 0; role < RING_SEGMENT_COUNT; role++)
        ASAN_POISON_MEMORY_REGION(member->segments[role].base, member->segments[role].size_bytes);
    const struct ring *ring = &member->ring;
    ASAN_UNPOISON_MEMORY_REGION(ring_input(ring), sizeof(struct ring_input) +
                                                      ring->slot_count * sizeof *ring_input(ring)->slots);
    ASAN_UNPOISON_MEMORY_REGION(ring_output(ring), sizeof(struct ring_output) +
                                                       ring->slot_count * sizeof *ring_output(ring)->slots);
    for (enum frame_array array = 0; array < ARRAY_COUNT; array++)
        for (uint64_t sequence = 1; sequence <= ring->slot_count; sequence++)
            ASAN_UNPOISON_MEMORY_REGION(ring_array(ring, array, sequence),
                                        array_bytes(&ring->capacity, array));
    for (uint64_t sequence = 1; sequence <= ring->slot_count; sequence++) {
        ASAN_UNPOISON_MEMORY_REGION(ring_frame(ring, &(struct frame_header){0}, sequence).changes,
                                    ring->capacity.agents);
        ASAN_UNPOISON_MEMORY_REGION(ring_level_ids(ring, sequence), MAX_FRAME_LEVELS * sizeof(uint64_t));
    }
}

/* The usual layout, with a gap after every array. */
static struct ring layout_with_gaps(bool has_goals) {
    struct record_counts counts = capacity;
    if (!has_goals) counts.goals = 0;
    struct ring ring = ring_layout(MIN_RING_SLOTS, &counts);
    for (int array = 0; array < ARRAY_COUNT; array++) {
        ring.arrays[array].offset *= 2;
        ring.arrays[array].slot_stride *= 2;
    }
    ring.level_ids = (struct ring_region){2 * ring.level_ids.offset, 2 * ring.level_ids.slot_stride};
    ring.changes = (struct ring_region){2 * ring.changes.offset, 2 * ring.changes.slot_stride};
    for (int i = 0; i < RING_SEGMENT_COUNT; i++) ring.segment_bytes[i] *= 2;
    return ring;
}

void rig_join(struct rig *rig, struct rig_game *game, uint32_t wanted_members) {
    if (game->member || (!rig->is_shared && (game != rig->games || game->submitted > 0))) return;
    if (!rig->is_shared) wanted_members = 0; /* as the server guarantees */
    struct error error;
    const bool has_goals = rig->games_with_goals >> (game - rig->games) & 1;
    rig->outcome.has_goals |= has_goals;
    peer_make_ring(&game->peer, layout_with_gaps(has_goals));
    ring_ask_for_wake(&game->peer.ring, rig->forgets_routes);
    game->submitted = game->checked = 0;
    const int fds[RING_SEGMENT_COUNT] = {game->peer.segments[SEGMENT_INPUT].fd,
                                         game->peer.segments[SEGMENT_OUTPUT].fd};
    const struct member setup = {.ring = game->peer.ring,
                                 .levels = &game->levels,
                                 .wanted_members = wanted_members,
                                 .route_cache_mib = has_goals ? MIN_ROUTE_CACHE_MIB : 0,
                                 .listener = {.solved = forget_routes, .corrupt = ignore, .context = rig}};
    game->member = member_create(&setup, fds, &error);
    assert_non_null(game->member);
    poison_between_arrays(game->member);
    assert_true(world_add_member(rig->world, &(struct new_member){.member = game->member}, &error));
}

struct removal {
    struct work_item item;
    struct member *member;
};

static void destroy_member(void *context) {
    struct removal *removal = context;
    member_destroy(removal->member);
    free(removal);
}

void rig_leave(struct rig *rig, struct rig_game *game) {
    if (!game->member) return;
    struct removal *removal = malloc(sizeof *removal);
    assert_non_null(removal);
    *removal = (struct removal){.item = {.run = destroy_member, .context = removal}, .member = game->member};
    member_list_remove(world_members(rig->world), game->member, &removal->item);
    game->member = NULL;
    for (int role = 0; role < RING_SEGMENT_COUNT; role++) segment_release(&game->peer.segments[role]);
}

void rig_submit(struct rig_game *game, const struct script_frame *frame) {
    if (game->member) script_submit(frame, &game->peer.ring, ++game->submitted);
}

void rig_continue(struct rig_game *game) {
    if (game->member && game->submitted > 0 && game->checked == game->submitted)
        script_continue(&game->peer.ring, ++game->submitted);
}

/* ---- Outputs */

static void add_to_digest(struct rig *rig, const void *bytes, size_t size_bytes) {
    rig->outcome.digest = digest_of(bytes, size_bytes, rig->outcome.digest).words[0];
}

static void assert_finite(const double point[3], const float vector[3], float amount) {
    for (int axis = 0; axis < 3; axis++) {
        assert_real_in_range(point[axis], -DBL_MAX, DBL_MAX);
        assert_real_in_range(vector[axis], -FLT_MAX, FLT_MAX);
    }
    assert_real_in_range(amount, -FLT_MAX, FLT_MAX);
}

static void check_results(struct rig *rig, const struct ring *ring, uint64_t sequence,
                          const struct frame_report *report) {
    const jostle_agent *agents = ring_array(ring, ARRAY_AGENTS, sequence);
    const jostle_result *results = ring_array(ring, ARRAY_RESULTS, sequence);
    uint32_t rejected_count = 0;
    assert_in_range(report->counts.agents, 0, capacity.agents);
    for (uint32_t i = 0; i < report->counts.agents; i++) {
        if (results[i].flags & JOSTLE_RESULT_REJECTED)
            rejected_count++;
        else if (!(agents[i].flags & (JOSTLE_AGENT_DISABLED | JOSTLE_AGENT_GHOST)))
            assert_finite(results[i].position, results[i].velocity, results[i].pressure);
    }
    assert_int_equal(report->rejected_count, rejected_count);
    add_to_digest(rig, results, report->counts.agents * sizeof *results);
}

/* Only an order's memory may change. */
static void check_orders(struct rig *rig, const struct ring *ring, uint64_t sequence,
                         const struct frame_report *report) {
    const jostle_order *given = ring_array(ring, ARRAY_ORDERS, sequence),
                       *next = ring_array(ring, ARRAY_NEXT_ORDERS, sequence);
    if (report->counts.goals == 0) return;
    for (uint32_t i = 0; i < report->counts.agents; i++)
        assert_memory_equal(&next[i], &given[i], offsetof(jostle_order, memory));
    add_to_digest(rig, next, report->counts.agents * sizeof *next);
}

static void check_answers(struct rig *rig, const struct ring *ring, uint64_t sequence,
                          const struct frame_report *report) {
    const jostle_answer *answers = ring_array(ring, ARRAY_ANSWERS, sequence);
    const jostle_hit *hits = ring_array(ring, ARRAY_HITS, sequence);
    assert_in_range(report->counts.queries, 0, capacity.queries);
    for (const jostle_answer *answer = answers; answer < answers + report->counts.queries; answer++) {
        assert_in_range((uint64_t)answer->first_hit + answer->hit_count, 0, capacity.hits);
        add_to_digest(rig, answer, sizeof *answer);
        for (uint32_t i = 0; i < answer->hit_count; i++) {
            const jostle_hit *hit = &hits[answer->first_hit + i];
            assert_finite(hit->point, hit->normal, hit->distance);
            assert_true(hit->index < report->counts.agents || hit->index == UINT32_MAX);
            add_to_digest(rig, hit, sizeof *hit);
        }
    }
}

static void check_events(struct rig *rig, const struct ring *ring, uint64_t sequence,
                         const struct frame_report *report) {
    const jostle_event *events = ring_array(ring, ARRAY_EVENTS, sequence);
    assert_in_range(report->counts.events, 0, capacity.events);
    for (uint32_t i = 0; i < report->counts.events; i++)
        assert_finite(events[i].point, events[i].normal, events[i].impulse);
    add_to_digest(rig, events, report->counts.events * sizeof *events);
}

static void check_frame(struct rig *rig, const struct ring *ring, uint64_t sequence) {
    const struct frame_report *report = ring_report(ring, sequence);
    add_to_digest(rig, &report->hash, sizeof report->hash);
    if (report->status) {
        assert_in_range(strnlen(report->text, sizeof report->text), 1, sizeof report->text - 1);
        rig->outcome.refused_count++;
        rig->outcome.is_incomplete |=
            report->status == JOSTLE_E_CAPACITY && fnmatch("*route_cache_mib*", report->text, 0) == 0;
        return;
    }
    check_results(rig, ring, sequence, report);
    check_orders(rig, ring, sequence, report);
    check_answers(rig, ring, sequence, report);
    check_events(rig, ring, sequence, report);
    rig->outcome.solved_count++;
}

void rig_wake(struct rig *rig) {
    world_wake(rig->world);
    for (struct rig_game *game = rig->games; game < rig->games + RIG_MEMBERS; game++) {
        if (!game->member) continue;
        while (game->checked < ring_solved(&game->peer.ring))
            check_frame(rig, &game->peer.ring, ++game->checked);
        assert_true(rig->is_shared || inline_pool_has_stopped() || game->member->is_corrupt ||
                    game->checked == game->submitted);
    }
}

/* ---- Running an input */

static struct held_level *upload(struct rig *rig, const void *bytes, size_t size_bytes) {
    struct error error;
    const int fd = segment_open_level(size_bytes);
    assert_int_equal(pwrite(fd, bytes, size_bytes, 0), size_bytes);
    struct held_level *held = held_level_create(&rig->level_cache, fd, size_bytes, &error);
    assert_non_null(held);
    close(fd);
    return held;
}

/* Lowers the first sample of the first heightfield. */
static void obtain_version(struct rig *rig) {
    const struct edit_tile edit = {.masks = {1}, .heights = {{-1.0f}}};
    struct error error;
    if (rig->levels[0]->level->heightfield_count == 0) return;
    rig->levels[1] = upload(rig, &edit, sizeof edit);
    assert_true(held_level_patch(rig->levels[1], rig->levels[0], &rig->level_cache.versions, &error));
}

static void obtain_level(struct rig *rig, const struct world_settings *settings, struct input blob) {
    static const _Atomic bool is_cancelled = false;
    struct error error;
    if (blob.size_bytes == 0) return;
    /* The copy is aligned, and ASan guards its end. */
    void *copy = malloc(blob.size_bytes);
    assert_non_null(copy);
    const struct level_source source = {.blob = memcpy(copy, blob.bytes, blob.size_bytes),
                                        .size_bytes = blob.size_bytes,
                                        .units_per_metre = settings->units_per_metre,
                                        .up_axis = settings->up_axis,
                                        .is_cancelled = &is_cancelled};
    struct held_level *held = upload(rig, blob.bytes, blob.size_bytes);
    if (held_level_build(held, &source, &error)) {
        rig->levels[0] = held;
        obtain_version(rig);
    } else {
        assert_int_not_equal(error.status, JOSTLE_E_SYSTEM);
        held_level_release(held);
    }
    free(copy);
}

static struct rig_outcome play_once(struct rig *rig, const struct rig_setup *setup, enum isa isa,
                                    rig_play *play, struct input input) {
    struct error error;
    /* A timeout of 1 ns has always expired by the next wake, which keeps the run deterministic. */
    rig->world =
        world_create(&(struct world_setup){.cleanup_queue = &rig->cleanup_queue,
                                           .loop = rig->loop,
                                           .isa = isa,
                                           .settings = setup->settings,
                                           .is_shared = rig->is_shared,
                                           .straggler_timeout_ns = rig->is_shared && setup->has_timeout},
                     &error);
    assert_non_null(rig->world);
    rig->outcome = (struct rig_outcome){0};
    for (struct rig_game *game = rig->games; game < rig->games + RIG_MEMBERS; game++) {
        *game = (struct rig_game){0};
        client_levels_init(&game->levels);
        for (uint32_t i = 0; i < SCRIPT_LEVELS && rig->levels[i]; i++)
            assert_true(client_levels_add(&game->levels, i + 1, held_level_retain(rig->levels[i])));
    }
    inline_pool_set_deadline(rig->games_with_goals ? monotonic_ns() + MAX_RUN_WITH_GOALS_NS : 0);
    play(rig, input);
    rig->outcome.is_incomplete |= inline_pool_has_stopped();
    for (struct rig_game *game = rig->games; game < rig->games + RIG_MEMBERS; game++) rig_leave(rig, game);
    world_end(rig->world);
    for (struct rig_game *game = rig->games; game < rig->games + RIG_MEMBERS; game++)
        client_levels_destroy(&game->levels);
    return rig->outcome;
}

/* A route that barely fits in the cache or in the time may fail in one run only, and the runs then differ. */
static struct rig_outcome play_twice(struct rig *rig, const struct rig_setup *setup, rig_play *play,
                                     struct input input) {
    const enum isa wanted = (enum isa)(setup->isa % ISA_COUNT),
                   isa = isa_available(wanted) ? wanted : ISA_SCALAR;
    const struct rig_outcome first = play_once(rig, setup, ISA_SCALAR, play, input);
    if (first.is_incomplete || (isa == ISA_SCALAR && !first.has_goals)) return first;
    rig->forgets_routes = first.has_goals;
    const struct rig_outcome second = play_once(rig, setup, isa, play, input);
    if (!second.is_incomplete) assert_int_equal(second.digest, first.digest);
    return first;
}

/* Automatic substeps can number 60, which is too slow with AVBD's iterations. */
static bool is_valid_and_fast(const struct world_settings *settings) {
    struct error error;
    if (!check_world_settings(settings, &error)) return false;
    if (settings->substeps == JOSTLE_SUBSTEPS_AUTO) return settings->solver == JOSTLE_SOLVER_PBD;
    return settings->substeps * (settings->avbd.sweeps + 1) <= MAX_ITERATIONS_PER_FRAME;
}

bool rig_run(const struct rig_setup *setup, struct input blob, rig_play *play, struct input input) {
    if (!is_valid_and_fast(&setup->settings)) return false;
    struct error error;
    struct rig rig = {.loop = loop_create(EVENT_LOOP_EPOLL, &error),
                      .is_shared = setup->is_shared,
                      .games_with_goals = setup->games_with_goals};
    assert_non_null(rig.loop);
    assert_true(work_queue_start_cleanup(&rig.cleanup_queue, &error));
    level_cache_init(&rig.level_cache, &rig.cleanup_queue, LEVEL_CACHE_BYTES);
    obtain_level(&rig, &setup->settings, blob);

    const struct rig_outcome outcome = play_twice(&rig, setup, play, input);

    for (uint32_t i = 0; i < SCRIPT_LEVELS; i++) held_level_release(rig.levels[i]);
    work_queue_stop(&rig.cleanup_queue);
    assert_int_equal(level_cache_usage(&rig.level_cache).used_bytes, 0);
    loop_destroy(rig.loop);
    return outcome.solved_count > 0 && outcome.refused_count == 0;
}
