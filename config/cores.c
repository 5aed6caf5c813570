/* Lists of CPUs, as taskset writes them. */
#include <sched.h>
#include <string.h>

#include "config/config.h"
#include "config/scalar.h"
#include "config/setting.h"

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

static bool add_cpu(struct core_list *cores, unsigned cpu, struct problem *problem) {
    for (uint32_t i = 0; i < cores->count; i++)
        if (cores->cpus[i] == cpu) return refuse(problem, "CPU %u is named twice", cpu);
    if (cores->count == CONFIG_MAX_CORES)
        return refuse(problem, "there are more than %d CPUs in the list", CONFIG_MAX_CORES);
    cores->cpus[cores->count++] = (uint16_t)cpu;
    return true;
}

/* Commas or spaces separate the ranges. */
static bool add_ranges(struct core_list *cores, const char *text, struct problem *problem) {
    for (const char *at = text;; at += *at == ',') {
        unsigned first, last;
        if (!scan_range(&at, &first, &last)) return refuse(problem, "\"%.40s\" is not a list of CPUs", text);
        if (first > MAX_CPU || last > MAX_CPU)
            return refuse(problem, "\"%.40s\" names a CPU above %d", text, MAX_CPU);
        if (last < first)
            return refuse(problem, "%u-%u runs backward: write %u-%u", first, last, last, first);
        for (unsigned cpu = first; cpu <= last; cpu++)
            if (!add_cpu(cores, cpu, problem)) return false;
        if (!*at) return true;
    }
}

static bool read_cores(const char *text, struct core_list *cores, struct problem *problem) {
    struct core_list fresh = {0};
    if (!is_word(text, "auto") && !add_ranges(&fresh, text, problem)) return false;
    *cores = fresh;
    return true;
}

/* On a command line a lone number is a CPU, as for taskset. In a file it reads as easily as a count. */
static bool cores_parse(const struct setting *setting, const char *text, void *value,
                        struct problem *problem) {
    (void)setting;
    unsigned cpu;
    const char *rest = text;
    if (!scan_cpu(&rest, &cpu) || *rest || cpu == 0 || cpu > CONFIG_MAX_CORES)
        return read_cores(text, value, problem);
    if (cpu == 1) return refuse(problem, "\"1\" is ambiguous: write [1] for CPU 1, or [0] for the first CPU");
    return refuse(problem, "\"%u\" is ambiguous: write [%u] for CPU %u, or 0-%u for %u CPUs", cpu, cpu, cpu,
                  cpu - 1, cpu);
}

static bool cores_parse_list(char *const *items, uint32_t count, void *value, struct problem *problem) {
    if (count == 0) return refuse(problem, "the list is empty");
    struct core_list fresh = {0};
    for (uint32_t i = 0; i < count; i++)
        if (!add_ranges(&fresh, items[i], problem)) return false;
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

bool config_parse_cores(const char *text, struct core_list *cores, struct problem *problem) {
    struct problem reason;
    if (read_cores(text, cores, &reason)) return true;
    return refuse(problem, "%s; write auto, a range such as 2-7, or a list such as 2,3,8-11", reason.text);
}
