#include "client/ctl/view/thinning.h"

/* In agents. */
enum { FRAME_WEIGHT = 40, OBSTACLE_WEIGHT = 2 };
#define USUAL_BYTES_PER_WEIGHT 16.0

static double weight_of(const struct recorded_frame *head) {
    return FRAME_WEIGHT + (double)head->agent_count + OBSTACLE_WEIGHT * (double)head->obstacle_count;
}

static double forecast(const struct thinning *thinning, size_t frame) {
    return weight_of(excerpt_head(thinning->excerpt, frame)) *
           thinning->bytes_per_weight[frame * THINNING_STRETCHES / thinning->excerpt->count];
}

/* A frame that cannot be read leaves the sizes as they are. */
static bool try_frame(const struct excerpt *excerpt, size_t index, struct still *still, uint64_t *own_bytes,
                      uint64_t *roster_bytes) {
    struct error unused;
    const struct recording_frame *frame = recording_read(excerpt->recording, excerpt->first + index, &unused);
    const struct axes axes = axes_of(&recording_info(excerpt->recording)->world.settings);
    if (!frame) return true;
    if (!still_take(still, frame, &axes)) return false;
    *own_bytes = parcel_page_bytes(&still->motion) + parcel_page_bytes(&still->detail);
    *roster_bytes = parcel_page_bytes(&still->roster);
    return true;
}

bool thinning_begin(struct thinning *thinning, const struct excerpt *excerpt, struct still *still) {
    *thinning = (struct thinning){.excerpt = excerpt};
    uint64_t roster_bytes = 0, own_bytes = 0;
    if (!try_frame(excerpt, 0, still, &own_bytes, &roster_bytes)) return false;
    for (size_t stretch = 0; stretch < THINNING_STRETCHES; stretch++) {
        const size_t frame = (2 * stretch + 1) * excerpt->count / (2 * THINNING_STRETCHES);
        const double weight = weight_of(excerpt_head(excerpt, frame));
        const uint64_t roster_before = roster_bytes;
        own_bytes = (uint64_t)(weight * USUAL_BYTES_PER_WEIGHT);
        if (!try_frame(excerpt, frame, still, &own_bytes, &roster_bytes)) return false;
        /* A roster of the same size is very likely the same, and so shared. */
        thinning->bytes_per_weight[stretch] =
            (double)(own_bytes + (roster_bytes == roster_before ? 0 : roster_bytes)) / weight;
    }
    if (!try_frame(excerpt, excerpt->count - 1, still, &own_bytes, &roster_bytes)) return false;
    thinning->last_bytes = own_bytes + roster_bytes;
    for (size_t frame = 1; frame < excerpt->count; frame++)
        thinning->ahead_bytes += forecast(thinning, frame);
    return true;
}

size_t thinning_next(struct thinning *thinning, size_t frame, uint64_t room_bytes, size_t room_stills) {
    const double ahead = (double)(thinning->excerpt->count - 1 - frame);
    const double stride = fmax(thinning->ahead_bytes / ((double)room_bytes + 1), ahead / (double)room_stills);
    const size_t next = frame + (size_t)fmin(ceil(stride), ahead);
    while (frame < next) thinning->ahead_bytes -= forecast(thinning, ++frame);
    return next;
}
