/* page/recording.js reads the columns. */
#include "client/ctl/view/timeline.h"

#include "client/ctl/term/progress.h"

#define DEFAULT_DT_S (1.0f / 60) /* for refused frames at the very start */

/* The clock starts with the recording, whatever the range. Ticks that have no frame are taken to last as long
 * as the next one that has. */
static void read_clock(struct timeline *timeline) {
    const struct frame_range *range = timeline->range;
    const struct recording_info *info = recording_info(range->recording);
    uint64_t next_tick = recording_head(range->recording, 0)->tick;
    if (info->gap_count > 0 && info->gaps[0].first_tick < next_tick) next_tick = info->gaps[0].first_tick;
    float dt = DEFAULT_DT_S;
    for (size_t i = 0; i < range->first + range->count; i++) {
        const struct recorded_frame *head = recording_head(range->recording, i);
        if (head->dt > 0) dt = head->dt;
        if (i <= range->first) timeline->first_frame_s += (double)(head->tick + 1 - next_tick) * dt;
        if (i >= range->first) timeline->frames[i - range->first].dt = dt;
        next_tick = head->tick + 1;
    }
}

/* Returns the id of the agent under the highest pressure. */
static uint64_t summarise_agents(const struct recording_frame *frame, const struct map_axes *axes,
                                 struct frame_summary *summary) {
    uint64_t peak_id = 0;
    for (uint32_t i = 0; i < frame->head.agent_count; i++) {
        if (frame->agents[i].flags & JOSTLE_AGENT_DISABLED) continue;
        summary->agent_count++;
        const jostle_result *result = &frame->results[i];
        const float pressure = metres(axes, result->pressure);
        if (result->flags & JOSTLE_RESULT_REJECTED || !(pressure > summary->peak_pressure) ||
            !is_on_map(result, axes))
            continue;
        summary->peak_pressure = pressure;
        peak_id = frame->agents[i].id;
    }
    return peak_id;
}

static void add_frame(struct timeline *timeline, const struct recording_frame *frame, size_t number,
                      const struct map_axes *axes) {
    const uint64_t peak_id = summarise_agents(frame, axes, &timeline->frames[number]);
    const bool is_first = number == timeline->damaged_count;
    if (is_first) timeline->first_frame = number;
    timeline->last_frame = number;
    if (is_first || frame->head.solve_ns > frame_header(timeline->range, timeline->slowest_frame)->solve_ns)
        timeline->slowest_frame = number;
    if (is_first || timeline->frames[number].peak_pressure >
                        timeline->frames[timeline->peak_pressure_frame].peak_pressure) {
        timeline->peak_pressure_frame = number;
        timeline->peak_pressure_id = peak_id;
    }
}

bool timeline_read(struct timeline *timeline, const struct frame_range *range, struct impulse_log *impulses) {
    *timeline =
        (struct timeline){.range = range, .frames = calloc(range->count + 1, sizeof *timeline->frames)};
    if (!timeline->frames) return false;
    if (range->count > 0) read_clock(timeline);
    struct progress progress = progress_begin(stderr, "reading", (uint32_t)range->count, 0);
    bool has_memory = true;
    for (size_t number = 0; has_memory && number < range->count; number++) {
        const struct recording_frame *frame = read_frame(range, number);
        if (frame) {
            add_frame(timeline, frame, number, &impulses->axes);
            has_memory = impulse_log_add_frame(impulses, frame, (uint32_t)number);
        } else {
            timeline->frames[number].is_damaged = true;
            timeline->damaged_count++;
        }
        progress_show(&progress, (uint32_t)number + 1);
    }
    progress_end(&progress);
    return has_memory;
}

void timeline_free(struct timeline *timeline) { free(timeline->frames); }

static uint64_t tick_delta(const struct frame_range *range, size_t frame) {
    return frame_header(range, frame)->tick -
           (frame ? frame_header(range, frame - 1)->tick : range->first_tick);
}

static int32_t microseconds(uint64_t ns) { return round_saturating((double)ns / 1000); }

/* The columns are empty unless the game gave its own tick in some frame. */
static void add_game_ticks(struct section *section, const struct frame_range *range) {
    size_t count = 0;
    for (size_t frame = 0; frame < range->count && count == 0; frame++)
        if (frame_header(range, frame)->game_tick != 0) count = range->count;
    ADD_UINTS(section, "gameTickHigh", count, (uint32_t)(frame_header(range, i)->game_tick >> 32));
    ADD_UINTS(section, "gameTickLow", count, (uint32_t)frame_header(range, i)->game_tick);
}

bool timeline_pack(const struct timeline *timeline, struct section *section) {
    const struct frame_range *range = timeline->range;
    const struct recording_info *info = recording_info(range->recording);
    const struct frame_summary *frames = timeline->frames;
    const uint32_t peak_id[] = {(uint32_t)(timeline->peak_pressure_id >> 32),
                                (uint32_t)timeline->peak_pressure_id};
    section_clear(section);
    section_add_number(section, "firstTick", (double)range->first_tick);
    section_add_number(section, "lastTick", (double)range->last_tick);
    section_add_number(section, "firstFrameSeconds", timeline->first_frame_s);
    section_add_number(section, "peakPressureFrame", (double)timeline->peak_pressure_frame);
    ADD_UINTS(section, "peakPressureId", 2, peak_id[i]);
    ADD_DOUBLES(section, "tickDelta", range->count, tick_delta(range, i));
    add_game_ticks(section, range);
    ADD_FLOATS(section, "dt", range->count, frames[i].dt);
    ADD_INTS(section, "solveUs", range->count, microseconds(frame_header(range, i)->solve_ns));
    ADD_UINTS(section, "agentCount", range->count, frames[i].agent_count);
    ADD_BFLOAT16S(section, "peakPressure", range->count, to_bfloat16(frames[i].peak_pressure));
    ADD_UINTS(section, "isDamaged", range->count, frames[i].is_damaged);
    ADD_DOUBLES(section, "gapFirst", info->gap_count, info->gaps[i].first_tick);
    ADD_DOUBLES(section, "gapLast", info->gap_count, info->gaps[i].last_tick);
    return section_compress(section);
}
