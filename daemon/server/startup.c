#include "daemon/server/startup.h"

#include <errno.h>
#include <grp.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/engine/port/cgroup.h"
#include "jostle/records.h"
#include "shm/protocol/socket_path.h"

_Static_assert(sizeof(struct socket_path) == CONFIG_SOCKET_BYTES, "a socket's path has one size");

static bool choose_socket(const char *given, struct config *config, struct error *error) {
    if (!given && !config->socket[0]) given = socket_from_environment();
    if (!given) return true;
    struct socket_path path;
    if (!socket_path_set(&path, given, error)) return false;
    memcpy(config->socket, path.text, sizeof config->socket);
    return true;
}

/* As for chgrp, a name comes before a number, and a number needs no entry in the group database. */
static bool find_socket_group(const char *text, gid_t *group, struct error *error) {
    *group = NO_GROUP;
    if (!*text) return true;
    /* cppcheck-suppress getgrnamCalled ; only the event loop's thread looks groups up */
    const struct group *entry = getgrnam(text);
    const bool is_number = !text[strspn(text, "0123456789")];
    if (entry)
        *group = entry->gr_gid;
    else if (is_number && strtoull(text, NULL, 10) < NO_GROUP)
        *group = (gid_t)strtoull(text, NULL, 10);
    return *group != NO_GROUP || error_set(error, "socket_group: there is no group \"%s\"", text);
}

/* Gives an errno. */
static int check_writable_folder(const char *folder) {
    struct stat file;
    if (stat(folder, &file) < 0) return errno;
    if (!S_ISDIR(file.st_mode)) return ENOTDIR;
    return access(folder, W_OK | X_OK) < 0 ? errno : 0;
}

/* One that is not there yet will do if it could be made. */
static bool check_state_dir(const char *folder, struct error *error) {
    int err = check_writable_folder(folder);
    if (err == ENOENT) {
        char copy[PATH_MAX];
        (void)snprintf(copy, sizeof copy, "%s", folder);
        err = check_writable_folder(dirname(copy));
    }
    return !err || error_set(error, "--state-dir: cannot keep files in %s: %s", folder, strerror(err));
}

static const char *absolute_path_in(const char *variable) {
    const char *value = getenv(variable);
    return value && value[0] == '/' ? value : NULL;
}

/* A daemon without one still serves worlds, so only a folder that was asked for is checked now. */
static bool choose_state_dir(const char *given, char folder[MAX_STATE_DIR_BYTES], struct error *error) {
    const char *const places[][2] = {{given, ""},
                                     {absolute_path_in("STATE_DIRECTORY"), ""},
                                     {absolute_path_in("XDG_STATE_HOME"), "/jostle"},
                                     {absolute_path_in("HOME"), "/.local/state/jostle"},
                                     {"", ""}};
    size_t chosen = 0;
    while (!places[chosen][0]) chosen++;
    if (snprintf(folder, MAX_STATE_DIR_BYTES, "%s%s", places[chosen][0], places[chosen][1]) >=
        MAX_STATE_DIR_BYTES) {
        folder[0] = '\0';
        return !given ||
               error_set(error, "--state-dir: the path may have at most %d bytes", MAX_STATE_DIR_BYTES - 1);
    }
    return !given || check_state_dir(given, error);
}

static bool apply_cores(const char *text, struct config *config, struct error *error) {
    struct error inner;
    return config_parse_cores(text, &config->cores, &inner) || error_set(error, "--cores: %s", inner.text);
}

bool startup_resolve(const struct arguments *arguments, struct startup *startup, struct error *error) {
    struct config *config = &startup->config;
    struct machine machine;
    startup->arguments = arguments;
    if (!config_load_within(arguments->config, cgroup_memory_limit(OWN_CGROUPS, CGROUP_MOUNT), config, error))
        return false;
    if (arguments->cores && !apply_cores(arguments->cores, config, error)) return false;
    if (!choose_state_dir(arguments->state_dir, startup->state_dir, error)) return false;
    if (!choose_socket(arguments->socket, config, error)) return false;
    if (!find_socket_group(config->socket_group, &startup->socket_group, error)) return false;
    if (!isa_choose(arguments->isa ? arguments->isa : "auto", &startup->isa, error)) return false;
    return machine_survey(&machine, error) && cores_plan(config, &machine, &startup->cores, error);
}
