/* Adds pushes and blasts to a begun frame, from any threads. Relaxed operations are enough: the game must
 * order its threads' calls before the submit, as it must their writes to the frame's arrays. */
#include <string.h>

#include "client/lib/error.h"
#include "client/lib/world.h"
#include "shm/validate/gameplay_check.h"

static jostle_status check_call(const char *function, const jostle_frame *frame, const void *record) {
    if (!frame || !record)
        return client_fail(JOSTLE_E_INVALID, "%s: %s is NULL", function, frame ? "the record" : "frame");
    const struct slot *slot = (const struct slot *)frame;
    if (atomic_load_explicit(&slot->sequence, memory_order_relaxed) == 0)
        return client_fail(JOSTLE_E_INVALID, "%s: the frame has been submitted; begin the next", function);
    return link_require(&slot->world->link, FEATURE_EXTRAS, "pushes and blasts");
}

static jostle_status append(struct slot *slot, enum extra extra, const void *record, size_t record_bytes) {
    const bool is_push = extra == EXTRA_PUSHES;
    const uint32_t room = room_for(slot->world, extra);
    const uint64_t index =
        atomic_fetch_add_explicit(is_push ? &slot->push_count : &slot->blast_count, 1, memory_order_relaxed);
    if (index >= room)
        return client_fail(JOSTLE_E_CAPACITY, "the frame is full: the world was opened with max_%s %u",
                           extra_rule(extra).name, room);
    unsigned char *records = ring_array(&slot->world->link.ring, is_push ? SECTION_PUSHES : SECTION_BLASTS,
                                        atomic_load_explicit(&slot->sequence, memory_order_relaxed));
    memcpy(records + index * record_bytes, record, record_bytes);
    return JOSTLE_OK;
}

jostle_status jostle_add_push(jostle_frame *frame, const jostle_push *push) {
    const jostle_status status = check_call("jostle_add_push", frame, push);
    if (status != JOSTLE_OK) return status;
    struct slot *slot = (struct slot *)frame;
    struct error error;
    if (!check_push(push, slot->world->options.units_per_metre, &error))
        return client_fail(JOSTLE_E_INVALID, "%s", error.text);
    return append(slot, EXTRA_PUSHES, push, sizeof *push);
}

jostle_status jostle_add_blast(jostle_frame *frame, const jostle_blast *blast) {
    const jostle_status status = check_call("jostle_add_blast", frame, blast);
    if (status != JOSTLE_OK) return status;
    struct slot *slot = (struct slot *)frame;
    struct error error;
    if (!check_blast(blast, slot->world->options.units_per_metre, &error))
        return client_fail(JOSTLE_E_INVALID, "%s", error.text);
    return append(slot, EXTRA_BLASTS, blast, sizeof *blast);
}
