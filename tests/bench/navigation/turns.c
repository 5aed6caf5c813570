/* Alternates between the sides of a comparison. */
#include "tests/bench/navigation/turns.h"

#include "tests/bench/comparison.h"

static bool take_turn(const struct side *side, uint32_t first, uint32_t frame_count, struct error *error) {
    for (uint32_t frame = first; frame < first + TURN_FRAMES && frame < frame_count; frame++)
        if (interrupt_pending() || !side->step(side->context, frame + TIMED_FRAMES >= frame_count, error))
            return false;
    return true;
}

bool play_in_turns(const struct plan *plan, const char *title, uint32_t round, const struct side *sides,
                   size_t side_count, struct error *error) {
    char label[96];
    (void)snprintf(label, sizeof label, "%s, round %u of %u", title, round, plan->round_count);
    struct progress progress = progress_begin(stderr, label, plan->frame_count, 1);
    bool played = true;
    for (uint32_t first = 0; played && first < plan->frame_count; first += TURN_FRAMES) {
        for (size_t i = 0; played && i < side_count; i++)
            played = take_turn(&sides[i], first, plan->frame_count, error);
        progress_show(&progress,
                      first + TURN_FRAMES < plan->frame_count ? first + TURN_FRAMES : plan->frame_count);
    }
    progress_end(&progress);
    return played;
}
