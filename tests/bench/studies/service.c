/* Runs the six parts of the service study, each of which prints its own figures, and judges their targets. */
#include "tests/bench/studies/service.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "client/ctl/cli/format.h"
#include "client/ctl/cli/process.h"
#include "shm/validate/ranges.h"
#include "tests/bench/environment.h"
#include "tests/bench/game_group.h"

enum { MATCH_COUNT = 30, MATCH_AGENTS = 3000, SHARING_MEMBERS = 4 };

/* Adds games that each play a small private world at 60 Hz, like the matches on a game server. Their ticks
 * are spread evenly over the frame period, or coincide if `in_step` is set. */
static void add_matches(const struct plan *plan, struct game_group *group, uint32_t count, bool in_step) {
    struct game game = scaled_swarm_game(plan, MATCH_AGENTS);
    game.is_paced = true;
    for (uint32_t i = 0; i < count; i++) {
        game.offset_ns = in_step ? 0 : i * TICK_NS / count;
        group->games[group->count++] = game;
    }
}

/* Splits the game's agents among SHARING_MEMBERS games that share one world. */
static void add_members(struct game_group *group, struct game whole) {
    struct game member = whole;
    member.spec.agent_count = (whole.spec.agent_count + SHARING_MEMBERS - 1) / SHARING_MEMBERS;
    member.spec.member_count = SHARING_MEMBERS;
    for (; member.spec.member_index < SHARING_MEMBERS; member.spec.member_index++)
        group->games[group->count++] = member;
}

typedef bool observer(struct game_group *group, struct private_daemon *daemon, void *context,
                      struct error *error);

/* Starts a new daemon and a copy of the group, calls `observe`, and then stops them. */
static bool run_with_daemon(const struct game_group *template, observer *observe, void *context,
                            struct error *error) {
    struct private_daemon daemon = {0};
    if (!start_built_daemon(&daemon, error)) return false;
    struct game_group group = *template;
    const bool observed =
        game_group_start(&group, daemon.socket.text, error) && observe(&group, &daemon, context, error);
    game_group_end(&group);
    return private_daemon_stop(&daemon, error) && observed;
}

/* ---- Thirty matches at 60 Hz */

struct matches_measurements {
    struct samples late_ms;
    uint32_t missed_count;
    uint64_t cpu_ns, resident_bytes; /* the daemon's */
};

static bool observe_matches(struct game_group *group, struct private_daemon *daemon, void *context,
                            struct error *error) {
    struct matches_measurements *measured = context;
    const uint64_t cpu_before_ns = private_daemon_cpu_ns(daemon);
    if (!game_group_await_end(group, error)) return false;
    measured->cpu_ns += private_daemon_cpu_ns(daemon) - cpu_before_ns;
    measured->resident_bytes = private_daemon_resident_bytes(daemon);
    for (uint32_t i = 0; i < group->count; i++) {
        const struct game_log *log = group->logs[i];
        for (const struct frame_record *record = log->frames; record < log->frames + log->frame_count;
             record++) {
            samples_add(&measured->late_ms, (double)(record->done_ns - record->due_ns) / NS_PER_MS);
            measured->missed_count += record->done_ns - record->due_ns > TICK_NS;
        }
    }
    return true;
}

static bool play_matches(const struct plan *plan, enum pacing pacing, struct matches_measurements *measured,
                         struct error *error) {
    struct game_group group = {0};
    add_matches(plan, &group, MATCH_COUNT, pacing == PACING_IN_STEP);
    for (uint32_t i = 0; pacing == PACING_NO_WORLDS && i < group.count; i++)
        group.games[i].spec.agent_count = 0;
    return run_with_daemon(&group, observe_matches, measured, error);
}

static void print_matches_row(enum pacing pacing, const struct lateness *row,
                              const struct matches_measurements *measured) {
    static const char *const names[PACING_COUNT] = {"ticks spread over the frame", "all ticks at one moment",
                                                    "the machine's timer, with no worlds"};
    printf("    %-38s%8.2f%8.2f%8.2f%8u", names[pacing], row->late_ms.median, row->late_ms.p99,
           row->late_ms.max, row->missed_count);
    if (pacing != PACING_NO_WORLDS)
        printf("  daemon: %.2f cores, %.0f MiB",
               (double)measured->cpu_ns * MATCH_COUNT / (double)(row->late_ms.count * TICK_NS),
               (double)measured->resident_bytes / (1 << 20));
    putchar('\n');
}

static bool study_matches(const struct plan *plan, struct service_study *service, struct error *error) {
    struct matches_measurements measurements[PACING_COUNT] = {0};
    bool played = true;
    for (uint32_t turn = 0; played && turn < plan->round_count * PACING_COUNT; turn++)
        played =
            play_matches(plan, (enum pacing)(turn % PACING_COUNT), &measurements[turn % PACING_COUNT], error);
    for (int pacing = 0; pacing < PACING_COUNT; pacing++)
        service->matches[pacing] = (struct lateness){samples_summarise(&measurements[pacing].late_ms),
                                                     measurements[pacing].missed_count};
    if (!played) return false;

    printf("  %d worlds of %s at 60 Hz, %s each way\n", MATCH_COUNT,
           format_count(scaled_swarm_game(plan, MATCH_AGENTS).spec.agent_count, "agent").text,
           format_count(service->matches[0].late_ms.count, "frame").text);
    printf("    %-38s%8s%8s%8s%8s\n", "ms from tick to results", "median", "p99", "most", "missed");
    for (enum pacing pacing = 0; pacing < PACING_COUNT; pacing++)
        print_matches_row(pacing, &service->matches[pacing], &measurements[pacing]);
    return true;
}

/* ---- A small world at 60 Hz, next to a large one that runs frames back to back */

enum { SMALL_AGENTS = 1000 };

static const struct large_world {
    const char *label;
    uint32_t agent_count;
    bool is_piled, has_queries, has_max_iterations;
} large_worlds[] = {
    {"", 500000, false, false, false},
    {" on one spot", 200000, true, false, false},
    {" there, each with a query", 200000, true, true, false},
    {", 64 substeps of 64 sweeps", 20000, false, false, true},
};

struct neighbours_measurements {
    struct samples small_ms, large_ms;
};

static void add_frames(struct samples *samples, const struct game_log *log) {
    for (uint32_t i = 0, count = log->frame_count; i < count; i++)
        samples_add(samples, log->frames[i].frame_ms);
}

static bool observe_neighbours(struct game_group *group, struct private_daemon *daemon, void *context,
                               struct error *error) {
    (void)daemon;
    struct neighbours_measurements *measured = context;
    if (!game_group_await_end(group, error)) return false;
    add_frames(&measured->small_ms, group->logs[0]);
    add_frames(&measured->large_ms, group->logs[1]);
    return true;
}

static struct game large_game(const struct plan *plan, const struct large_world *large) {
    struct game game = scaled_swarm_game(plan, large->agent_count);
    game.is_endless = true;
    game.starts_cold = large != large_worlds;
    game.is_piled = large->is_piled;
    game.spec.has_queries = large->has_queries;
    if (!large->has_max_iterations) return game;
    game.spec.solver = JOSTLE_SOLVER_AVBD;
    game.spec.substeps = MAX_SUBSTEPS;
    game.spec.sweeps = MAX_SWEEPS;
    return game;
}

static bool measure_beside(const struct plan *plan, const struct large_world *large, uint32_t round_count,
                           struct neighbour_times *found, struct error *error) {
    struct game_group group = {.count = 2,
                               .games = {scaled_swarm_game(plan, SMALL_AGENTS), large_game(plan, large)}};
    group.games[0].is_paced = true;
    struct neighbours_measurements measured = {0};
    bool played = true;
    for (uint32_t round = 0; played && round < round_count; round++)
        played = run_with_daemon(&group, observe_neighbours, &measured, error);
    *found = (struct neighbour_times){samples_summarise(&measured.small_ms),
                                      samples_summarise(&measured.large_ms)};
    if (!played) return false;

    char name[96];
    (void)snprintf(name, sizeof name, "%s%s", format_number(group.games[1].spec.agent_count).text,
                   large->label);
    printf("    %-38s%8.2f%8.2f%8.2f", name, found->small_ms.median, found->small_ms.p99,
           found->small_ms.max);
    if (found->large_ms.count > 0)
        printf("%18.1f\n", found->large_ms.median);
    else
        printf("%18s\n", "none ended");
    return true;
}

static bool study_neighbours(const struct plan *plan, struct service_study *service, struct error *error) {
    printf("  A world of %s at 60 Hz\n",
           format_count(scaled_swarm_game(plan, SMALL_AGENTS).spec.agent_count, "agent").text);
    printf("    %-38s%8s%8s%8s%18s\n", "ms a frame, beside a world of", "median", "p99", "most",
           "that one's median");
    if (!measure_beside(plan, large_worlds, plan->round_count, &service->neighbours, error)) return false;
    struct neighbour_times unjudged;
    for (size_t i = 1; i < sizeof large_worlds / sizeof *large_worlds; i++)
        if (!measure_beside(plan, &large_worlds[i], 1, &unjudged, error)) return false;
    return true;
}

/* ---- Round trips of empty frames, in turns with a bare socket ping-pong between two processes. The cores
 * that the two ends run on matter more than the work that they do, so both are timed in each placement. */

enum { TRIPS_PER_TURN = 500, TURNS_PER_ROUND = 20 };

struct endpoints {
    jostle_world *world;
    int socket;
    pid_t daemon, echo;
    cpu_set_t allowed;
};

static bool frame_trip(const struct endpoints *ends, struct error *error) {
    jostle_frame *frame;
    uint64_t sequence;
    return (jostle_begin_frame(ends->world, &frame) == JOSTLE_OK &&
            jostle_submit(ends->world, &sequence) == JOSTLE_OK &&
            jostle_wait(ends->world, sequence, -1, NULL) == JOSTLE_OK) ||
           error_from_library(error);
}

static bool bare_trip(const struct endpoints *ends, struct error *error) {
    uint32_t word = 0;
    return (send(ends->socket, &word, sizeof word, MSG_NOSIGNAL) > 0 &&
            recv(ends->socket, &word, sizeof word, 0) > 0) ||
           error_set(error, "the ping-pong broke off");
}

static bool time_trips(const struct endpoints *ends, bool (*trip)(const struct endpoints *, struct error *),
                       struct samples *us, struct error *error) {
    const uint64_t start_ns = monotonic_ns();
    for (int i = 0; i < TRIPS_PER_TURN; i++)
        if (!trip(ends, error)) return false;
    samples_add(us, (double)(monotonic_ns() - start_ns) / NS_PER_US / TRIPS_PER_TURN);
    return !interrupt_pending();
}

/* Pinning the daemon's pid moves only its first thread, the event loop. Returns false if the machine cannot
 * provide the placement, as when it has one core. */
static bool pin_endpoints(const struct endpoints *ends, enum placement placement) {
    const bool is_free = placement == PLACEMENT_FREE;
    const cpu_set_t near = is_free ? ends->allowed : nth_core(&ends->allowed, 0);
    const cpu_set_t far =
        is_free ? ends->allowed : nth_core(&ends->allowed, placement == PLACEMENT_TWO_CORES);
    return sched_setaffinity(ends->daemon, sizeof far, &far) == 0 &&
           sched_setaffinity(ends->echo, sizeof far, &far) == 0 &&
           sched_setaffinity(0, sizeof near, &near) == 0;
}

static bool time_placements(const struct plan *plan, const struct endpoints *ends,
                            struct service_study *service, struct error *error) {
    const uint32_t turn_count = plan->round_count * scale_to_frames(plan, TURNS_PER_ROUND);
    bool timed = true;
    for (enum placement placement = 0; timed && placement < PLACEMENT_COUNT; placement++) {
        if (!pin_endpoints(ends, placement)) continue;
        struct samples frame_us = {0}, bare_us = {0};
        for (uint32_t turn = 0; timed && turn < turn_count; turn++)
            timed = time_trips(ends, frame_trip, &frame_us, error) &&
                    time_trips(ends, bare_trip, &bare_us, error);
        service->round_trips[placement] =
            (struct round_trip){samples_summarise(&frame_us), samples_summarise(&bare_us)};
    }
    (void)pin_endpoints(ends, PLACEMENT_FREE);
    return timed;
}

static bool time_beside_echo(const struct plan *plan, struct endpoints *ends, struct service_study *service,
                             struct error *error) {
    int pair[2];
    if (sched_getaffinity(0, sizeof ends->allowed, &ends->allowed) < 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return error_set(error, "cannot set up the ping-pong: %s", strerror(errno));
    ends->socket = pair[0];
    ends->echo = program_fork();
    if (ends->echo == 0) {
        for (uint32_t word; recv(pair[1], &word, sizeof word, 0) > 0;)
            (void)send(pair[1], &word, sizeof word, 0);
        _exit(0);
    }
    close(pair[1]);
    const bool timed = ends->echo > 0 ? time_placements(plan, ends, service, error)
                                      : error_set(error, "cannot start the ping-pong: %s", strerror(errno));
    if (ends->echo > 0 && kill(ends->echo, SIGKILL) == 0) program_wait(ends->echo);
    close(pair[0]);
    return timed;
}

static void print_round_trips(const struct service_study *service, const char *event_loop) {
    static const char *const names[PLACEMENT_COUNT] = {"placed by the kernel", "both ends on one core",
                                                       "on two cores"};
    printf("  A round trip, back to back, through %s\n", event_loop);
    printf("    %-38s%8s%8s%8s\n", "median microseconds", "frame", "bare", "ratio");
    for (int i = 0; i < PLACEMENT_COUNT; i++) {
        const struct round_trip *trip = &service->round_trips[i];
        if (trip->bare_us.count == 0) continue;
        printf("    %-38s%8.2f%8.2f%8.2f\n", names[i], trip->frame_us.median, trip->bare_us.median,
               trip->frame_us.median / trip->bare_us.median);
    }
}

static bool study_round_trips(const struct plan *plan, struct service_study *service, struct error *error) {
    struct private_daemon daemon = {0};
    if (!start_built_daemon(&daemon, error)) return false;
    const jostle_options options = {.size = sizeof options, .socket = daemon.socket.text};
    struct endpoints ends = {.daemon = daemon.pid};
    const bool timed = jostle_open(&options, &ends.world) == JOSTLE_OK
                           ? time_beside_echo(plan, &ends, service, error)
                           : error_from_library(error);
    jostle_close(ends.world);
    if (!private_daemon_stop(&daemon, error) || !timed) return false;
    print_round_trips(service, daemon.summary.event_loop);
    return true;
}

/* ---- Recovery of the matches and a shared world after the daemon is killed and restarted */

enum {
    JUDGED_MATCHES = 12,
    RESTARTS_PER_ROUND = 4,
    SHARED_AGENTS = 12000,
    LOGGED_FRAMES = 60 * SCENE_FRAMES_PER_S
};

/* The outage is long enough for every game to submit a frame and find the daemon gone. */
#define OUTAGE_NS (3 * TICK_NS)
#define RECOVERY_NS (200 * NS_PER_MS)

struct restarts_measurements {
    uint32_t restart_count; /* in each round */
    struct samples private_ms, shared_ms;
};

static bool record_recovery(const struct game_log *log, uint64_t start_ns, struct samples *ms,
                            struct error *error) {
    for (uint32_t i = 0, count = log->frame_count; i < count; i++) {
        if (log->frames[i].done_ns <= start_ns) continue;
        samples_add(ms, (double)(log->frames[i].done_ns - start_ns) / NS_PER_MS);
        return true;
    }
    return error_set(error, "the restarts took more than a minute");
}

static bool restart(struct game_group *group, struct private_daemon *daemon,
                    struct restarts_measurements *measured, struct error *error) {
    struct program_path program;
    if (!find_built_daemon(&program, error) || !game_group_await_frame(group, 0, error)) return false;
    private_daemon_kill(daemon);
    sleep_until(monotonic_ns() + OUTAGE_NS);
    const uint64_t start_ns = monotonic_ns();
    if (!private_daemon_revive(daemon, program.text, error) ||
        !game_group_await_frame(group, start_ns, error))
        return false;
    for (uint32_t i = 0; i < group->count; i++) {
        struct samples *ms = group->games[i].spec.member_count ? &measured->shared_ms : &measured->private_ms;
        if (!record_recovery(group->logs[i], start_ns, ms, error)) return false;
    }
    return true;
}

static bool observe_restarts(struct game_group *group, struct private_daemon *daemon, void *context,
                             struct error *error) {
    struct restarts_measurements *measured = context;
    for (uint32_t i = 0; i < measured->restart_count; i++) {
        if (i > 0) sleep_until(monotonic_ns() + RECOVERY_NS);
        if (!restart(group, daemon, measured, error)) return false;
    }
    return true;
}

static void print_restarts_row(uint32_t match_count, const char *name, const struct summary *ms) {
    printf("    %-20s%u %-15s%8.2f%8.2f%8.2f\n", name, match_count, "private worlds", ms->median, ms->p99,
           ms->max);
}

static bool measure_restarts(const struct plan *plan, uint32_t match_count, struct recovery_times *found,
                             struct error *error) {
    struct game_group group = {0};
    add_matches(plan, &group, match_count, false);
    add_members(&group, scaled_swarm_game(plan, SHARED_AGENTS));
    for (struct game *game = group.games; game < group.games + group.count; game++) {
        game->is_paced = game->is_endless = true;
        game->spec.frame_count = LOGGED_FRAMES;
    }
    struct restarts_measurements measured = {.restart_count = scale_to_frames(plan, RESTARTS_PER_ROUND)};
    bool played = true;
    for (uint32_t round = 0; played && round < plan->round_count; round++)
        played = run_with_daemon(&group, observe_restarts, &measured, error);
    *found = (struct recovery_times){samples_summarise(&measured.private_ms),
                                     samples_summarise(&measured.shared_ms)};
    if (!played) return false;
    print_restarts_row(match_count, "each of", &found->private_ms);
    print_restarts_row(match_count, "the shared, beside", &found->shared_ms);
    return true;
}

static bool study_restarts(const struct plan *plan, struct service_study *service, struct error *error) {
    printf("  %s under such worlds, and one of %d members\n",
           format_count(plan->round_count * scale_to_frames(plan, RESTARTS_PER_ROUND), "restart").text,
           SHARING_MEMBERS);
    printf("    %-38s%8s%8s%8s\n", "ms from the start to results", "median", "p99", "most");
    struct recovery_times unjudged;
    return measure_restarts(plan, JUDGED_MATCHES, &service->recovery, error) &&
           measure_restarts(plan, MATCH_COUNT, &unjudged, error);
}

/* ---- The CPU time of a daemon whose games have stopped sending frames */

enum { SETTLING_MS = 100, IDLE_MS = 3000 };

static bool observe_idle(struct game_group *group, struct private_daemon *daemon, void *context,
                         struct error *error) {
    struct service_study *service = context;
    if (!game_group_await_end(group, error)) return false;
    sleep_until(monotonic_ns() + SETTLING_MS * NS_PER_MS);
    const uint64_t before_ns = private_daemon_cpu_ns(daemon);
    if (before_ns == 0) return error_set(error, "cannot read the daemon's processor time");
    sleep_until(monotonic_ns() + service->idle_span_ns);
    service->idle_cpu_ns = private_daemon_cpu_ns(daemon) - before_ns;
    return game_group_await_end(group, error);
}

static bool study_idling(const struct plan *plan, struct service_study *service, struct error *error) {
    struct game_group group = {0};
    add_matches(plan, &group, MATCH_COUNT, false);
    add_members(&group, scaled_swarm_game(plan, MATCH_AGENTS));
    for (uint32_t i = 0; i < group.count; i++) group.games[i].spec.frame_count = 2;
    /* The last member submits one more frame, which stays pending because the other members have stopped. */
    group.games[group.count - 1].is_endless = true;

    service->idle_span_ns = scale_to_frames(plan, IDLE_MS) * NS_PER_MS;
    if (!run_with_daemon(&group, observe_idle, service, error)) return false;
    printf("  Idle for %.1f s with those worlds open: %.1f microseconds of processor time\n",
           (double)service->idle_span_ns / NS_PER_S, (double)service->idle_cpu_ns / NS_PER_US);
    return true;
}

/* ---- One crowd, submitted by one process or split among the members of a shared world */

struct sharing_cost {
    double solve_ms, loop_ms; /* medians, of the best round */
    uint64_t hash, resident_bytes;
};

static bool observe_sharing(struct game_group *group, struct private_daemon *daemon, void *context,
                            struct error *error) {
    if (!game_group_await_end(group, error)) return false;
    const struct game_log *log = group->logs[0];
    struct duration_window solves = {0}, loops = {0};
    for (const struct frame_record *record = log->frames; record < log->frames + log->frame_count; record++) {
        duration_window_add(&solves, (uint64_t)(record->solve_ms * NS_PER_MS));
        duration_window_add(&loops, record->done_ns - record->due_ns);
    }
    const struct sharing_cost cost = {duration_window_percentile_ms(&solves, 50),
                                      duration_window_percentile_ms(&loops, 50), log->hash,
                                      private_daemon_resident_bytes(daemon)};
    struct sharing_cost *best = context;
    if (best->solve_ms == 0.0 || cost.solve_ms < best->solve_ms) *best = cost;
    return true;
}

static void print_sharing_row(const char *name, const struct sharing_cost *cost) {
    printf("    %-38s%8.2f%8.2f%8.0f\n", name, cost->solve_ms, cost->loop_ms,
           (double)cost->resident_bytes / (1 << 20));
}

static bool study_sharing(const struct plan *plan, struct service_study *service, struct error *error) {
    (void)service;
    struct game_group shared = {0}, alone = {.count = 1, .games = {scaled_swarm_game(plan, LARGE_CROWD)}};
    add_members(&shared, alone.games[0]);
    alone.games[0].spec.agent_count = SHARING_MEMBERS * shared.games[0].spec.agent_count;
    struct sharing_cost of_alone = {0}, of_shared = {0};
    for (uint32_t round = 0; round < plan->round_count; round++)
        if (!run_with_daemon(&alone, observe_sharing, &of_alone, error) ||
            !run_with_daemon(&shared, observe_sharing, &of_shared, error))
            return false;
    if (of_alone.hash != of_shared.hash)
        return error_set(error, "the shared world ended in another hash than one process");

    printf("  %s back to back, ending in one hash\n",
           format_count(alone.games[0].spec.agent_count, "agent").text);
    printf("    %-38s%8s%8s%8s\n", "median ms a frame", "daemon", "in all", "MiB");
    print_sharing_row("from one process", &of_alone);
    print_sharing_row("from the members of a shared world", &of_shared);
    return true;
}

/* ---- The whole study and its targets */

typedef bool service_part(const struct plan *plan, struct service_study *service, struct error *error);

bool service_study_run(const struct plan *plan, struct service_study *service, struct error *error) {
    static service_part *const parts[] = {study_matches,  study_neighbours, study_round_trips,
                                          study_restarts, study_idling,     study_sharing};
    struct daemon_summary daemon;
    if (!describe_built_daemon(&daemon, error)) return false;
    *service = (struct service_study){.ran = true,
                                      .is_standard = plan_largest_size(plan) >= LARGE_CROWD &&
                                                     plan->frame_count >= SCENE_FRAMES &&
                                                     plan->substeps == 0 && plan->solver == 0,
                                      .worker_count = daemon.worker_count};
    puts("\nService");
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        (void)fflush(stdout);
        if (!parts[i](plan, service, error)) return false;
    }
    return true;
}

/* With fewer frames, a single stall of the machine, in which every match misses a frame, would decide the
 * verdict. */
enum { MIN_MATCH_FRAMES = 30000 };

static struct judgement judge_matches(const struct service_study *service) {
    const struct lateness *games = &service->matches[PACING_SPREAD],
                          *timer = &service->matches[PACING_NO_WORLDS];
    const size_t count = games->late_ms.count;
    if (service->worker_count != 2) return not_judged_without_two_cores(service->worker_count);
    if (count < MIN_MATCH_FRAMES)
        return make_judgement(VERDICT_NOT_JUDGED, "it needs %s frames; run more rounds",
                              format_number(MIN_MATCH_FRAMES).text);
    return make_judgement(verdict_of((size_t)games->missed_count * 1000 < count),
                          "%.3f%%, %u of %s; the machine's timer alone missed %u, and was up to %.2f ms late",
                          100.0 * games->missed_count / (double)count, games->missed_count,
                          format_number(count).text, timer->missed_count, timer->late_ms.max);
}

static struct judgement judge_neighbours(const struct service_study *service) {
    const double small_ms = service->neighbours.small_ms.p99, large_ms = service->neighbours.large_ms.median;
    return make_judgement(verdict_of(20.0 * small_ms < large_ms), "%.2f ms against %.1f ms, which is 1/%.1f",
                          small_ms, large_ms, large_ms / small_ms);
}

static double ratio_of(const struct round_trip *trip) { return trip->frame_us.median / trip->bare_us.median; }

/* Judges the pinned placement, because the kernel may place the frame's processes and the ping-pong's
 * differently. */
static struct judgement judge_round_trip(const struct service_study *service) {
    const struct round_trip *trip = &service->round_trips[PLACEMENT_TWO_CORES];
    if (trip->bare_us.count == 0) return make_judgement(VERDICT_NOT_JUDGED, "it needs 2 cores");
    return make_judgement(verdict_of(ratio_of(trip) <= 1.3),
                          "%.2f times, %.2f against %.2f microseconds; on one core %.2f times",
                          ratio_of(trip), trip->frame_us.median, trip->bare_us.median,
                          ratio_of(&service->round_trips[PLACEMENT_ONE_CORE]));
}

static struct judgement judge_restarts(const struct service_study *service) {
    const double private_ms = service->recovery.private_ms.max, shared_ms = service->recovery.shared_ms.max;
    return make_judgement(verdict_of(private_ms <= 100.0 && shared_ms <= 100.0),
                          "the slowest private world in %.1f ms, and the shared one in %.1f ms", private_ms,
                          shared_ms);
}

static struct judgement judge_idling(const struct service_study *service) {
    return make_judgement(verdict_of(service->idle_cpu_ns == 0), "%s ns in %.1f s",
                          format_number(service->idle_cpu_ns).text, (double)service->idle_span_ns / NS_PER_S);
}

const struct service_target service_targets[SERVICE_TARGET_COUNT] = {
    [TARGET_MATCHES] = {"30 worlds of 3,000 at 60 Hz on two cores: under 0.1% of frames missed",
                        judge_matches},
    [TARGET_NEIGHBOURS] =
        {"a world of 1,000 beside one of 500,000: p99 under a twentieth of the large one's frame",
         judge_neighbours},
    [TARGET_ROUND_TRIP] =
        {"an empty frame, back to back between two cores: at most 1.3 times a bare Unix-socket ping-pong",
         judge_round_trip},
    [TARGET_RESTARTS] =
        {"after a crash under 12 private worlds and a shared one: every game resumes within 100 "
         "ms of the new daemon's start",
         judge_restarts},
    [TARGET_IDLING] = {"an idle daemon with open worlds: no processor time", judge_idling},
};

struct judgement service_target_judge(const struct service_target *target,
                                      const struct service_study *service) {
    if (!service->ran) return not_judged_without_study("service");
    if (!service->is_standard) return not_judged_with_other_settings();
    return target->judge(service);
}
