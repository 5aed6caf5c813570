/* Lists the impulses on each agent: those of its handoffs, of pushes and of blasts. It is given every frame,
 * including those that the page omits. page/impulses.js reads the columns.
 *
 * Ownership: borrows the geometry, which it builds only for frames with shielded blasts. Free it with
 * impulse_log_free. Trust:     a frame's records may hold anything. */
#pragma once
#include "client/ctl/view/derived/frame_geometry.h"
#include "client/ctl/view/map_units.h"

struct impulse_log {
    struct frame_geometry *geometry;
    struct map_axes axes;
    float metre;
    uint64_t budget_bytes;
    struct array impulses, targets;
    bool has_inputs; /* false if every frame has only results */
    bool is_out_of_memory;

    /* Beyond the budget, the impulses that change an agent's speed the least are omitted. */
    uint64_t total_count;
    float omitted_speed; /* the largest change that was omitted, in m/s */
};

struct impulse_log impulse_log_begin(struct frame_geometry *geometry, uint64_t budget_bytes);
void impulse_log_free(struct impulse_log *log);

/* `number` is the frame's in the page's timeline. Returns false if memory runs out. */
bool impulse_log_add_frame(struct impulse_log *log, const struct recording_frame *frame, uint32_t number);

/* Fills and compresses the section, which is within the budget unless no impulse is left. Returns false if
 * memory runs out. */
bool impulse_log_pack(struct impulse_log *log, struct section *section);
