#include "client/lib/daemon/connect.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "client/lib/error.h"
#include "shm/base/clock.h"
#include "shm/base/version.h"

enum { BACKLOG_RETRY_MS = 2 };
#define HALF_TIMEOUT_NS (TIMEOUT_S * NS_PER_S / 2)

struct timeout timeout_begin(void) {
    return (struct timeout){.deadline_ns = monotonic_ns() + HALF_TIMEOUT_NS};
}

bool timeout_update(struct timeout *timeout) {
    const uint64_t now_ns = monotonic_ns();
    if (now_ns < timeout->deadline_ns) return false;
    if (timeout->is_second_half) return true;
    *timeout = (struct timeout){.deadline_ns = now_ns + HALF_TIMEOUT_NS, .is_second_half = true};
    return false;
}

int connect_once(const struct socket_path *path) {
    const int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0) return -errno;
    const struct sockaddr_un address = socket_path_address(path);
    if (connect(fd, (const struct sockaddr *)&address, sizeof address) == 0 && fcntl(fd, F_SETFL, 0) == 0)
        return fd;
    const int err = errno;
    close(fd);
    return -err;
}

static bool means_no_daemon(int err) {
    return err == ENOENT || err == ECONNREFUSED || err == ENOTDIR || err == EPROTOTYPE;
}

static jostle_status fail_connect(const struct socket_path *path, int err) {
    if (means_no_daemon(err))
        return client_fail(JOSTLE_E_UNAVAILABLE,
                           "no daemon at %s; start it with `jostled --socket %s`, or start the system's with "
                           "`systemctl start jostle.socket`",
                           path->text, path->text);
    if (err == EACCES || err == EPERM)
        return client_fail(JOSTLE_E_DENIED,
                           "this user may not use %s; join the group that owns it (for the system's daemon: "
                           "`sudo usermod -aG jostle $USER`) and log in again. A daemon that was started by "
                           "hand needs socket_group set",
                           path->text);
    if (err == EAGAIN) return fail_unanswered(path, -ETIMEDOUT);
    return client_fail(JOSTLE_E_SYSTEM, "cannot connect to %s: %s", path->text, strerror(err));
}

jostle_status connect_before(const struct socket_path *path, uint64_t deadline_ns, int *socket) {
    int fd = connect_once(path);
    while (fd == -EAGAIN && monotonic_ns() < deadline_ns) {
        (void)poll(NULL, 0, BACKLOG_RETRY_MS);
        fd = connect_once(path);
    }
    if (fd < 0) return fail_connect(path, -fd);
    *socket = fd;
    return JOSTLE_OK;
}

/* A socket that this user may not use counts as a daemon, so that the error is about access. */
static bool has_daemon(const struct socket_path *path) {
    const int fd = connect_once(path);
    if (fd >= 0) close(fd);
    return fd >= 0 || !means_no_daemon(-fd);
}

const struct socket_path *choose_socket(const struct socket_path *user, const struct socket_path *system) {
    return has_daemon(user) || !has_daemon(system) ? user : system;
}

/* A world must reconnect to the same path even if the game changes its working directory. */
static void make_absolute(struct socket_path *path) {
    struct socket_path folder, whole = {{0}};
    if (path->text[0] == '/' || !getcwd(folder.text, sizeof folder.text)) return;
    const int length = snprintf(whole.text, sizeof whole.text, "%s/%s", folder.text, path->text);
    if (length > 0 && (size_t)length < sizeof whole.text) *path = whole;
}

jostle_status resolve_socket(const char *given, struct socket_path *path) {
    struct error error;
    const char *named = given && *given ? given : socket_from_environment();
    if (named) {
        if (!socket_path_set(path, named, &error)) return client_fail(JOSTLE_E_INVALID, "%s", error.text);
        make_absolute(path);
        return JOSTLE_OK;
    }
    const struct socket_path system = {SYSTEM_SOCKET};
    struct socket_path user;
    *path = user_socket_path(false, &user, &error) ? *choose_socket(&user, &system) : system;
    return JOSTLE_OK;
}

void await_readable(int fd, uint64_t deadline_ns) {
    const uint64_t now_ns = monotonic_ns();
    const struct timespec left = timespec_from_ns(deadline_ns > now_ns ? deadline_ns - now_ns : 0);
    struct pollfd watch = {.fd = fd, .events = POLLIN};
    (void)ppoll(&watch, 1, deadline_ns == NO_DEADLINE ? NULL : &left, NULL);
}

int receive_before(int socket, uint64_t deadline_ns, struct message *message) {
    for (;;) {
        await_readable(socket, deadline_ns);
        const int err = message_receive(socket, false, message, NULL);
        if (err != -EAGAIN) return err;
        if (monotonic_ns() >= deadline_ns) return -ETIMEDOUT;
    }
}

void shut_down_and_wait(int socket, uint64_t timeout_ns) {
    const uint64_t deadline_ns = monotonic_ns() + timeout_ns;
    struct message message;
    if (shutdown(socket, SHUT_WR) < 0) return;
    while (receive_before(socket, deadline_ns, &message) == 0 && monotonic_ns() < deadline_ns) {
    }
}

jostle_status fail_unanswered(const struct socket_path *path, int err) {
    if (err == -ETIMEDOUT)
        return client_fail(JOSTLE_E_UNAVAILABLE,
                           "the daemon at %s has not answered in %d seconds; see its log", path->text,
                           TIMEOUT_S);
    return client_fail(JOSTLE_E_UNAVAILABLE, "the daemon at %s hung up; see its log", path->text);
}

jostle_status client_fail_message(const struct message *message) {
    struct error_message error;
    if (message->type == MESSAGE_ERROR && message_read(message, &error, sizeof error)) {
        const int32_t status = error.status == WIRE_MISMATCH ? JOSTLE_E_MISMATCH : error.status;
        if (status < JOSTLE_OK) return client_fail_remote(status, error.text, sizeof error.text);
    }
    return client_fail(JOSTLE_E_MISMATCH,
                       "the program at the socket does not answer as jostled %s does; the library and the "
                       "daemon must be of one release, so upgrade and restart the daemon",
                       RELEASE_VERSION);
}
