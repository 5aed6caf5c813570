/* Checks socket paths, and finds the user's default socket. */
#include "shm/protocol/socket_path.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

_Static_assert(sizeof(struct socket_path) == sizeof((struct sockaddr_un *)0)->sun_path, "a path must fit");

bool socket_path_set(struct socket_path *path, const char *text, struct error *error) {
    const size_t length = strlen(text);
    if (length == 0) return error_set(error, "the socket path is empty");
    if (length >= sizeof path->text)
        return error_set(error, "the socket path is too long: it has %zu bytes and may have %zu: %s", length,
                         sizeof path->text - 1, text);
    *path = (struct socket_path){{0}};
    memcpy(path->text, text, length);
    return true;
}

struct sockaddr_un socket_path_address(const struct socket_path *path) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path, path->text, sizeof address.sun_path);
    return address;
}

const char *socket_from_environment(void) {
    const char *text = secure_getenv("JOSTLE_SOCKET");
    return text && *text ? text : NULL;
}

static bool is_own_folder(const struct stat *status) {
    return S_ISDIR(status->st_mode) && status->st_uid == geteuid();
}

/* After su or sudo the variable may still name another user's folder. */
static const char *runtime_folder(void) {
    const char *folder = secure_getenv("XDG_RUNTIME_DIR");
    struct stat status;
    return folder && folder[0] == '/' && stat(folder, &status) == 0 && is_own_folder(&status) ? folder : NULL;
}

static bool check_fallback_folder(const char *folder, bool make_folder, struct error *error) {
    if (make_folder && mkdir(folder, 0700) < 0 && errno != EEXIST)
        return error_set(error, "cannot make the folder %s: %s", folder, strerror(errno));
    struct stat status;
    if (lstat(folder, &status) < 0)
        return errno == ENOENT || error_set(error, "cannot use the folder %s: %s", folder, strerror(errno));
    if (is_own_folder(&status) && !(status.st_mode & (S_IWGRP | S_IWOTH))) return true;
    return error_set(
        error, "%s is not a folder that only this user can write; remove it, or set JOSTLE_SOCKET", folder);
}

bool user_socket_path(bool make_folder, struct socket_path *path, struct error *error) {
    char fallback[PATH_MAX];
    const char *folder = runtime_folder();
    if (!folder) {
        const char *parent = secure_getenv("TMPDIR");
        (void)snprintf(fallback, sizeof fallback, "%s/jostle-%u",
                       parent && parent[0] == '/' ? parent : "/tmp", (unsigned)geteuid());
        if (!check_fallback_folder(fallback, make_folder, error)) return false;
        folder = fallback;
    }
    char text[PATH_MAX + sizeof "/jostle.sock"];
    (void)snprintf(text, sizeof text, "%s/jostle.sock", folder);
    return socket_path_set(path, text, error);
}
