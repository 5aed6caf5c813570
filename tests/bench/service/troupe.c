#include "tests/bench/service/troupe.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/ctl/cli/interrupt.h"
#include "client/ctl/cli/program.h"

/* Seldom, so that the watching does not disturb the games. */
#define POLL_NS (20 * NS_PER_MS)

/* One for each slot of the ring, whose pages are faulted in at first use. */
enum { WARMING_FRAMES = 2 };

static void nap(void) { timing_sleep_until(monotonic_ns() + POLL_NS); }

/* ---- In a game's process */

static bool play_one(const struct game *game, struct play *play, struct error *error) {
    for (uint32_t i = 0; game->is_piled && i < game->trial.agent_count; i++) {
        memset(play->agents[i].position, 0, sizeof play->agents[i].position);
        play->agents[i].team = 1;
    }
    return game->trial.agent_count == 0 || play_frame(play, error);
}

static void note_lap(struct diary *diary, const struct play *play, uint64_t due_ns) {
    struct lap lap = {.due_ns = due_ns, .done_ns = monotonic_ns()};
    if (play->output) {
        lap.frame_ms = laps_latest_ms(&play->frames);
        lap.solve_ms = (double)play->output->solve_ns / NS_PER_MS;
        diary->hash = play->output->hash;
    }
    diary->laps[diary->lap_count] = lap;
    diary->lap_count++;
}

/* Returns only after a failure. A game that is late catches up, and skips no tick. */
static void act(const struct game *game, const char *socket, const _Atomic uint64_t *start_ns,
                struct diary *diary) {
    struct play play = {0};
    if (game->trial.agent_count > 0 && !play_open(&play, socket, &game->trial, &diary->error)) return;
    for (int frame = 0; !game->starts_cold && frame < WARMING_FRAMES; frame++)
        if (!play_one(game, &play, &diary->error)) return;
    diary->is_ready = true;
    while (*start_ns == 0) nap();
    for (uint64_t frame = 0; game->is_endless || frame < game->trial.frame_count; frame++) {
        const uint64_t due_ns =
            game->is_paced || frame == 0 ? *start_ns + game->offset_ns + frame * TICK_NS : monotonic_ns();
        if (due_ns > monotonic_ns()) timing_sleep_until(due_ns);
        if (!play_one(game, &play, &diary->error)) return;
        if (frame < game->trial.frame_count) note_lap(diary, &play, due_ns);
    }
    for (;;) pause();
}

/* ---- In the benchmark's */

static void *share(size_t size_bytes) {
    void *memory = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) return NULL;
    return memory;
}

static size_t diary_bytes(const struct game *game) {
    return sizeof(struct diary) + game->trial.frame_count * sizeof(struct lap);
}

static bool launch(struct troupe *troupe, uint32_t index, const char *socket) {
    troupe->diaries[index] = share(diary_bytes(&troupe->games[index]));
    const pid_t pid = troupe->diaries[index] ? program_fork() : -1;
    if (pid < 0) return false;
    troupe->pids[index] = pid;
    if (pid > 0) return true;
    act(&troupe->games[index], socket, troupe->start_ns, troupe->diaries[index]);
    _exit(1);
}

static bool check_alive(struct troupe *troupe, uint32_t index, struct error *error) {
    int status = 0;
    if (waitpid(troupe->pids[index], &status, WNOHANG) == 0) return true;
    troupe->pids[index] = 0;
    if (WIFSIGNALED(status)) return program_refuse_ending("a game", status, error);
    return error_set(error, "a game failed: %s", troupe->diaries[index]->error.text);
}

typedef bool condition(const struct game *game, const struct diary *diary, uint64_t moment_ns);

static bool await_all(struct troupe *troupe, condition *holds, uint64_t moment_ns, struct error *error) {
    for (bool all_hold = false; !all_hold;) {
        nap();
        if (interrupt_pending()) return error_set(error, "interrupted");
        all_hold = true;
        for (uint32_t i = 0; i < troupe->count; i++) {
            if (!check_alive(troupe, i, error)) return false;
            all_hold = all_hold && holds(&troupe->games[i], troupe->diaries[i], moment_ns);
        }
    }
    return true;
}

static bool is_ready(const struct game *game, const struct diary *diary, uint64_t moment_ns) {
    (void)game, (void)moment_ns;
    return diary->is_ready;
}

static bool has_ended(const struct game *game, const struct diary *diary, uint64_t moment_ns) {
    (void)moment_ns;
    return game->is_endless || diary->lap_count == game->trial.frame_count;
}

static bool has_played_since(const struct game *game, const struct diary *diary, uint64_t moment_ns) {
    const uint32_t count = diary->lap_count;
    return count == game->trial.frame_count || (count > 0 && diary->laps[count - 1].done_ns > moment_ns);
}

bool troupe_start(struct troupe *troupe, const char *socket, struct error *error) {
    troupe->start_ns = share(sizeof *troupe->start_ns);
    for (uint32_t i = 0; i < troupe->count; i++)
        if (!troupe->start_ns || !launch(troupe, i, socket))
            return error_set(error, "cannot start a game: %s", strerror(errno));
    if (!await_all(troupe, is_ready, 0, error)) return false;
    *troupe->start_ns = monotonic_ns() + 2 * POLL_NS;
    return true;
}

bool troupe_await_end(struct troupe *troupe, struct error *error) {
    return await_all(troupe, has_ended, 0, error);
}

bool troupe_await_frame(struct troupe *troupe, uint64_t after_ns, struct error *error) {
    return await_all(troupe, has_played_since, after_ns, error);
}

void troupe_end(struct troupe *troupe) {
    for (uint32_t i = 0; i < troupe->count; i++)
        if (troupe->pids[i] > 0) kill(troupe->pids[i], SIGKILL);
    for (uint32_t i = 0; i < troupe->count; i++) {
        if (troupe->pids[i] > 0) program_wait(troupe->pids[i]);
        if (troupe->diaries[i]) munmap(troupe->diaries[i], diary_bytes(&troupe->games[i]));
    }
    if (troupe->start_ns) munmap((void *)troupe->start_ns, sizeof *troupe->start_ns);
}
