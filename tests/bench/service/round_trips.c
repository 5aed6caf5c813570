/* Empty frames back to back, in turns with a bare ping-pong between two processes. Which cores the two ends
 * are on matters more than anything that they do, so both are timed in each placement. */
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "client/ctl/cli/interrupt.h"
#include "tests/bench/cores.h"
#include "tests/bench/service/service.h"

enum { TRIPS_PER_TURN = 500, TURNS_PER_ROUND = 20 };

struct ends {
    jostle_world *world;
    int socket;
    pid_t daemon, echo;
    cpu_set_t allowed;
};

static bool frame_trip(const struct ends *ends, struct error *error) {
    jostle_frame *frame;
    uint64_t sequence;
    return (jostle_begin_frame(ends->world, &frame) == JOSTLE_OK &&
            jostle_submit(ends->world, &sequence) == JOSTLE_OK &&
            jostle_wait(ends->world, sequence, -1, NULL) == JOSTLE_OK) ||
           error_set(error, "%s", jostle_last_error());
}

static bool bare_trip(const struct ends *ends, struct error *error) {
    uint32_t word = 0;
    return (send(ends->socket, &word, sizeof word, MSG_NOSIGNAL) > 0 &&
            recv(ends->socket, &word, sizeof word, 0) > 0) ||
           error_set(error, "the ping-pong broke off");
}

static bool time_turn(const struct ends *ends, bool (*trip)(const struct ends *, struct error *),
                      struct samples *us, struct error *error) {
    const uint64_t start_ns = monotonic_ns();
    for (int i = 0; i < TRIPS_PER_TURN; i++)
        if (!trip(ends, error)) return false;
    samples_add(us, (double)(monotonic_ns() - start_ns) / NS_PER_US / TRIPS_PER_TURN);
    return !interrupt_pending();
}

/* The daemon's first thread is its event loop. False where the machine cannot do it, as on one core. */
static bool place(const struct ends *ends, enum placement placement) {
    const bool is_free = placement == PLACEMENT_FREE;
    const cpu_set_t near = is_free ? ends->allowed : nth_core(&ends->allowed, 0);
    const cpu_set_t far =
        is_free ? ends->allowed : nth_core(&ends->allowed, placement == PLACEMENT_TWO_CORES);
    return sched_setaffinity(ends->daemon, sizeof far, &far) == 0 &&
           sched_setaffinity(ends->echo, sizeof far, &far) == 0 &&
           sched_setaffinity(0, sizeof near, &near) == 0;
}

static bool time_placements(const struct plan *plan, const struct ends *ends, struct service *service,
                            struct error *error) {
    const uint32_t turn_count = plan->round_count * service_shorten(plan, TURNS_PER_ROUND);
    bool timed = true;
    for (enum placement placement = 0; timed && placement < PLACEMENT_COUNT; placement++) {
        if (!place(ends, placement)) continue;
        struct samples frame_us = {0}, bare_us = {0};
        for (uint32_t turn = 0; timed && turn < turn_count; turn++)
            timed =
                time_turn(ends, frame_trip, &frame_us, error) && time_turn(ends, bare_trip, &bare_us, error);
        service->round_trips[placement] =
            (struct round_trip){samples_sum_up(&frame_us), samples_sum_up(&bare_us)};
    }
    (void)place(ends, PLACEMENT_FREE);
    return timed;
}

static bool time_beside_echo(const struct plan *plan, struct ends *ends, struct service *service,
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

static void print_round_trips(const struct service *service, const char *event_loop) {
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

bool study_round_trips(const struct plan *plan, struct service *service, struct error *error) {
    struct private_daemon daemon = {0};
    if (!contest_start_daemon(&daemon, error)) return false;
    const jostle_options options = {.size = sizeof options, .socket = daemon.socket.text};
    struct ends ends = {.daemon = daemon.pid};
    const bool timed = jostle_open(&options, &ends.world) == JOSTLE_OK
                           ? time_beside_echo(plan, &ends, service, error)
                           : error_set(error, "%s", jostle_last_error());
    jostle_close(ends.world);
    if (!private_daemon_stop(&daemon, error) || !timed) return false;
    print_round_trips(service, daemon.summary.event_loop);
    return true;
}
