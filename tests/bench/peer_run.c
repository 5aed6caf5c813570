#include "tests/bench/peer_run.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static bool start_driver(enum peer_kind kind, const struct run_spec *spec, uint32_t thread_count, int out_fd,
                         pid_t *pid, struct error *error) {
    struct program_path path;
    if (!peer_find(&peer_entries[kind], &path))
        return error_set(error, "%s's driver is gone", peer_entries[kind].title);

    char agents[12], frames[12], threads[12];
    (void)snprintf(agents, sizeof agents, "%u", spec->agent_count);
    (void)snprintf(frames, sizeof frames, "%u", spec->frame_count);
    (void)snprintf(threads, sizeof threads, "%u", thread_count);
    const char *const argv[] = {path.text, scene_names[spec->scene], agents, frames, threads, NULL};
    return program_start(argv, out_fd, STDERR_FILENO, pid, error);
}

bool peer_start(struct peer_run *run, enum peer_kind kind, const struct run_spec *spec, uint32_t thread_count,
                struct error *error) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_set(error, "cannot make a pair of sockets: %s", strerror(errno));
    pid_t pid = 0;
    const bool started = start_driver(kind, spec, thread_count, ends[1], &pid, error);
    close(ends[1]);
    if (started)
        *run = (struct peer_run){.kind = kind, .pid = pid, .fd = ends[0], .frame_count = spec->frame_count};
    else
        close(ends[0]);
    return started;
}

static bool play_one_frame(struct peer_run *run) {
    return !interrupt_pending() && send(run->fd, "", 1, MSG_NOSIGNAL) == 1 &&
           recv(run->fd, &run->latest, sizeof run->latest, 0) == (ssize_t)sizeof run->latest;
}

static int reap(struct peer_run *run) {
    close(run->fd);
    const int status = program_wait(run->pid);
    run->pid = 0;
    return status;
}

bool peer_play(struct peer_run *run, uint32_t until, struct progress *progress, struct error *error) {
    while (run->latest.frames_done < until && play_one_frame(run))
        if (progress) progress_show(progress, run->latest.frames_done);
    const bool played = run->latest.frames_done == until;
    if (played && until < run->frame_count) return true;

    if (interrupt_pending()) kill(run->pid, SIGKILL);
    const int status = reap(run);
    return (played && status == 0) || program_exit_error(peer_entries[run->kind].title, status, error);
}

void peer_kill(struct peer_run *run) {
    if (run->pid == 0) return;
    kill(run->pid, SIGKILL);
    (void)reap(run);
}
