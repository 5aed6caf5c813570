#include "tests/bench/peer_run.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "client/ctl/interrupt.h"

const struct peer_entry peer_entries[PEER_COUNT] = {
    [PEER_BOX2D3] = {"box2d3", "Box2D v3", "set BOX2D3_PREFIX to an installed copy", false},
    [PEER_BOX3D] = {"box3d", "Box3D", "set BOX3D_PREFIX to an installed copy", false},
    [PEER_BOX2D2] = {"box2d2", "Box2D 2.4", "install libbox2d-dev and g++", true},
    [PEER_BULLET] = {"bullet", "Bullet", "install libbullet-dev and g++", true},
};

bool peer_find(enum peer_kind kind, struct program_path *path) {
    char relative[32];
    (void)snprintf(relative, sizeof relative, "peers/%s", peer_entries[kind].name);
    return program_find_beside(relative, path);
}

static bool start(enum peer_kind kind, const struct trial *trial, uint32_t thread_count, int out_fd,
                  pid_t *pid, struct problem *problem) {
    struct program_path path;
    if (!peer_find(kind, &path)) return refuse(problem, "%s's driver is gone", peer_entries[kind].title);

    char agents[12], frames[12], threads[12];
    (void)snprintf(agents, sizeof agents, "%u", trial->agent_count);
    (void)snprintf(frames, sizeof frames, "%u", trial->frame_count);
    (void)snprintf(threads, sizeof threads, "%u", thread_count);
    const char *const argv[] = {path.text, scene_names[trial->scene], agents, frames, threads, NULL};
    return program_start(argv, out_fd, STDERR_FILENO, pid, problem);
}

/* A message is smaller than PIPE_BUF, so it arrives whole. */
static bool follow(int fd, uint32_t frame_count, struct progress *progress, struct peer_message *message) {
    message->frames_done = 0;
    while (message->frames_done < frame_count && !interrupt_pending() &&
           read(fd, message, sizeof *message) == (ssize_t)sizeof *message)
        progress_show(progress, message->frames_done);
    progress_end(progress);
    return message->frames_done == frame_count;
}

bool peer_run(enum peer_kind kind, const struct trial *trial, uint32_t thread_count,
              struct progress *progress, struct peer_message *message, struct problem *problem) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0) return refuse(problem, "cannot make a pipe: %s", strerror(errno));
    pid_t pid = 0;
    const bool started = start(kind, trial, thread_count, ends[1], &pid, problem);
    close(ends[1]);
    const bool finished = started && follow(ends[0], trial->frame_count, progress, message);
    close(ends[0]);
    if (!started) return false;

    if (interrupt_pending()) kill(pid, SIGKILL);
    const int status = program_wait(pid);
    return (finished && status == 0) || program_refuse_ending(peer_entries[kind].title, status, problem);
}
