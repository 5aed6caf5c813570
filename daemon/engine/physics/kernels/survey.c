/* Sums up what a chunk's accepted agents need of the grid. */
#include "daemon/engine/physics/kernels/names.h"

struct lane_survey {
    words low[2], high[2];
    lanes widest;
    words rejected_count;
};

static void merge_lanes(const struct lane_survey *sums, struct chunk *chunk) {
    int32_t low[2][LANE_COUNT], high[2][LANE_COUNT];
    float widest[LANE_COUNT];
    memcpy(low, sums->low, sizeof low);
    memcpy(high, sums->high, sizeof high);
    lanes_store(widest, sums->widest);
    for (uint32_t lane = 0; lane < LANE_COUNT; lane++)
        survey_include(&chunk->survey, (int32_t[2]){low[0][lane], low[1][lane]},
                       (int32_t[2]){high[0][lane], high[1][lane]}, widest[lane]);
    chunk->rejected_count = words_sum(sums->rejected_count);
}

void LANES_NAME(survey_chunk)(struct crowd *crowd, uint32_t task) {
    const struct footprints inputs = crowd->inputs;
    const uint32_t first = chunk_first(crowd, task), end = chunk_end(crowd, task);
    const words least = words_splat((uint32_t)INT32_MIN), most = words_splat(INT32_MAX);
    struct lane_survey sums = {.low = {most, most}, .high = {least, least}};
    for (uint32_t i = first; i < end; i += LANE_COUNT) {
        const words live = words_less(words_counting() + i, words_splat(end));
        const lanes reach = lanes_where(live, lanes_load(&inputs.reach[i]));
        const words accepted = lanes_over(reach, REACH_DISABLED), x = words_load(&inputs.x[i]),
                    y = words_load(&inputs.y[i]);
        sums.low[0] = words_select(accepted, words_min(x, sums.low[0]), sums.low[0]);
        sums.low[1] = words_select(accepted, words_min(y, sums.low[1]), sums.low[1]);
        sums.high[0] = words_select(accepted, words_max(x, sums.high[0]), sums.high[0]);
        sums.high[1] = words_select(accepted, words_max(y, sums.high[1]), sums.high[1]);
        sums.widest = lanes_max(sums.widest, reach);
        sums.rejected_count -= lanes_equal(reach, lanes_splat(REACH_REJECTED));
    }
    struct chunk chunk = {.rejected_count = 0};
    survey_clear(&chunk.survey);
    merge_lanes(&sums, &chunk);
    for (uint32_t i = first; i < end; i++)
        if (inputs.reach[i] > REACH_DISABLED) chunk.survey.bin_counts[reach_bin(inputs.reach[i])]++;
    crowd->chunks[task] = chunk;
}
