/* The table of a frame's arrays. The ring's layout, the options and limits of a world, the merging of a
 * shared world's members, recording and `jostlectl diff` are all driven by it. docs/development.md says how
 * to add one.
 *
 * Every row starts with the same columns:
 *
 *   ID      names ARRAY_<ID>.
 *   name    names its pointer in jostle_frame or jostle_output.
 *   record  names its type, jostle_<record>, and its count, <record>_count.
 *   access  IN_PLACE: the game writes it through jostle_frame. APPENDED: the game calls jostle_add_<record>.
 *           OUTPUT: the solver writes it.
 *   scope   WORLD: the records of all members of a shared world are solved together. MEMBER: each member's
 * are processed separately, after the solve. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "jostle/gameplay.h"
#include "jostle/navigation.h"
#include "jostle/records.h"

/* clang-format off */

/* A world reserves capacity for these with the option max_<name>. The last columns are MAX_<ID>, which is the limit
 * for one world, and the defaults of the settings capacity.<name>_per_client and capacity.<name>. Recordings store
 * the inputs in this order, so a new input goes after the others. */
#define OPTIONAL_ARRAYS(X) \
    X(OBSTACLES, obstacles, obstacle, IN_PLACE, WORLD,  1 << 16, 1024,  1000000) \
    X(PUSHES,    pushes,    push,     APPENDED, WORLD,  1 << 20, 4096,  4000000) \
    X(BLASTS,    blasts,    blast,    APPENDED, WORLD,  1 << 12,   64,   100000) \
    X(QUERIES,   queries,   query,    IN_PLACE, MEMBER, 1 << 21, 1024,  4000000) \
    X(HITS,      hits,      hit,      OUTPUT,   MEMBER, 1 << 24, 8192, 32000000) \
    X(EVENTS,    events,    event,    OUTPUT,   WORLD,  1 << 22, 4096,  8000000) \
    X(GOALS,     goals,     goal,     IN_PLACE, WORLD,  1 << 18,    0,  2000000) \
    X(AREAS,     areas,     area,     IN_PLACE, WORLD,  1 << 11,   32,   100000) \
    X(HOSTILITIES, hostilities, hostility, IN_PLACE, WORLD, 1 << 16, 1024, 1000000)

/* Every world has these. The columns are the same, but profiles have no option and no settings. */
#define REQUIRED_ARRAYS(X) \
    X(AGENTS,    agents,    agent,    IN_PLACE, WORLD,  1 << 24, 65536, 2000000) \
    X(PROFILES,  profiles,  profile,  IN_PLACE, WORLD,  256,     256,   0)

/* These have one record for each record of the array in the next column, or none if the last column's is empty. */
#define PARALLEL_ARRAYS(X) \
    X(HANDOFFS,    handoffs,    handoff, IN_PLACE, WORLD,  AGENTS,  AGENTS) \
    X(RESULTS,     results,     result,  OUTPUT,   WORLD,  AGENTS,  AGENTS) \
    X(ANSWERS,     answers,     answer,  OUTPUT,   MEMBER, QUERIES, QUERIES) \
    X(ORDERS,      orders,      order,   IN_PLACE, WORLD,  AGENTS,  GOALS) \
    X(NEXT_ORDERS, next_orders, order,   OUTPUT,   WORLD,  AGENTS,  GOALS)

#define COUNTED_ARRAYS(X) OPTIONAL_ARRAYS(X) REQUIRED_ARRAYS(X)
#define FRAME_ARRAYS(X) COUNTED_ARRAYS(X) PARALLEL_ARRAYS(X)

/* For macros that expand the table: IF_<condition>_<access>(code) keeps the code for the rows that match. */
#define IF_INPUT_IN_PLACE(...) __VA_ARGS__
#define IF_INPUT_APPENDED(...) __VA_ARGS__
#define IF_INPUT_OUTPUT(...)
#define IF_IN_PLACE_IN_PLACE(...) __VA_ARGS__
#define IF_IN_PLACE_APPENDED(...)
#define IF_IN_PLACE_OUTPUT(...)

#define ARRAY_ID(id, ...) ARRAY_##id,
#define ARRAY_MAX(id, name, record, access, scope, max, ...) MAX_##id = (max),
#define ARRAY_COUNT_MEMBER(id, name, ...) uint32_t name;
#define ARRAY_POINTER_MEMBER(id, name, record, access, ...) IF_INPUT_##access(const) jostle_##record *name;

enum frame_array { FRAME_ARRAYS(ARRAY_ID) ARRAY_COUNT };
enum { OPTIONAL_ARRAY_COUNT = ARRAY_AGENTS, COUNTED_ARRAY_COUNT = ARRAY_HANDOFFS };
enum { COUNTED_ARRAYS(ARRAY_MAX) };

/* A number of records, or a capacity, for each array that has a count of its own. */
struct record_counts {
    union {
        struct { COUNTED_ARRAYS(ARRAY_COUNT_MEMBER) };
        uint32_t of[COUNTED_ARRAY_COUNT];
    };
};

/* Struct members that point at a frame's arrays, both by name and by index. An empty array may be NULL. */
#define FRAME_POINTERS union { struct { FRAME_ARRAYS(ARRAY_POINTER_MEMBER) }; void *arrays[ARRAY_COUNT]; }

/* clang-format on */

struct level_set;

/* The numbers of agents and goals that one member of a shared world has in a frame. */
struct member_counts {
    uint32_t agents, goals;
};

/* What a frame has done to an agent. Without these flags, it can be submitted again as it was. */
enum {
    CHANGE_MOVED = 1 << 0, /* as for jostle_next_moved */
    CHANGE_OTHER = 1 << 1, /* it may have a new memory in its order, or an impulse that has now been spent */
    CHANGE_FLAGS = CHANGE_MOVED | CHANGE_OTHER
};

/* One frame as the solver sees it. It borrows the arrays. The count of hits and of events is their capacity.
 */
struct frame {
    float dt;
    uint32_t flags; /* JOSTLE_FRAME_*; the solver ignores this and the next */
    uint64_t game_tick;
    struct record_counts counts;
    FRAME_POINTERS;
    const struct level_set *levels; /* NULL, or not empty and built for the world's units and up axis */
    /* Goal ids are local to a member. Without members, all of the agents and goals belong to one. */
    const struct member_counts *members;
    uint32_t member_count;
    /* Unless result_copies is 0, frames use that many arrays of results in turn, by their sequence, and
     * nothing but the solver writes them. It then need not write a result that an array already has. */
    uint64_t sequence;
    uint32_t result_copies;
    uint8_t *changes; /* NULL, or receives each agent's CHANGE_* flags */
    /* NULL, or receives the indices of each event's agents; UINT32_MAX is geometry. */
    uint32_t (*event_agents)[2];
};

/* The parts of a frame that are timed separately. */
enum frame_phase { PHASE_REGISTER, PHASE_GATHER, PHASE_SUBSTEP, PHASE_WRITEBACK, PHASE_QUERY, PHASE_COUNT };

enum array_access { ACCESS_IN_PLACE, ACCESS_APPENDED, ACCESS_OUTPUT };
enum array_scope { SCOPE_WORLD, SCOPE_MEMBER };

struct array_info {
    const char *name, *record_name;
    uint32_t record_bytes; /* a multiple of 8 */
    enum array_access access;
    enum array_scope scope;
    enum frame_array counted_by, needs; /* both are itself, unless it is a parallel array */
    uint32_t max_count, default_per_client, default_total;
};

const struct array_info *array_info(enum frame_array array);

static inline bool array_is_input(enum frame_array array) {
    return array_info(array)->access != ACCESS_OUTPUT;
}

/* Whether its records describe the world, rather than ask for something in one frame. */
static inline bool array_is_state(enum frame_array array) {
    return array_info(array)->access == ACCESS_IN_PLACE && array_info(array)->scope == SCOPE_WORLD;
}

static inline uint32_t array_length(const struct record_counts *counts, enum frame_array array) {
    const struct array_info *info = array_info(array);
    return counts->of[info->needs] > 0 ? counts->of[info->counted_by] : 0;
}

static inline size_t array_bytes(const struct record_counts *counts, enum frame_array array) {
    return (size_t)array_length(counts, array) * array_info(array)->record_bytes;
}
