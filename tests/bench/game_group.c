/* Forks the games of a group, runs their frame loops, and polls their logs. */
#include "tests/bench/game_group.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/ctl/cli/process.h"

/* Polling is infrequent, so that it does not disturb the games. */
#define POLL_NS (20 * NS_PER_MS)

/* One frame for each slot of the ring, because a slot's pages are faulted in on first use. */
enum { WARM_UP_FRAMES = 2 };

static void sleep_briefly(void) { sleep_until(monotonic_ns() + POLL_NS); }

/* ---- In a game's process */

static bool play_one(const struct game *game, struct scene_runner *play, struct error *error) {
    for (uint32_t i = 0; game->is_piled && i < game->spec.agent_count; i++) {
        memset(play->agents[i].position, 0, sizeof play->agents[i].position);
        play->agents[i].team = 1;
    }
    return game->spec.agent_count == 0 || runner_step(play, error);
}

static void log_frame(struct game_log *log, const struct scene_runner *play, uint64_t due_ns) {
    struct frame_record record = {.due_ns = due_ns, .done_ns = monotonic_ns()};
    if (play->output) {
        record.frame_ms = duration_window_latest_ms(&play->frames);
        record.solve_ms = (double)play->output->solve_ns / NS_PER_MS;
        log->hash = play->output->hash;
    }
    log->frames[log->frame_count] = record;
    log->frame_count++;
}

/* Returns only after a failure. A game that is late plays frames back to back until it has caught up. */
static void run_game(const struct game *game, const char *socket, const _Atomic uint64_t *start_ns,
                     struct game_log *log) {
    struct scene_runner play = {0};
    if (game->spec.agent_count > 0 && !runner_open(&play, socket, &game->spec, &log->error)) return;
    for (int frame = 0; !game->starts_cold && frame < WARM_UP_FRAMES; frame++)
        if (!play_one(game, &play, &log->error)) return;
    log->is_ready = true;
    while (*start_ns == 0) sleep_briefly();
    for (uint64_t frame = 0; game->is_endless || frame < game->spec.frame_count; frame++) {
        const uint64_t due_ns =
            game->is_paced || frame == 0 ? *start_ns + game->offset_ns + frame * TICK_NS : monotonic_ns();
        if (due_ns > monotonic_ns()) sleep_until(due_ns);
        if (!play_one(game, &play, &log->error)) return;
        if (frame < game->spec.frame_count) log_frame(log, &play, due_ns);
    }
    for (;;) pause();
}

/* ---- In the benchmark's process */

static void *map_shared(size_t size_bytes) {
    void *memory = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) return NULL;
    return memory;
}

static size_t log_bytes(const struct game *game) {
    return sizeof(struct game_log) + game->spec.frame_count * sizeof(struct frame_record);
}

static bool launch(struct game_group *group, uint32_t index, const char *socket) {
    group->logs[index] = map_shared(log_bytes(&group->games[index]));
    const pid_t pid = group->logs[index] ? program_fork() : -1;
    if (pid < 0) return false;
    group->pids[index] = pid;
    if (pid > 0) return true;
    run_game(&group->games[index], socket, group->start_ns, group->logs[index]);
    _exit(1);
}

static bool check_alive(struct game_group *group, uint32_t index, struct error *error) {
    int status = 0;
    if (waitpid(group->pids[index], &status, WNOHANG) == 0) return true;
    group->pids[index] = 0;
    if (WIFSIGNALED(status)) return program_exit_error("a game", status, error);
    return error_set(error, "a game failed: %s", group->logs[index]->error.text);
}

typedef bool condition(const struct game *game, const struct game_log *log, uint64_t moment_ns);

static bool await_all(struct game_group *group, condition *holds, uint64_t moment_ns, struct error *error) {
    for (bool all_hold = false; !all_hold;) {
        sleep_briefly();
        if (interrupt_pending()) return error_set(error, "interrupted");
        all_hold = true;
        for (uint32_t i = 0; i < group->count; i++) {
            if (!check_alive(group, i, error)) return false;
            all_hold = all_hold && holds(&group->games[i], group->logs[i], moment_ns);
        }
    }
    return true;
}

static bool is_ready(const struct game *game, const struct game_log *log, uint64_t moment_ns) {
    (void)game, (void)moment_ns;
    return log->is_ready;
}

static bool has_ended(const struct game *game, const struct game_log *log, uint64_t moment_ns) {
    (void)moment_ns;
    return game->is_endless || log->frame_count == game->spec.frame_count;
}

static bool has_played_since(const struct game *game, const struct game_log *log, uint64_t moment_ns) {
    const uint32_t count = log->frame_count;
    return count == game->spec.frame_count || (count > 0 && log->frames[count - 1].done_ns > moment_ns);
}

bool game_group_start(struct game_group *group, const char *socket, struct error *error) {
    group->start_ns = map_shared(sizeof *group->start_ns);
    for (uint32_t i = 0; i < group->count; i++)
        if (!group->start_ns || !launch(group, i, socket))
            return error_set(error, "cannot start a game: %s", strerror(errno));
    if (!await_all(group, is_ready, 0, error)) return false;
    *group->start_ns = monotonic_ns() + 2 * POLL_NS;
    return true;
}

bool game_group_await_end(struct game_group *group, struct error *error) {
    return await_all(group, has_ended, 0, error);
}

bool game_group_await_frame(struct game_group *group, uint64_t after_ns, struct error *error) {
    return await_all(group, has_played_since, after_ns, error);
}

void game_group_end(struct game_group *group) {
    for (uint32_t i = 0; i < group->count; i++)
        if (group->pids[i] > 0) kill(group->pids[i], SIGKILL);
    for (uint32_t i = 0; i < group->count; i++) {
        if (group->pids[i] > 0) program_wait(group->pids[i]);
        if (group->logs[i]) munmap(group->logs[i], log_bytes(&group->games[i]));
    }
    if (group->start_ns) munmap((void *)group->start_ns, sizeof *group->start_ns);
}

static uint32_t scale_down(uint32_t count, uint32_t given, uint32_t standard) {
    const uint64_t scaled = given < standard ? (uint64_t)count * given / standard : count;
    return scaled > 0 ? (uint32_t)scaled : 1;
}

uint32_t scale_to_frames(const struct plan *plan, uint32_t count) {
    return scale_down(count, plan->frame_count, SCENE_FRAMES);
}

struct game scaled_swarm_game(const struct plan *plan, uint32_t agent_count) {
    return (struct game){
        .spec = plan_trial(plan, SCENE_SWARM, scale_down(agent_count, plan_largest_size(plan), LARGE_CROWD))};
}
