#include "daemon/server/reload.h"

#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>

#include "config/yaml/setting.h"
#include "daemon/os/log.h"
#include "daemon/os/memory_lock.h"
#include "daemon/server/startup.h"
#include "shm/base/text.h"

/* A pipe would give nothing the second time, which means the defaults, or would block the event loop. */
static bool read_again(const struct arguments *arguments, struct startup *fresh, struct error *error) {
    struct stat file;
    if (!arguments->config) return error_set(error, "the daemon was started without --config");
    if (stat(arguments->config, &file) == 0 && !S_ISREG(file.st_mode))
        return error_set(error, "%s is not an ordinary file, so it cannot be read again", arguments->config);
    return startup_resolve(arguments, fresh, error);
}

static void note_change(struct phrase *names, const char *name, bool changed) {
    if (changed) phrase_add(names, "%s%s", names->text[0] ? ", " : "", name);
}

static bool are_same_cores(const struct core_list *a, const struct core_list *b) {
    return a->count == b->count && memcmp(a->cpus, b->cpus, a->count * sizeof *a->cpus) == 0;
}

/* Gives the names of those that the file would have changed. */
static struct phrase keep_fixed_settings(const struct config *old, struct config *fresh) {
    struct phrase names = {0};
    note_change(&names, "socket", strcmp(old->socket, fresh->socket) != 0);
    note_change(&names, "socket_group", strcmp(old->socket_group, fresh->socket_group) != 0);
    note_change(&names, "cores", !are_same_cores(&old->cores, &fresh->cores));
    note_change(&names, "pin_cores", old->pin_cores != fresh->pin_cores);
    note_change(&names, "event_loop", old->event_loop != fresh->event_loop);
    memcpy(fresh->socket, old->socket, sizeof fresh->socket);
    memcpy(fresh->socket_group, old->socket_group, sizeof fresh->socket_group);
    fresh->cores = old->cores;
    fresh->pin_cores = old->pin_cores;
    fresh->event_loop = old->event_loop;
    return names;
}

static void apply(const struct reloader *reloader, const struct config *fresh) {
    struct config *config = reloader->config;
    if (config->realtime_priority || fresh->realtime_priority)
        realtime_set(reloader->realtime, fresh->realtime_priority);
    if (config->lock_memory || fresh->lock_memory) memory_lock_set(fresh->lock_memory);
    *config = *fresh;
    server_apply_config(reloader->server);
}

__attribute__((format(printf, 2, 3))) static struct reload_outcome conclude(enum log_level level,
                                                                            const char *format, ...) {
    struct reload_outcome outcome;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(outcome.text, sizeof outcome.text, format, arguments);
    va_end(arguments);
    make_printable(outcome.text, sizeof outcome.text);
    log_line(level, "%s", outcome.text);
    return outcome;
}

struct reload_outcome reload_settings(const struct reloader *reloader) {
    struct startup fresh = {0};
    struct error error;
    if (!read_again(reloader->arguments, &fresh, &error))
        return conclude(LEVEL_ERROR, "kept the old settings on SIGHUP: %s", error.text);
    const struct phrase fixed = keep_fixed_settings(reloader->config, &fresh.config);
    apply(reloader, &fresh.config);
    if (!fixed.text[0]) return conclude(LEVEL_INFO, "reloaded the settings");
    return conclude(LEVEL_WARNING, "reloaded the settings, except those that need a restart: %s", fixed.text);
}
