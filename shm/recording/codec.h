/* Codes the body of a recorded frame against the previous frame. Records are taken in groups, and each group
 * is XORed with a prediction. The output is a bit mask of the byte positions that differ in any record,
 * followed by one plane for each such position, which holds that byte of every record. Most of a frame is
 * equal to its prediction and takes no space, so a compressor has little left to read. */
#pragma once
#include "shm/base/array.h"
#include "shm/recording/format.h"

/* Returns the counts of the head's input arrays, and the capacity for events. */
struct record_counts recorded_counts(const struct recorded_frame *head);
void recorded_set_counts(struct recorded_frame *head, const struct record_counts *counts);

/* Whether a frame with these FRAME_* flags stores the array. */
bool is_array_recorded(enum frame_array array, uint32_t flags);

/* How many records of the array the frame stores. */
uint32_t recorded_length(const struct recorded_frame *head, enum frame_array array);

/* The largest size that the frame's body can have before compression. */
uint64_t frame_body_bound(const struct recorded_frame *head);

/* The codec treats a frame's members as one more array. */
enum { CODED_MEMBERS = ARRAY_COUNT, CODED_ARRAY_COUNT };

/* The previous frame's records. The encoder and the decoder each keep one, which starts zeroed. */
struct frame_history {
    struct array arrays[CODED_ARRAY_COUNT];
};

/* Sizes the history for the next frame. Returns false without memory, after which only a keyframe may follow.
 */
bool history_prepare(struct frame_history *history, const struct recorded_frame *head);

/* These two follow history_prepare, and leave the frame's records in the history. The first returns the
 * body's size. The second fails unless the body has exactly the size that its content implies. */
size_t history_encode(struct frame_history *history, const struct recording_frame *frame,
                      unsigned char *body);
bool history_decode(struct frame_history *history, const unsigned char *body, size_t body_bytes);

void history_free(struct frame_history *history);

/* XXH64 with seed 0. It is written here because the embedded library may link nothing but libc. */
uint64_t checksum_of(const void *bytes, size_t size_bytes);
