#include "tests/bench/walk/driver.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "client/ctl/cli/interrupt.h"
#include "client/ctl/cli/program.h"

static bool send_all(const struct driver *driver, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        const ssize_t sent = send(driver->fd, (const char *)bytes + done, size - done, MSG_NOSIGNAL);
        if (sent < 0) return false;
        done += (size_t)sent;
    }
    return true;
}

static bool receive_all(const struct driver *driver, void *bytes, size_t size) {
    return recv(driver->fd, bytes, size, MSG_WAITALL) == (ssize_t)size;
}

static int reap(struct driver *driver) {
    if (interrupt_pending()) kill(driver->pid, SIGKILL);
    close(driver->fd);
    const int status = program_wait(driver->pid);
    driver->pid = 0;
    return status;
}

bool driver_start(struct driver *driver, const struct course *course, const float *corners,
                  struct error *error) {
    struct program_path path;
    if (!program_find_beside(DRIVER_PATH, &path)) return error_set(error, "Jolt's driver is gone");
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_set(error, "cannot make a pair of sockets: %s", strerror(errno));
    pid_t pid = 0;
    const bool started =
        program_start((const char *const[]){path.text, NULL}, ends[1], STDERR_FILENO, &pid, error);
    close(ends[1]);
    if (!started) {
        close(ends[0]);
        return false;
    }
    *driver = (struct driver){.pid = pid, .fd = ends[0]};
    return (send_all(driver, course, sizeof *course) &&
            send_all(driver, corners, course->triangle_count * sizeof(float[9])) &&
            receive_all(driver, &driver->description, sizeof driver->description)) ||
           program_refuse_ending("Jolt", reap(driver), error);
}

void driver_stop(struct driver *driver) {
    if (driver->pid != 0) (void)reap(driver);
}

bool driver_play_frame(struct driver *driver, struct walk_frame *result, struct error *error) {
    return (send_all(driver, "", 1) && receive_all(driver, result, sizeof *result)) ||
           program_refuse_ending("Jolt", reap(driver), error);
}
