/* A short cut for rows that could not be listed as plain, yet turn out to need little more: agents of unlike
 * heights that shoulder each other aside, and fast ones that are out of reach or have been stopped. It gives
 * the same bits as the full test. */
#pragma once
#include "daemon/engine/physics/kernels/capsules.h"

/* Covers the rounding of the full test. */
#define SURE_MARGIN 1.01f

/* False, with nothing added, if some lane needs the full test. Not for AVBD, whose sweeps decide its forces.
 */
INLINE bool add_shouldering_pair(const struct pair_source *source, const uint32_t *list,
                                 struct contacts *sums) {
    const struct rules *rules = source->rules;
    const struct bodies *own = &source->own,
                        other = load_bodies(&source->crowd->slots, 0, list, source->version);
    const struct sighting pair = sighting_of(source, &other);
    const struct capsules capsules = {pair.apart, pair.radius, own->spine, other.spine};
    const lanes height = lanes_abs(spine_gap(&capsules, pair.apart.z));
    const lanes3 step = scale3(pair.approach, lanes_splat(rules->h));
    const lanes swept_step = pair.radius * SWEPT_STEP,
                furthest = lanes_abs(step.x) + lanes_abs(step.y) + lanes_abs(step.z);

    const words traits = own->traits | other.traits, level = lanes_equal(height, lanes_zero());
    const words in_reach =
        lanes_less(pair.distance, (pair.radius + furthest + rules->touch_distance) * SURE_MARGIN);
    const words askew =
        ~level & (words_have(traits, TRAIT_FLYING) | ~lanes_equal(pair.approach.z, lanes_zero()));
    if (mask_any(in_reach & (words_have(traits, TRAIT_ELABORATE) | askew |
                             lanes_less(swept_step * swept_step, dot3(step, step)))))
        return false;

    struct contact contact = plain_contact(source, list, &pair);
    const lanes needed = lanes_select(level, pair.radius, room_needed(pair.radius, height));
    contact.depth =
        lanes_select(lanes_less(height, pair.radius), needed - pair.distance, lanes_splat(FAR_APART));
    (void)add_contact(source, list, &contact, true, sums);
    return true;
}
