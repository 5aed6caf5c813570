/* Says where a world's arrays lie in its segments. The client chooses the layout and sends it as a table, so
 * a later release can add kinds of section, and lengthen the header records, without moving anything.
 *
 * Trust: the daemon runs layout_check on its own copy of the table, once. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "shm/base/error.h"
#include "shm/ring/extras.h"

enum { MIN_RING_SLOTS = 2, MAX_RING_SLOTS = 64, SECTION_ALIGNMENT = 64 };

enum segment_role {
    SEGMENT_INPUT,                 /* the client writes it, and the daemon maps it read-only */
    SEGMENT_OUTPUT,                /* the other way round */
    SEGMENT_COUNT,                 /* of a ring */
    SEGMENT_LEVEL = SEGMENT_COUNT, /* nobody can write it any more */
    SEGMENT_REGION                 /* a store's rows, which both sides write */
};

/* These numbers are on the wire. */
enum section_kind {
    SECTION_CURSOR = 1,
    SECTION_FRAME_HEADER = 2,
    SECTION_AGENTS = 3,
    SECTION_HANDOFFS = 4,
    SECTION_PROFILES = 5,
    SECTION_FENCE = 6,
    SECTION_REPORT = 7,
    SECTION_RESULTS = 8,
    SECTION_OBSTACLES = 9, /* from here on, only in a world with room for such records */
    SECTION_PUSHES = 10,
    SECTION_BLASTS = 11,
    SECTION_QUERIES = 12,
    SECTION_ANSWERS = 13,
    SECTION_HITS = 14,
    SECTION_EVENTS = 15,
    SECTION_KIND_END
};
enum { SECTION_COUNT = SECTION_KIND_END - 1 };

/* An array of `capacity` records for each slot of the ring, the first at `offset`. */
struct section {
    uint32_t kind, segment;
    uint32_t record_bytes, capacity;
    uint64_t offset;
    uint64_t slot_stride; /* 0 for the cursor and the fence, which belong to no slot */
};
_Static_assert(sizeof(struct section) == 32, "wire layout moved");

struct layout {
    uint32_t slot_count, max_agents;
    uint64_t segment_bytes[SEGMENT_COUNT];  /* up to the end of the last section */
    struct section sections[SECTION_COUNT]; /* in order of kind; all zero where there is none */
};

static inline const struct section *layout_section(const struct layout *layout, enum section_kind kind) {
    return &layout->sections[kind - 1];
}

struct ring_shape {
    uint32_t slot_count; /* from MIN_RING_SLOTS to MAX_RING_SLOTS */
    uint32_t max_agents; /* at most MAX_WORLD_AGENTS */
    uint32_t room[EXTRA_COUNT];
};

/* The layout that this release's library uses. */
struct layout layout_plan(struct ring_shape shape);

/* Lists the sections that are there, and returns how many. */
uint32_t layout_table(const struct layout *layout, struct section table[SECTION_COUNT]);

/* Accepts a table, in any order, whose sections are aligned and large enough, if it has all that the shape
 * needs. */
bool layout_check(const struct section *table, uint32_t section_count, struct ring_shape shape,
                  struct layout *layout, struct error *error);
