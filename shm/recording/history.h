/* The last frame that was coded, from which the next is predicted. A writer and a reader each keep one, and
 * take the same walk over it. It starts all zero. */
#pragma once
#include "shm/recording/buffer.h"
#include "shm/recording/format.h"

/* In the order of a frame's body. */
enum frame_array {
    ARRAY_MEMBERS,
    ARRAY_PROFILES,
    ARRAY_OBSTACLES,
    ARRAY_PUSHES,
    ARRAY_BLASTS,
    ARRAY_QUERIES,
    ARRAY_AGENTS,
    ARRAY_HANDOFFS,
    ARRAY_RESULTS,
    ARRAY_COUNT
};

struct array_view {
    const void *records;
    uint32_t count;
    uint32_t record_bytes; /* a multiple of 8 */
};

struct array_view frame_array(const struct recording_frame *frame, enum frame_array array);
void frame_set_array(struct recording_frame *frame, enum frame_array array, const void *records);

/* The most that the plain body of such a frame can have. */
uint64_t frame_body_bound(const struct recorded_frame *head);

struct history {
    struct buffer arrays[ARRAY_COUNT];
    uint32_t counts[ARRAY_COUNT];
};

/* Up to CODED_GROUP_RECORDS of one array. */
struct coded_group {
    enum frame_array array;
    uint32_t first, count, record_bytes;
    unsigned char *records; /* their prediction, which the visitor replaces with the truth */
};

typedef bool group_visitor(void *context, const struct coded_group *group);

/* Gives it the frame's counts. False if there is no memory, after which only a keyframe may follow. */
bool history_prepare(struct history *history, const struct recorded_frame *head);

/* Visits the prepared frame's groups in the body's order, until a visit fails. */
bool history_walk(const struct history *history, group_visitor *visit, void *context);

void history_free(struct history *history);
