#include "daemon/server/arguments.h"

#include <getopt.h>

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

static bool take_option(struct arguments *arguments, int option, const char *word, struct error *error) {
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
        if (!take_option(arguments, option, word, error)) return false;
    }
    if (optind < argc)
        return error_set(error, "unexpected argument %s; a settings file is named with --config",
                         argv[optind]);
    return true;
}
