/* Parses the command line, resolves the daemon's settings from their sources, and reloads them. */
#include "daemon/server/startup.h"

#include <errno.h>
#include <getopt.h>
#include <grp.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "config/yaml/setting.h"
#include "daemon/engine/port/cgroup.h"
#include "jostle/records.h"
#include "shm/base/text.h"
#include "shm/protocol/socket_path.h"

/* ---- The command line */

static const struct option options[] = {
    {"config", required_argument, NULL, 'f'},
    {"socket", required_argument, NULL, 's'},
    {"cores", required_argument, NULL, 'c'},
    {"isa", required_argument, NULL, 'i'},
    {"state-dir", required_argument, NULL, 'd'},
    {"check", no_argument, NULL, 'k'},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'V'},
    {0},
};

void arguments_print_help(FILE *out) {
    (void)fputs("Usage: jostled [OPTION]...\n"
                "Solves crowd physics for the games on this machine. Runs in the foreground, as any user.\n"
                "\n"
                "  --config FILE    read settings from this YAML file; without one the defaults apply\n"
                "  --socket PATH    listen here; by default at the file's socket, else $JOSTLE_SOCKET,\n"
                "                   else $XDG_RUNTIME_DIR/jostle.sock\n"
                "  --cores LIST     CPUs with one pinned worker each, such as 2-7 or 2,3; or auto\n"
                "  --isa NAME       auto, scalar, sse2, avx2, avx512 or neon; all give the same results\n"
                "  --state-dir DIR  keep world stores here; by default in $STATE_DIRECTORY, else in\n"
                "                   $XDG_STATE_HOME/jostle, else in ~/.local/state/jostle\n"
                "  --check          print the settings in effect as YAML, and exit\n"
                "  -h, --help       print this help, and exit\n"
                "  -V, --version    print the versions, and exit\n",
                out);
}

static const char **value_of(struct arguments *arguments, int option) {
    switch (option) {
    case 'f':
        return &arguments->config;
    case 's':
        return &arguments->socket;
    case 'c':
        return &arguments->cores;
    case 'i':
        return &arguments->isa;
    case 'd':
        return &arguments->state_dir;
    default:
        return NULL;
    }
}

static bool apply_option(struct arguments *arguments, int option, const char *word, struct error *error) {
    const char **value = value_of(arguments, option);
    if (option == ':' || (value && !*optarg)) return error_set(error, "%s needs a value", word);
    if (option == '?') return error_set(error, "unknown option %s", word);
    if (value) *value = optarg;
    if (option == 'k' && arguments->action == ACTION_SERVE) arguments->action = ACTION_CHECK;
    if (option == 'h') arguments->action = ACTION_HELP;
    if (option == 'V') arguments->action = ACTION_VERSION;
    return true;
}

bool arguments_parse(int argc, char **argv, struct arguments *arguments, struct error *error) {
    *arguments = (struct arguments){.action = ACTION_SERVE};
    while (optind < argc) {
        const char *word = argv[optind];
        const int option = getopt_long(argc, argv, "+:hV", options, NULL);
        if (option == -1) break;
        if (!apply_option(arguments, option, word, error)) return false;
    }
    if (optind < argc)
        return error_set(error, "unexpected argument %s; a settings file is named with --config",
                         argv[optind]);
    return true;
}

/* ---- Resolving the settings */

_Static_assert(sizeof(struct socket_path) == CONFIG_SOCKET_BYTES, "a socket's path has one size");

static bool choose_socket(const char *given, struct config *config, struct error *error) {
    if (!given && !config->socket[0]) given = socket_from_environment();
    if (!given) return true;
    struct socket_path path;
    if (!socket_path_set(&path, given, error)) return false;
    memcpy(config->socket, path.text, sizeof config->socket);
    return true;
}

/* As in chgrp, a name takes precedence over a number, and a number needs no entry in the group database. */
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

/* Returns 0 or an errno value. */
static int check_writable_folder(const char *folder) {
    struct stat file;
    if (stat(folder, &file) < 0) return errno;
    if (!S_ISDIR(file.st_mode)) return ENOTDIR;
    return access(folder, W_OK | X_OK) < 0 ? errno : 0;
}

/* A folder that does not exist yet is accepted if it could be created. */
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

/* A daemon without a state folder can still serve worlds, so only a folder from --state-dir is checked at
 * startup. */
static bool choose_state_dir(const char *given, char folder[MAX_STATE_DIR_BYTES], struct error *error) {
    const char *const candidates[][2] = {{given, ""},
                                         {absolute_path_in("STATE_DIRECTORY"), ""},
                                         {absolute_path_in("XDG_STATE_HOME"), "/jostle"},
                                         {absolute_path_in("HOME"), "/.local/state/jostle"},
                                         {"", ""}};
    size_t chosen = 0;
    while (!candidates[chosen][0]) chosen++;
    if (snprintf(folder, MAX_STATE_DIR_BYTES, "%s%s", candidates[chosen][0], candidates[chosen][1]) >=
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
    return machine_detect(&machine, error) && cores_plan(config, &machine, &startup->cores, error);
}

/* ---- Reloading */

static void note_change(struct phrase *names, const char *name, bool changed) {
    if (changed) APPEND(names, "%s%s", names->text[0] ? ", " : "", name);
}

static bool are_same_cores(const struct core_list *a, const struct core_list *b) {
    return a->count == b->count && memcmp(a->cpus, b->cpus, a->count * sizeof *a->cpus) == 0;
}

static void keep_fixed_settings(const struct config *old, struct config *fresh, struct phrase *names) {
    note_change(names, "socket", strcmp(old->socket, fresh->socket) != 0);
    note_change(names, "socket_group", strcmp(old->socket_group, fresh->socket_group) != 0);
    note_change(names, "cores", !are_same_cores(&old->cores, &fresh->cores));
    note_change(names, "pin_cores", old->pin_cores != fresh->pin_cores);
    note_change(names, "event_loop", old->event_loop != fresh->event_loop);
    memcpy(fresh->socket, old->socket, sizeof fresh->socket);
    memcpy(fresh->socket_group, old->socket_group, sizeof fresh->socket_group);
    fresh->cores = old->cores;
    fresh->pin_cores = old->pin_cores;
    fresh->event_loop = old->event_loop;
}

bool startup_reload(const struct startup *running, struct config *config, struct phrase *ignored,
                    struct error *error) {
    const struct arguments *arguments = running->arguments;
    struct startup fresh = {0};
    struct stat file;
    if (!arguments->config) return error_set(error, "the daemon was started without --config");
    /* Reading a pipe again would block the event loop, or give an empty file and so the default settings. */
    if (stat(arguments->config, &file) == 0 && !S_ISREG(file.st_mode))
        return error_set(error, "%s is not an ordinary file, so it cannot be read again", arguments->config);
    if (!startup_resolve(arguments, &fresh, error)) return false;
    keep_fixed_settings(&running->config, &fresh.config, ignored);
    *config = fresh.config;
    return true;
}
