/* Takes a character out of geometry that it overlaps, such as a building that has appeared around it. */
#pragma once
#include "daemon/engine/physics/character/character.h"

struct overlap_summary {
    float max_depth;
    bool is_buried;  /* in a solid, which it must walk out of */
    bool is_trapped; /* it is buried, and every way out is blocked */
};

/* Turns the body's present contacts that are deeper than the depth into its overlaps, for a stride of the
 * duration. Ground within a step is left out unless asked for, since the character simply steps onto it. */
struct overlap_summary find_overlaps(struct character *character, float min_depth, bool with_ground,
                                     float duration);
