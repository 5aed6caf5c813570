/* Numbers as people read them. Results are returned by value, for use inside a printf call. */
#pragma once
#include <stdint.h>

struct words {
    char text[48];
};

/* "1,234,567" */
struct words words_grouped(uint64_t number);

/* "1 worker", "2,048 workers" */
struct words words_counted(uint64_t number, const char *noun);

/* A world's setting: "4 substeps", "auto substeps" */
struct words words_substeps(uint32_t setting);

/* The two largest units: "45 s", "3 min 20 s", "2 d 5 h". */
struct words words_duration(uint64_t seconds);

/* "512 B", "1.5 MiB" */
struct words words_bytes(uint64_t bytes);
