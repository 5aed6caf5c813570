/* Starts a peer's driver, and exchanges bytes with it. */
#include "tests/bench/driver_process.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

bool driver_start(struct driver_process *driver, enum study_peer peer, const char *const *arguments,
                  struct error *error) {
    const char *title = study_peer_entries[peer].title;
    struct program_path path;
    if (!peer_find(&study_peer_entries[peer], &path)) return error_set(error, "%s's driver is gone", title);
    const char *argv[DRIVER_MAX_ARGUMENTS + 2] = {path.text};
    if (arguments) memcpy(argv + 1, arguments, DRIVER_MAX_ARGUMENTS * sizeof *arguments);

    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_set(error, "cannot make a pair of sockets: %s", strerror(errno));
    pid_t pid = 0;
    const bool started = program_start(argv, ends[1], STDERR_FILENO, &pid, error);
    close(ends[1]);
    if (started)
        *driver = (struct driver_process){.title = title, .pid = pid, .fd = ends[0]};
    else
        close(ends[0]);
    return started;
}

/* A driver exits when its socket closes. */
static int reap(struct driver_process *driver) {
    if (interrupt_pending()) kill(driver->pid, SIGKILL);
    close(driver->fd);
    const int status = program_wait(driver->pid);
    driver->pid = 0;
    return status;
}

bool driver_send(struct driver_process *driver, const void *bytes, size_t size, struct error *error) {
    for (size_t done = 0; done < size;) {
        const ssize_t sent = send(driver->fd, (const char *)bytes + done, size - done, MSG_NOSIGNAL);
        if (sent < 0) return program_exit_error(driver->title, reap(driver), error);
        done += (size_t)sent;
    }
    return true;
}

bool driver_receive(struct driver_process *driver, void *bytes, size_t size, struct error *error) {
    return recv(driver->fd, bytes, size, MSG_WAITALL) == (ssize_t)size ||
           program_exit_error(driver->title, reap(driver), error);
}

bool driver_play_frame(struct driver_process *driver, void *reply, size_t size, struct error *error) {
    return driver_send(driver, "", 1, error) && driver_receive(driver, reply, size, error);
}

void driver_stop(struct driver_process *driver) {
    if (driver->pid != 0) (void)reap(driver);
}
