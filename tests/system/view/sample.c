/* Builds the frames that sample.h describes, and writes them with the real encoder. */
#include "tests/system/view/sample.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "shm/base/clock.h"
#include "shm/protocol/level_format.h"
#include "shm/recording/encoder.h"
#include "tests/support/random.h"

enum { SAMPLE_AGENTS = 500, SAMPLE_GOALS = 3 };

struct writer {
    struct sample sample;
    FILE *file;
    struct encoder encoder;
    bool corrupts_block;
    float metre;
    int horizontal_axis, up_axis;
    uint64_t seed;
    jostle_agent agents[SAMPLE_AGENTS];
    jostle_handoff handoffs[SAMPLE_AGENTS];
    jostle_result results[SAMPLE_AGENTS];
    jostle_order orders[SAMPLE_AGENTS];
    jostle_goal goals[SAMPLE_GOALS];
    struct recorded_member members[2];
    jostle_push push;
    jostle_blast blast;
    struct recorded_level *bases;         /* the plain, and then each tile */
    struct level_edits *edits, *snapshot; /* the plain's now, and after game tick 5 */
};

static bool write_block(void *context, const void *bytes, size_t size_bytes) {
    const struct writer *writer = context;
    const int last = ((const unsigned char *)bytes)[size_bytes - 1];
    return fwrite(bytes, 1, size_bytes - 1, writer->file) == size_bytes - 1 &&
           fputc(last ^ writer->corrupts_block, writer->file) != EOF;
}

/* Agents are stored in descending order of id, so that the page has to sort them. */
static void place_agent(struct writer *writer, uint32_t k, uint32_t tick) {
    static const float pressures[] = {100, 1000, 10000};
    const uint32_t index = writer->sample.agent_count - 1 - k, kind = k % 3;
    const float metre = writer->metre;
    writer->agents[index] = (jostle_agent){.id = SAMPLE_FIRST_ID + k,
                                           .radius = metre,
                                           .height = 3 * metre,
                                           .mass = 75.0f,
                                           .profile = (uint16_t)(k % 2),
                                           .team = (uint16_t)(kind + 1)};
    writer->handoffs[index] = (jostle_handoff){.desired_velocity = {4 * metre}};
    jostle_result *result = &writer->results[index];
    *result = (jostle_result){.position = {(10.0 * k + kind * tick / 10.0) * metre},
                              .velocity = {(float)kind * metre},
                              .pressure = pressures[kind] * metre,
                              .flags = JOSTLE_RESULT_GROUNDED,
                              .contacts = (uint16_t)k};
    result->position[writer->horizontal_axis] = 5.0 * k * metre;
    result->position[writer->up_axis] = 2.0 * metre;
    for (int axis = 0; axis < 3 && writer->sample.is_noisy && k >= 3; axis++)
        result->position[axis] += random_below(&writer->seed, 1000000) / 1e3;
    memcpy(writer->agents[index].position, result->position, sizeof result->position);
    if (index < writer->sample.disabled_count && tick <= 10)
        writer->agents[index].flags = JOSTLE_AGENT_DISABLED;
    if (writer->sample.has_spikes && k == 2 && tick == 77) result->pressure = 50000 * metre;
    if (writer->sample.has_wind)
        writer->handoffs[index].impulse[0] = (float)random_uniform(&writer->seed, 0.1, 1) * metre;
}

static void add_impulses(struct writer *writer, struct recording_frame *frame) {
    const uint32_t index = writer->sample.agent_count - 2;
    const float metre = writer->metre;
    if (frame->head.tick == 13) writer->handoffs[index].impulse[0] = 150 * metre;
    writer->push = (jostle_push){.id = writer->agents[index].id};
    writer->push.impulse[writer->horizontal_axis] = 300 * metre;
    writer->blast =
        (jostle_blast){.radius = 4 * metre, .impulse = 450 * metre, .flags = JOSTLE_BLAST_NO_FALLOFF};
    memcpy(writer->blast.position, writer->agents[index].position, sizeof writer->blast.position);
    writer->blast.position[writer->horizontal_axis] += 3 * metre;
    writer->blast.position[writer->up_axis] += 1.5 * metre;
    frame->head.push_count = frame->head.tick == 37;
    frame->head.blast_count = frame->head.tick == 62;
    frame->pushes = &writer->push;
    frame->blasts = &writer->blast;
}

static uint64_t solve_ns(const struct sample *sample, uint32_t tick) {
    static const uint8_t spikes_ms[] = {[50] = 8, [51] = 6, [123] = 9, [171] = 4};
    if (!sample->has_spikes) return tick * NS_PER_MS;
    if (tick < sizeof spikes_ms && spikes_ms[tick] > 0) return spikes_ms[tick] * NS_PER_MS;
    return NS_PER_MS + mix64(tick) % (NS_PER_MS / 10);
}

static bool copy_into_blob(void *blob, const void *bytes, uint64_t size_bytes, uint64_t offset) {
    memcpy((char *)blob + offset, bytes, size_bytes);
    return true;
}

/* The caller frees the blob, which is NULL after a failure. */
static struct recorded_level pack_level(uint64_t hash, const jostle_heightfield *fields, uint32_t count) {
    const jostle_geometry level = {.size = sizeof level, .heightfield_count = count, .heightfields = fields};
    struct error error;
    uint64_t size_bytes = 0;
    void *blob = level_pack(&level, NULL, NULL, &size_bytes, &error) ? calloc(1, size_bytes) : NULL;
    if (blob) (void)level_pack(&level, copy_into_blob, blob, &size_bytes, &error);
    return (struct recorded_level){.hash = hash, .base_hash = hash, .blob = blob, .blob_bytes = size_bytes};
}

/* The version serves as the level's hash. */
static bool write_level(struct writer *writer, uint64_t version) {
    const uint32_t side = writer->sample.terrain_side;
    const size_t count = (size_t)side * side;
    float *heights = malloc(2 * count * sizeof *heights);
    if (!heights) return false;
    uint64_t seeds[2] = {0, version};
    for (size_t i = 0; i < 2 * count; i++) heights[i] = (float)random_uniform(&seeds[i >= count], -100, 0);
    const jostle_heightfield fields[2] = {
        {.position = {-(double)side}, .spacing = {1, 1}, .columns = side, .rows = side, .heights = heights},
        {.spacing = {1, 1}, .columns = side, .rows = side, .heights = heights + count}};
    const struct recorded_level level = pack_level(version, fields, 2);
    const bool written = level.blob && encoder_write_levels(&writer->encoder, version, &level, 1);
    free((void *)level.blob);
    free(heights);
    return written;
}

/* ---- A plain with craters, and tiles that stream */

enum { CRATER_SIDE = 16, CRATER_SPACING = 20, TILE_SIDE = 33, TILES_PER_ROW = 20, ROLLBACK_TICK = 11 };

static uint32_t game_tick_of(uint32_t tick) { return tick < ROLLBACK_TICK ? tick : tick - 5; }

/* Base 0 is the plain, and base k is tile k. */
static bool make_base(struct writer *writer, uint32_t k) {
    if (writer->bases[k].blob) return true;
    const uint32_t side = k == 0 ? writer->sample.plain_side : TILE_SIDE, row = k / TILES_PER_ROW;
    float *heights = calloc((size_t)side * side, sizeof *heights);
    if (!heights) return false;
    jostle_heightfield field = {
        .position = {-64, -64, 2}, .spacing = {1, 1}, .columns = side, .rows = side, .heights = heights};
    if (k > 0) {
        field.position[0] = 32.0 * (k % TILES_PER_ROW);
        field.position[1] = 100 + 32.0 * row;
        for (uint32_t i = 0; i < side * side; i++) heights[i] = (float)random_uniform(&writer->seed, 0, 0.2);
    }
    writer->bases[k] = pack_level(1 + k, &field, 1);
    free(heights);
    return writer->bases[k].blob != NULL;
}

static bool add_crater(struct writer *writer, uint32_t tick) {
    if (tick == 6) writer->snapshot = edits_retain(writer->edits);
    if (tick == ROLLBACK_TICK) {
        (void)edits_release(writer->edits);
        writer->edits = edits_retain(writer->snapshot);
    }
    float heights[CRATER_SIDE][CRATER_SIDE];
    for (int y = 0; y < CRATER_SIDE; y++)
        for (int x = 0; x < CRATER_SIDE; x++) {
            const float depth = fmaxf(8 - (float)((x - 8) * (x - 8) + (y - 8) * (y - 8)) / 7, 0);
            heights[y][x] = tick < ROLLBACK_TICK ? -depth : depth;
            if (writer->sample.is_noisy) heights[y][x] += (float)random_uniform(&writer->seed, 0, 1);
        }
    const uint32_t per_row = (writer->sample.plain_side - 4) / CRATER_SPACING, place = game_tick_of(tick) - 1;
    return edits_add_patch(&writer->edits,
                           &(jostle_patch){.heights = heights[0],
                                           .column = 4 + CRATER_SPACING * (place % per_row),
                                           .row = 4 + CRATER_SPACING * (place / per_row % per_row),
                                           .columns = CRATER_SIDE,
                                           .rows = CRATER_SIDE});
}

static bool write_changing_levels(struct writer *writer, struct recorded_frame *head) {
    const uint32_t tick = (uint32_t)head->tick, tile_count = writer->sample.tile_count;
    struct recorded_level *levels = calloc(1 + tile_count, sizeof *levels);
    bool is_made = levels && make_base(writer, 0) && add_crater(writer, tick);
    for (uint32_t i = 0; is_made && i < tile_count; i++) {
        is_made = make_base(writer, tick + i);
        levels[1 + i] = writer->bases[tick + i];
    }
    head->flags |= FRAME_HAS_LEVEL;
    head->game_tick = game_tick_of(tick);
    head->level_hash = mix64(tick);
    if (is_made) {
        levels[0] = writer->bases[0];
        levels[0].hash = head->level_hash + (tile_count > 0);
        levels[0].edits = writer->edits;
    }
    const bool written =
        is_made && encoder_write_levels(&writer->encoder, head->level_hash, levels, 1 + tile_count);
    free(levels);
    return written;
}

/* ---- Frames */

static void reject_two(struct writer *writer) {
    memset(&writer->results[0], 0xff, sizeof *writer->results);
    writer->agents[0].radius = writer->agents[0].mass = NAN;
    writer->agents[1].radius = 1e30f;
    writer->results[1].flags = JOSTLE_RESULT_REJECTED;
}

static void add_goals(struct writer *writer, struct recording_frame *frame) {
    const uint32_t last = writer->sample.agent_count - 1;
    for (uint32_t i = 0; i < SAMPLE_GOALS; i++) {
        writer->goals[i] = (jostle_goal){
            .position = {10.0 * (i + 1) * writer->metre}, .radius = 2 * writer->metre, .id = i + 1};
        writer->goals[i].position[writer->horizontal_axis] = 20.0 * writer->metre;
    }
    for (uint32_t k = 0; k <= last; k++)
        writer->orders[last - k] = (jostle_order){.goal = k % SAMPLE_GOALS + 1, .speed = 3 * writer->metre};
    writer->results[last - 1].flags |= JOSTLE_RESULT_ARRIVED;
    writer->results[last - 2].flags |= JOSTLE_RESULT_NO_ROUTE;
    frame->head.goal_count = SAMPLE_GOALS;
    frame->head.obstacle_count = frame->head.tick < 6 || frame->head.tick > 10;
    frame->goals = writer->goals;
    frame->orders = frame->next_orders = writer->orders;
}

static void share_world(struct writer *writer, struct recording_frame *frame) {
    for (uint32_t i = 0; i < SAMPLE_GOALS; i++) writer->goals[i].id = 1;
    for (uint32_t i = 0; i < frame->head.agent_count; i++) writer->orders[i].goal = 1;
    writer->members[0] = (struct recorded_member){.agent_count = 1, .goal_count = 1};
    writer->members[1] =
        (struct recorded_member){.agent_count = frame->head.agent_count - 1, .goal_count = SAMPLE_GOALS - 1};
    frame->head.member_count = 2;
    frame->members = writer->members;
}

static bool write_frame(struct writer *writer, uint32_t tick) {
    const struct sample *sample = &writer->sample;
    const float metre = writer->metre;
    for (uint32_t k = 0; k < sample->agent_count; k++) place_agent(writer, k, tick);
    if (sample->has_rejects) reject_two(writer);
    jostle_obstacle box = {.position = {10.0 * metre},
                           .half_extents = {2 * metre, 2 * metre, 2 * metre},
                           .shape = JOSTLE_SHAPE_BOX,
                           .flags = sample->has_sensor ? JOSTLE_OBSTACLE_SENSOR : 0};
    box.position[writer->horizontal_axis] = -10.0 * metre;
    const jostle_profile profiles[2] = {jostle_default_profile(metre), jostle_default_profile(metre)};
    struct recorded_member member = {.agent_count = sample->agent_count};
    struct recording_frame frame = {.head = {.tick = tick,
                                             .flags = sample->tick_step > 1 ? FRAME_RESULTS_ONLY : 0,
                                             .dt = 0.1f,
                                             .member_count = 1,
                                             .profile_count = sample->tick_step > 1 ? 0 : 2,
                                             .obstacle_count = 1,
                                             .agent_count = sample->agent_count,
                                             .solve_ns = solve_ns(sample, tick)},
                                    .members = &member,
                                    .profiles = profiles,
                                    .obstacles = &box,
                                    .agents = writer->agents,
                                    .handoffs = writer->handoffs,
                                    .results = writer->results};
    if (sample->has_goals) add_goals(writer, &frame);
    if (sample->is_shared) share_world(writer, &frame);
    if (sample->has_impulses) add_impulses(writer, &frame);
    if (sample->terrain_side > 0) {
        frame.head.flags |= FRAME_HAS_LEVEL;
        frame.head.level_hash = tick <= 10 ? 2 : 3;
        if ((tick == 1 || tick == 11) && !write_level(writer, frame.head.level_hash)) return false;
    }
    if (sample->plain_side > 0 && !write_changing_levels(writer, &frame.head)) return false;
    member.goal_count = frame.head.goal_count;
    if (tick == sample->refused_tick) {
        member = (struct recorded_member){.state = MEMBER_FAILED};
        frame.head = (struct recorded_frame){.tick = tick, .flags = FRAME_REFUSED, .member_count = 1};
    }
    writer->corrupts_block = tick == sample->damaged_tick;
    const bool written = encoder_write_frame(&writer->encoder, &frame);
    writer->corrupts_block = false;
    return written;
}

static bool write_all(struct writer *writer) {
    const struct sample *sample = &writer->sample;
    const struct world_settings settings = {.substeps = 4,
                                            .solver = JOSTLE_SOLVER_PBD,
                                            .units_per_metre = writer->metre,
                                            .up_axis = sample->is_in_centimetres ? JOSTLE_UP_Y : JOSTLE_UP_Z};
    struct recorded_world world = describe_recorded_world(&settings, sample->name);
    world.simulation_version += sample->version_offset;
    if (sample->tick_step > 1) world.max_rate = 10 / sample->tick_step;
    bool written =
        encoder_begin(&writer->encoder, &(struct recording_sink){write_block, NULL, writer}, &world, 1);
    for (uint32_t tick = 1; written && tick <= sample->last_tick; tick += sample->tick_step) {
        if (tick == sample->gap_first)
            written = encoder_write_gap(&writer->encoder, (struct recorded_gap){tick, sample->gap_last});
        else if (tick < sample->gap_first || tick > sample->gap_last)
            written = write_frame(writer, tick);
    }
    return written && (sample->is_cut_short || encoder_write_end(&writer->encoder));
}

bool sample_write(const char *path, struct sample sample) {
    static struct writer writer;
    if (sample.agent_count > SAMPLE_AGENTS) return false;
    if (sample.tick_step == 0) sample.tick_step = 1;
    writer = (struct writer){.sample = sample,
                             .file = fopen(path, "we"),
                             .metre = sample.is_in_centimetres ? 100.0f : 1.0f,
                             .horizontal_axis = sample.is_in_centimetres ? 2 : 1,
                             .up_axis = sample.is_in_centimetres ? 1 : 2,
                             .seed = 1};
    if (!writer.file) return false;
    const size_t base_count = (size_t)sample.last_tick + sample.tile_count + 1;
    writer.bases = calloc(base_count, sizeof *writer.bases);
    const bool written = writer.bases && write_all(&writer);
    for (size_t i = 0; writer.bases && i < base_count; i++) free((void *)writer.bases[i].blob);
    free(writer.bases);
    (void)edits_release(writer.edits);
    (void)edits_release(writer.snapshot);
    encoder_free(&writer.encoder);
    return fclose(writer.file) == 0 && written;
}
