/* The main program of a peer's executable. It plays a scene in the engine whose driver it is linked with
 * (peer.h), and reports to the benchmark (protocol.h). */
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "client/ctl/bench/scene.h"
#include "shm/base/clock.h"
#include "shm/validate/ranges.h"
#include "tests/bench/peers/peer.h"
#include "tests/bench/peers/protocol.h"

struct run {
    enum scene_kind scene;
    enum crossing_kind crossing_kind;
    bool is_crossing; /* the scene is crossing_kind rather than `scene` */
    struct crossing crossing;
    uint32_t agent_count, frame_count, thread_count;
    jostle_agent *agents;
    jostle_handoff *handoffs;
    struct peer *peer;
    struct duration_window steps;
    double read_ms;
};

static bool read_scene(const char *text, struct run *run) {
    run->scene = SCENE_CAMP;
    if (peer_enable_sleep && strcmp(text, scene_names[SCENE_CAMP]) == 0) return true;
    for (run->scene = 0; (int)run->scene < SCENE_COUNT; run->scene++)
        if (strcmp(text, scene_names[run->scene]) == 0) return true;
    run->is_crossing = true;
    for (run->crossing_kind = 0; run->crossing_kind < CROSSING_KIND_COUNT; run->crossing_kind++)
        if (strcmp(text, crossing_names[run->crossing_kind]) == 0) return true;
    return false;
}

static bool read_count(const char *text, uint32_t max, uint32_t *count) {
    char *end;
    const unsigned long value = strtoul(text, &end, 10);
    if (*end != '\0' || value < 1 || value > max) return false;
    *count = (uint32_t)value;
    return true;
}

/* Steers as jostle does: moves the velocity toward the desired one by at most max_acceleration * dt. */
static void steer(struct run *run, uint32_t index) {
    const float *velocity = run->agents[index].velocity;
    const jostle_handoff *handoff = &run->handoffs[index];
    const float dx = handoff->desired_velocity[0] - velocity[0];
    const float dy = handoff->desired_velocity[1] - velocity[1];
    const float wanted = sqrtf(dx * dx + dy * dy), allowed = handoff->max_acceleration * SCENE_DT_S;
    const float share = wanted > allowed ? allowed / wanted : 1.0f;
    peer_set_velocity(run->peer, index, velocity[0] + share * dx, velocity[1] + share * dy);
}

static bool is_camp(const struct run *run) { return !run->is_crossing && run->scene == SCENE_CAMP; }

/* Giving a body a velocity wakes it, so in camp those that stand are left alone. */
static bool is_steered(const struct run *run, uint32_t index) {
    return !is_camp(run) || run->handoffs[index].desired_velocity[1] != 0.0f;
}

static void steer_scene(struct run *run) {
    scene_steer(run->scene, run->agents, run->handoffs, run->agent_count);
    for (uint32_t i = 0; i < run->agent_count; i++)
        if (is_steered(run, i)) steer(run, i);
}

/* An engine that avoids collisions takes the desired velocity itself, and chooses the actual one. */
static void steer_crossing(struct run *run) {
    crossing_steer(&run->crossing, run->agents, run->handoffs);
    for (uint32_t i = 0; i < run->agent_count; i++)
        peer_set_velocity(run->peer, i, run->handoffs[i].desired_velocity[0],
                          run->handoffs[i].desired_velocity[1]);
}

static bool runner_step(struct run *run) {
    (run->is_crossing ? steer_crossing : steer_scene)(run);

    const uint64_t start_ns = monotonic_ns();
    peer_step(run->peer, run->is_crossing ? CROSSING_DT_S : SCENE_DT_S);
    const uint64_t stepped_ns = monotonic_ns();
    duration_window_add(&run->steps, stepped_ns - start_ns);
    if (is_camp(run)) peer_read_moved(run->peer, run->agents);
    run->read_ms = (double)(monotonic_ns() - stepped_ns) / NS_PER_MS;

    for (uint32_t i = 0; i < run->agent_count; i++)
        if (is_steered(run, i)) peer_read(run->peer, i, &run->agents[i]);
    return !run->is_crossing || crossing_measure(&run->crossing, run->agents);
}

static bool report(const struct run *run, uint32_t frames_done) {
    struct peer_message message = {.frames_done = frames_done,
                                   .step_ms = duration_window_latest_ms(&run->steps),
                                   .read_ms = run->read_ms,
                                   .crossing = run->crossing.stats};
    peer_describe(run->peer, message.description, sizeof message.description);
    if (frames_done == run->frame_count &&
        !measure_run(&run->steps, run->agents, run->agent_count, &message.stats))
        return false;
    return fwrite(&message, sizeof message, 1, stdout) == 1 && fflush(stdout) == 0;
}

static bool await_turn(void) {
    char go;
    const ssize_t received = recv(STDOUT_FILENO, &go, 1, 0);
    return received == 1 || (received < 0 && errno == ENOTSOCK);
}

static bool play(struct run *run) {
    if (!run->is_crossing)
        scene_place(run->scene, run->agents, run->agent_count);
    else if (!crossing_begin(&run->crossing, run->crossing_kind, run->agents, run->agent_count))
        return false;
    run->peer = peer_create(run->agents, run->agent_count, run->thread_count);
    if (!run->peer) return false;
    if (is_camp(run)) peer_enable_sleep(run->peer);

    bool reported = true;
    for (uint32_t frame = 1; reported && frame <= run->frame_count && await_turn(); frame++)
        reported = runner_step(run) && report(run, frame);
    peer_destroy(run->peer);
    return reported;
}

int main(int argc, char **argv) {
    struct run run = {0};
    if (argc != 5 || !read_scene(argv[1], &run) || !read_count(argv[2], MAX_AGENTS, &run.agent_count) ||
        !read_count(argv[3], INT32_MAX, &run.frame_count) ||
        !read_count(argv[4], MAX_AGENTS, &run.thread_count)) {
        (void)fprintf(stderr, "usage: %s SCENE AGENTS FRAMES THREADS (make bench runs this)\n", argv[0]);
        return 2;
    }
    run.agents = calloc(run.agent_count, sizeof *run.agents);
    run.handoffs = calloc(run.agent_count, sizeof *run.handoffs);
    const bool played = run.agents && run.handoffs && play(&run);
    if (!played) perror(argv[0]);
    crossing_end(&run.crossing);
    free(run.handoffs);
    free(run.agents);
    return played ? 0 : 1;
}
