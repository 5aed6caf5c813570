/* Chooses the frames that a page has room for, about evenly spaced. It forecasts their sizes from a few that
 * it packs beforehand, and corrects itself by the room that is really left. */
#pragma once
#include "client/ctl/view/excerpt.h"
#include "client/ctl/view/still.h"

enum { THINNING_STRETCHES = 8, MOST_STILLS = 30000 };

struct thinning {
    const struct excerpt *excerpt;
    double bytes_per_weight[THINNING_STRETCHES];
    double ahead_bytes;  /* forecast, for all the frames after the one chosen last */
    uint64_t last_bytes; /* more than the last frame should take */
};

/* The excerpt has a frame, and frame 0 counts as chosen. Uses the still as scratch. False if memory runs out.
 */
bool thinning_begin(struct thinning *thinning, const struct excerpt *excerpt, struct still *still);

/* Chooses the frame after this one, which is not the last. The last is never passed over. */
size_t thinning_next(struct thinning *thinning, size_t frame, uint64_t room_bytes, size_t room_stills);
