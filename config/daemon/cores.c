/* Lists of CPUs, as taskset writes them. */
#include <sched.h>
#include <string.h>

#include "config/daemon/config.h"
#include "config/yaml/scalar.h"
#include "config/yaml/setting.h"

enum { MAX_CPU = CPU_SETSIZE - 1 };

/* Moves past a number and the spaces around it. One that is too large stays too large. */
static bool scan_cpu(const char **at, unsigned *cpu) {
    *at += strspn(*at, " ");
    const char *start = *at;
    for (*cpu = 0; **at >= '0' && **at <= '9'; ++*at)
        if (*cpu <= MAX_CPU) *cpu = *cpu * 10 + (unsigned)(**at - '0');
    const bool found = *at != start;
    *at += strspn(*at, " ");
    return found;
}

static bool scan_range(const char **at, unsigned *first, unsigned *last) {
    if (!scan_cpu(at, first)) return false;
    *last = *first;
    if (**at != '-') return true;
    ++*at;
    return scan_cpu(at, last);
}

static bool add_cpu(struct core_list *cores, unsigned cpu, struct error *error) {
    for (uint32_t i = 0; i < cores->count; i++)
        if (cores->cpus[i] == cpu) return error_set(error, "CPU %u is named twice", cpu);
    if (cores->count == CONFIG_MAX_CORES)
        return error_set(error, "there are more than %d CPUs in the list", CONFIG_MAX_CORES);
    cores->cpus[cores->count++] = (uint16_t)cpu;
    return true;
}

/* Commas or spaces separate the ranges. */
static bool add_ranges(struct core_list *cores, const char *text, struct error *error) {
    for (const char *at = text;; at += *at == ',') {
        unsigned first, last;
        if (!scan_range(&at, &first, &last)) return error_set(error, "\"%.40s\" is not a list of CPUs", text);
        if (first > MAX_CPU || last > MAX_CPU)
            return error_set(error, "\"%.40s\" names a CPU above %d", text, MAX_CPU);
        if (last < first)
            return error_set(error, "%u-%u runs backward: write %u-%u", first, last, last, first);
        for (unsigned cpu = first; cpu <= last; cpu++)
            if (!add_cpu(cores, cpu, error)) return false;
        if (!*at) return true;
    }
}

static bool read_cores(const char *text, struct core_list *cores, struct error *error) {
    struct core_list fresh = {0};
    if (!is_word(text, "auto") && !add_ranges(&fresh, text, error)) return false;
    *cores = fresh;
    return true;
}

/* On a command line a lone number is a CPU, as for taskset. In a file it reads as easily as a count. */
static bool cores_parse(const struct setting *setting, const char *text, void *value, struct error *error) {
    (void)setting;
    unsigned cpu;
    const char *rest = text;
    if (!scan_cpu(&rest, &cpu) || *rest || cpu == 0 || cpu > CONFIG_MAX_CORES)
        return read_cores(text, value, error);
    if (cpu == 1)
        return error_set(error, "\"1\" is ambiguous: write [1] for CPU 1, or [0] for the first CPU");
    return error_set(error, "\"%u\" is ambiguous: write [%u] for CPU %u, or 0-%u for %u CPUs", cpu, cpu, cpu,
                     cpu - 1, cpu);
}

static bool cores_parse_list(char *const *items, uint32_t count, void *value, struct error *error) {
    if (count == 0) return error_set(error, "the list is empty");
    struct core_list fresh = {0};
    for (uint32_t i = 0; i < count; i++)
        if (!add_ranges(&fresh, items[i], error)) return false;
    *(struct core_list *)value = fresh;
    return true;
}

static void cores_print(const struct setting *setting, const void *value, FILE *out) {
    (void)setting;
    const struct core_list *cores = value;
    for (uint32_t i = 0; i < cores->count; i++)
        (void)fprintf(out, "%s%u", i ? ", " : "[", (unsigned)cores->cpus[i]);
    (void)fputs(cores->count ? "]" : "auto", out);
}

static void cores_describe(const struct setting *setting, struct phrase *allowed) {
    (void)setting;
    phrase_add(allowed, "auto, a range such as 2-7, or a list such as [2, 3]");
}

const struct value_type cores_type = {
    .parse = cores_parse, .parse_list = cores_parse_list, .print = cores_print, .describe = cores_describe};

bool config_parse_cores(const char *text, struct core_list *cores, struct error *error) {
    struct error reason;
    if (read_cores(text, cores, &reason)) return true;
    return error_set(error, "%s; write auto, a range such as 2-7, or a list such as 2,3,8-11", reason.text);
}
