/* Formats numbers for people to read. Results are returned by value, for use in a printf argument list. */
#pragma once
#include <stddef.h>
#include <stdint.h>

struct formatted {
    char text[48];
};

/* "1,234,567" */
struct formatted format_number(uint64_t number);

/* "1 worker", "2,048 workers" */
struct formatted format_count(uint64_t number, const char *noun);

/* A world's substeps setting: "4 substeps", "auto substeps" */
struct formatted format_substeps(uint32_t setting);

/* A JOSTLE_SOLVER_* value: "PBD", "AVBD" */
const char *solver_display_name(uint32_t solver);

/* Uses the two largest units: "45 s", "3 min 20 s", "2 d 5 h" */
struct formatted format_duration(uint64_t seconds);

/* "512 B", "1.5 MiB" */
struct formatted format_bytes(uint64_t bytes);
