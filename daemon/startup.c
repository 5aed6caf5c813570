#include "daemon/startup.h"

#include <errno.h>
#include <grp.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/cgroup.h"
#include "jostle/records.h"
#include "shm/socket_path.h"

_Static_assert(sizeof(struct socket_path) == CONFIG_SOCKET_BYTES, "a socket's path has one size");

static bool choose_socket(const char *given, struct config *config, struct problem *problem) {
    if (!given && !config->socket[0]) given = socket_from_environment();
    if (!given) return true;
    struct socket_path path;
    if (!socket_path_set(&path, given, problem)) return false;
    memcpy(config->socket, path.text, sizeof config->socket);
    return true;
}

/* As for chgrp, a name comes before a number, and a number needs no entry in the group database. */
static bool find_socket_group(const char *text, gid_t *group, struct problem *problem) {
    *group = NO_GROUP;
    if (!*text) return true;
    /* cppcheck-suppress getgrnamCalled ; only the event loop's thread looks groups up */
    const struct group *entry = getgrnam(text);
    const bool is_number = !text[strspn(text, "0123456789")];
    if (entry)
        *group = entry->gr_gid;
    else if (is_number && strtoull(text, NULL, 10) < NO_GROUP)
        *group = (gid_t)strtoull(text, NULL, 10);
    return *group != NO_GROUP || refuse(problem, "socket_group: there is no group \"%s\"", text);
}

/* Gives an errno. */
static int check_writable_folder(const char *folder) {
    struct stat file;
    if (stat(folder, &file) < 0) return errno;
    if (!S_ISDIR(file.st_mode)) return ENOTDIR;
    return access(folder, W_OK | X_OK) < 0 ? errno : 0;
}

/* One that is not there yet will do if it could be made. */
static bool check_state_dir(const char *folder, struct problem *problem) {
    int error = check_writable_folder(folder);
    if (error == ENOENT) {
        char copy[PATH_MAX];
        (void)snprintf(copy, sizeof copy, "%s", folder);
        error = check_writable_folder(dirname(copy));
    }
    return !error || refuse(problem, "--state-dir: cannot keep files in %s: %s", folder, strerror(error));
}

static const char *absolute_path_in(const char *variable) {
    const char *value = getenv(variable);
    return value && value[0] == '/' ? value : NULL;
}

/* A daemon without one still serves worlds, so only a folder that was asked for is checked now. */
static bool choose_state_dir(const char *given, char folder[MAX_FOLDER_BYTES], struct problem *problem) {
    const char *const places[][2] = {{given, ""},
                                     {absolute_path_in("STATE_DIRECTORY"), ""},
                                     {absolute_path_in("XDG_STATE_HOME"), "/jostle"},
                                     {absolute_path_in("HOME"), "/.local/state/jostle"},
                                     {"", ""}};
    size_t chosen = 0;
    while (!places[chosen][0]) chosen++;
    if (snprintf(folder, MAX_FOLDER_BYTES, "%s%s", places[chosen][0], places[chosen][1]) >=
        MAX_FOLDER_BYTES) {
        folder[0] = '\0';
        return !given ||
               refuse(problem, "--state-dir: the path may have at most %d bytes", MAX_FOLDER_BYTES - 1);
    }
    return !given || check_state_dir(given, problem);
}

static bool apply_cores(const char *text, struct config *config, struct problem *problem) {
    struct problem inner;
    return config_parse_cores(text, &config->cores, &inner) || refuse(problem, "--cores: %s", inner.text);
}

bool startup_resolve(const struct arguments *arguments, struct startup *startup, struct problem *problem) {
    struct config *config = &startup->config;
    struct machine machine;
    startup->arguments = arguments;
    if (!config_load_within(arguments->config, cgroup_memory_limit(OWN_CGROUPS, CGROUP_MOUNT), config,
                            problem))
        return false;
    if (arguments->cores && !apply_cores(arguments->cores, config, problem)) return false;
    if (!choose_state_dir(arguments->state_dir, startup->state_dir, problem)) return false;
    if (!choose_socket(arguments->socket, config, problem)) return false;
    if (!find_socket_group(config->socket_group, &startup->socket_group, problem)) return false;
    if (!isa_choose(arguments->isa ? arguments->isa : "auto", &startup->isa, problem)) return false;
    return machine_survey(&machine, problem) && cores_plan(config, &machine, &startup->cores, problem);
}
