/* Creates the listening socket or inherits it from systemd, and replaces a stale socket file safely. */
#include "daemon/server/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

enum { LOCK_ATTEMPTS = 400, LOCK_RETRY_MS = 5, TEARDOWN_TIMEOUT_MS = 500 };
enum { OWNER_UMASK = 0177, OWNER_AND_GROUP_UMASK = 0117 };

static bool inherit(int passed_count, struct listener *listener, struct error *error) {
    const int fd = SD_LISTEN_FDS_START;
    if (passed_count != 1 || sd_is_socket_unix(fd, SOCK_SEQPACKET, 1, NULL, 0) <= 0)
        return error_set(error, "systemd must pass one Unix socket, made with ListenSequentialPacket=");
    struct sockaddr_un address = {0};
    socklen_t address_bytes = sizeof address;
    if (fcntl(fd, F_SETFL, O_NONBLOCK) < 0 ||
        getsockname(fd, (struct sockaddr *)&address, &address_bytes) < 0)
        return error_set(error, "cannot use the socket from systemd: %s", strerror(errno));
    *listener = (struct listener){.fd = fd, .inherited = true};
    memcpy(listener->path.text, address.sun_path, sizeof listener->path.text - 1);
    return true;
}

/* Prevents two daemons that start together from both deciding that the socket is stale. Any user who can read
 * the folder can hold this lock, so the wait is limited. Returns a descriptor to close, or -1. */
static int lock_folder(const struct socket_path *path) {
    struct socket_path copy = *path;
    const char *folder = dirname(copy.text);
    (void)mkdir(folder, 0755); /* bind reports the error if the folder is still missing */
    const int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (int attempt = 0; fd >= 0 && attempt < LOCK_ATTEMPTS; attempt++) {
        if (flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) break;
        (void)poll(NULL, 0, LOCK_RETRY_MS);
    }
    return fd;
}

/* Tries to connect, and returns 0 or connect's errno. Once connected, it waits up to wait_ms for the other
 * side to close. */
static int probe(const struct socket_path *path, int wait_ms) {
    const struct sockaddr_un address = socket_path_address(path);
    struct pollfd watch = {.fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
    if (watch.fd < 0) return errno;
    const int err = connect(watch.fd, (const struct sockaddr *)&address, sizeof address) < 0 ? errno : 0;
    if (!err) (void)poll(&watch, 1, wait_ms);
    close(watch.fd);
    return err;
}

static bool clear_stale_socket(const struct socket_path *path, struct error *error) {
    struct stat file;
    if (lstat(path->text, &file) < 0) return true;
    if (!S_ISSOCK(file.st_mode))
        return error_set(error, "%s exists and is not a socket; move it, or name another with --socket",
                         path->text);

    /* The kernel tears down a killed daemon's io_uring after the process has exited. Until then the old
     * socket still accepts connections. */
    int err = probe(path, TEARDOWN_TIMEOUT_MS);
    if (!err) err = probe(path, 0);
    if (!err || err == EAGAIN || err == EPROTOTYPE)
        return error_set(error,
                         "%s is in use: a daemon is already running there; stop it, or name another "
                         "socket with --socket",
                         path->text);
    if (err != ECONNREFUSED && err != ENOENT)
        return error_set(error, "cannot tell whether %s is in use: %s", path->text, strerror(err));
    if (unlink(path->text) < 0 && errno != ENOENT)
        return error_set(error, "cannot remove the stale socket %s: %s", path->text, strerror(errno));
    return true;
}

/* No client can connect before listen is called, so the file's initial group never has access. */
static bool set_group(const struct socket_path *path, gid_t group, struct error *error) {
    if (group == NO_GROUP || lchown(path->text, (uid_t)-1, group) == 0) return true;
    error_set(error, "cannot give %s to group %u: %s; socket_group must be a group of the daemon's user",
              path->text, group, strerror(errno));
    (void)unlink(path->text);
    return false;
}

static bool bind_and_listen(const struct socket_path *path, gid_t group, struct listener *listener,
                            struct error *error) {
    const struct sockaddr_un address = socket_path_address(path);
    const int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0) return error_set(error, "cannot make a socket: %s", strerror(errno));
    const mode_t old_umask = umask(group == NO_GROUP ? OWNER_UMASK : OWNER_AND_GROUP_UMASK);
    const int bound = bind(fd, (const struct sockaddr *)&address, sizeof address);
    umask(old_umask);
    if (bound == 0 && !set_group(path, group, error)) {
        close(fd);
        return false;
    }

    struct stat file;
    if (bound == 0 && listen(fd, SOMAXCONN) == 0 && lstat(path->text, &file) == 0) {
        *listener = (struct listener){.fd = fd, .path = *path, .device = file.st_dev, .inode = file.st_ino};
        return true;
    }
    error_set(error, "cannot listen at %s: %s; name another socket with --socket", path->text,
              strerror(errno));
    close(fd);
    return false;
}

bool listener_open(const char *path, gid_t group, struct listener *listener, struct error *error) {
    const int passed_count = sd_listen_fds(1);
    if (passed_count < 0) return error_set(error, "LISTEN_FDS is invalid: %s", strerror(-passed_count));
    if (passed_count > 0) return inherit(passed_count, listener, error);

    struct socket_path chosen;
    if (!(*path ? socket_path_set(&chosen, path, error) : user_socket_path(true, &chosen, error)))
        return false;
    const int lock = lock_folder(&chosen);
    const bool listening =
        clear_stale_socket(&chosen, error) && bind_and_listen(&chosen, group, listener, error);
    if (lock >= 0) close(lock);
    return listening;
}

/* The file is removed first. Once the socket is closed, another daemon may replace the file at any moment. */
void listener_close(struct listener *listener) {
    struct stat file;
    if (!listener->inherited && lstat(listener->path.text, &file) == 0 && file.st_dev == listener->device &&
        file.st_ino == listener->inode)
        unlink(listener->path.text);
    close(listener->fd);
    listener->fd = -1;
}
