/* What a stride's contacts do to a character's velocity: stopping, friction and bouncing. */
#pragma once
#include "daemon/engine/physics/character/controller.h"

/* Whether a character with this upward speed stays on its support. */
static inline bool keeps_to(const struct character *character, const struct profile_rules *profile,
                            const struct support *support, float rising) {
    const float limit = profile->motion.fall_speed < 0.0f ? 0.0f : character->view.rules->takeoff_speed;
    return is_standing(support) && rising - support->contact.velocity.z <= limit;
}

/* Corrects the move's velocity, and adds to its flags and impacts. */
void respond_to_stride(const struct character *character, struct character_move *move,
                       const struct stride *stride, const struct stride_result *result);
