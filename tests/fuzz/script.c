/* Writes scripted frames into a ring, and makes the valid frames and levels that seed the fuzzers. */
#include "tests/fuzz/script.h"

#include "tests/support/fixture.h"
#include "tests/support/peer.h"
#include "tests/support/test_level.h"

/* Fills the whole array by repeating the records. */
static void fill_array(const struct ring *ring, enum frame_array array, uint64_t sequence,
                       const void *records, size_t size_bytes) {
    unsigned char *bytes = ring_array(ring, array, sequence);
    const size_t total_bytes = array_bytes(&ring->capacity, array);
    for (size_t at = 0; at < total_bytes; at += size_bytes)
        memcpy(bytes + at, records, total_bytes - at < size_bytes ? total_bytes - at : size_bytes);
}

static void spread_agents(const struct script_frame *frame, jostle_agent *agents, uint32_t agent_count) {
    for (uint32_t i = SCRIPT_AGENTS; i < agent_count; i++) {
        const jostle_agent *before = &agents[i - SCRIPT_AGENTS];
        agents[i].id = before->id + frame->id_step;
        for (int axis = 0; axis < 3; axis++)
            agents[i].position[axis] = before->position[axis] + frame->shift[axis];
    }
}

/* A frame with n levels names those with ids from 1 to n. */
static void name_levels(const struct ring *ring, uint64_t sequence) {
    for (uint32_t i = 0; i < SCRIPT_LEVELS; i++) ring_level_ids(ring, sequence)[i] = i + 1;
}

void script_submit(const struct script_frame *frame, const struct ring *ring, uint64_t sequence) {
    fill_array(ring, ARRAY_AGENTS, sequence, frame->agents, sizeof frame->agents);
    fill_array(ring, ARRAY_HANDOFFS, sequence, frame->handoffs, sizeof frame->handoffs);
    fill_array(ring, ARRAY_PROFILES, sequence, frame->profiles, sizeof frame->profiles);
    fill_array(ring, ARRAY_OBSTACLES, sequence, frame->obstacles, sizeof frame->obstacles);
    fill_array(ring, ARRAY_PUSHES, sequence, frame->pushes, sizeof frame->pushes);
    fill_array(ring, ARRAY_BLASTS, sequence, frame->blasts, sizeof frame->blasts);
    fill_array(ring, ARRAY_QUERIES, sequence, frame->queries, sizeof frame->queries);
    fill_array(ring, ARRAY_GOALS, sequence, frame->goals, sizeof frame->goals);
    fill_array(ring, ARRAY_AREAS, sequence, frame->areas, sizeof frame->areas);
    fill_array(ring, ARRAY_HOSTILITIES, sequence, frame->hostilities, sizeof frame->hostilities);
    fill_array(ring, ARRAY_ORDERS, sequence, frame->orders, sizeof frame->orders);
    spread_agents(frame, ring_array(ring, ARRAY_AGENTS, sequence), ring->capacity.agents);
    name_levels(ring, sequence);
    ring_submit(ring, sequence, &frame->header);
}

void script_continue(const struct ring *ring, uint64_t sequence) {
    const struct frame_header header = ring_read_header(ring, sequence - 1);
    const struct frame previous = ring_frame(ring, &header, sequence - 1);
    const struct frame_report *report = ring_report(ring, sequence - 1);
    for (enum frame_array array = 0; array < ARRAY_COUNT; array++) {
        const size_t size_bytes = array_is_input(array) ? array_bytes(&ring->capacity, array) : 0;
        if (size_bytes > 0) memcpy(ring_array(ring, array, sequence), previous.arrays[array], size_bytes);
    }
    jostle_apply(ring_array(ring, ARRAY_AGENTS, sequence), previous.results, report->counts.agents);
    if (report->counts.goals > 0)
        memcpy(ring_array(ring, ARRAY_ORDERS, sequence), previous.next_orders,
               array_bytes(&report->counts, ARRAY_ORDERS));
    name_levels(ring, sequence);
    ring_submit(ring, sequence, &header);
}

/* ---- Seeds */

static void add_sample_agents(struct script_frame *frame, uint32_t member) {
    static const uint16_t flags[SCRIPT_AGENTS] = {0,
                                                  JOSTLE_AGENT_HOLDS,
                                                  JOSTLE_AGENT_KINEMATIC,
                                                  JOSTLE_AGENT_FLYING,
                                                  JOSTLE_AGENT_OWN_FLOOR,
                                                  JOSTLE_AGENT_GHOST};
    for (uint32_t i = 0; i < SCRIPT_AGENTS; i++) {
        frame->agents[i] = (jostle_agent){.id = 1000 * member + i + 1,
                                          .position = {0.6 * i - 1.5, 0.5 * member - 3, 0},
                                          .velocity = {(float)i, 1, 0},
                                          .radius = 0.4f,
                                          .height = 1.8f,
                                          .mass = 80,
                                          .profile = (uint16_t)(i % SCRIPT_RECORDS),
                                          .team = (uint16_t)(i % 2),
                                          .flags = flags[i]};
        frame->handoffs[i] = (jostle_handoff){.desired_velocity = {-2, 1}, .max_acceleration = 10};
        frame->orders[i] =
            (jostle_order){.goal = i == 1 ? 0 : 1 + i / 3, .speed = 3, .offset = {i == 0 ? 1 : 0}};
    }
}

static void add_sample_records(struct script_frame *frame) {
    static const uint32_t queries[SCRIPT_RECORDS] = {JOSTLE_QUERY_SWEEP, JOSTLE_QUERY_SECTOR,
                                                     JOSTLE_QUERY_NEAREST};
    for (uint32_t i = 0; i < SCRIPT_RECORDS; i++) {
        frame->profiles[i] = jostle_default_profile(1.0f);
        frame->profiles[i].flags =
            (i + 1) | (i == 1 ? JOSTLE_PROFILE_STAYS_ON_GROUND : 0) | (i < 2 ? JOSTLE_PROFILE_AVOIDS : 0);
        frame->profiles[i].friction = frame->profiles[i].ally_softness = 0.25f * (float)i;
        frame->obstacles[i] = (jostle_obstacle){.position = {1.5 * i - 1.5, -2, 0.5},
                                                .half_extents = {0.7f, 0.7f, 0.7f},
                                                .velocity = {0, -1},
                                                .angular_velocity = {0, 0, 1},
                                                .id = 10 + i,
                                                .shape = JOSTLE_SHAPE_SPHERE + i};
        frame->pushes[i] = (jostle_push){.id = i + 1, .impulse = {300, -20}};
        frame->blasts[i] = (jostle_blast){.position = {i, -3, 1}, .radius = 3, .impulse = 40, .flags = i};
        frame->queries[i] = (jostle_query){.kind = queries[i],
                                           .position = {-4, -3, 1.5},
                                           .direction = {1, 0, -0.2f},
                                           .distance = 12,
                                           .radius = i == 0 ? 0.25f : 0,
                                           .half_angle = i == 1 ? 0.5f : 0,
                                           .max_hits = 4};
    }
}

/* Two goals share an id. The first obstacle stands still, so routes go around it. */
static void add_sample_navigation(struct script_frame *frame) {
    for (uint32_t i = 0; i < SCRIPT_RECORDS; i++) {
        frame->goals[i] =
            (jostle_goal){.position = {2.0 * i - 1, 1}, .radius = 0.5f * (float)i, .id = i ? 2 : 1};
        frame->areas[i] =
            (jostle_area){.layer = 1U << i, .cost = 2, .flags = i == 2 ? JOSTLE_AREA_BARRED : 0};
    }
    frame->obstacles[0].velocity[1] = frame->obstacles[0].angular_velocity[2] = 0;
    frame->queries[SCRIPT_QUERIES - 1] = (jostle_query){.kind = JOSTLE_QUERY_PATH,
                                                        .position = {-2, -5},
                                                        .direction = {1, 6},
                                                        .distance = 1.8f,
                                                        .radius = 0.4f,
                                                        .max_hits = 3};
}

/* A frame with one level has these in place of some of the above. */
static void add_sample_combat(struct script_frame *frame) {
    frame->header.flags = JOSTLE_FRAME_HASH_INPUTS;
    frame->header.counts.hostilities = SCRIPT_RECORDS;
    for (uint32_t i = 0; i < SCRIPT_RECORDS; i++) {
        frame->hostilities[i] = (jostle_hostility){(uint16_t)i, 1, i % 2};
        frame->blasts[i].flags |= JOSTLE_BLAST_SHIELDED | JOSTLE_BLAST_REPORTS;
        frame->profiles[i].max_steering_speed = frame->profiles[i].ground_friction = (float)i;
        frame->queries[i].filter =
            (jostle_filter){frame->agents[i].id, .team = 1, .team_rule = JOSTLE_TEAM_HOSTILE};
        frame->queries[i].flags = JOSTLE_QUERY_FROM_AGENT | (i > 0 ? JOSTLE_QUERY_IN_SIGHT : 0);
    }
    frame->obstacles[2].flags = JOSTLE_OBSTACLE_SENSOR;
    frame->queries[0].kind = JOSTLE_QUERY_GROUND;
    frame->queries[1].kind = JOSTLE_QUERY_BOX;
    frame->queries[1].radius = 2;
}

struct script_frame sample_frame(uint32_t member, uint32_t agent_count, uint32_t level_count) {
    struct script_frame frame = {.header = {.dt = 1.0f / 60,
                                            .counts = {.agents = agent_count,
                                                       .profiles = SCRIPT_RECORDS,
                                                       .obstacles = SCRIPT_RECORDS,
                                                       .pushes = SCRIPT_RECORDS,
                                                       .blasts = SCRIPT_RECORDS,
                                                       .queries = SCRIPT_QUERIES},
                                            .level_count = level_count},
                                 .shift = {0.01, 0.25, 0},
                                 .id_step = SCRIPT_AGENTS};
    add_sample_agents(&frame, member);
    add_sample_records(&frame);
    add_sample_navigation(&frame);
    if (level_count % 2 == 1) add_sample_combat(&frame);
    return frame;
}

struct script_frame sample_frame_with_goals(uint32_t member, uint32_t agent_count, uint32_t level_count) {
    struct script_frame frame = sample_frame(member, agent_count, level_count);
    frame.header.counts.goals = frame.header.counts.areas = SCRIPT_RECORDS;
    return frame;
}

struct world_settings sample_settings(uint32_t solver) {
    const struct avbd_settings avbd = {2, DEFAULT_AVBD_PENALTY, DEFAULT_AVBD_ALPHA, DEFAULT_AVBD_BETA};
    return (struct world_settings){.substeps = 2,
                                   .solver = solver,
                                   .gravity = DEFAULT_GRAVITY,
                                   .units_per_metre = 1,
                                   .avbd = solver == JOSTLE_SOLVER_AVBD ? avbd : (struct avbd_settings){0}};
}

unsigned char *sample_level(uint32_t side, uint32_t flags, size_t *size_bytes) {
    struct test_level *test_level = test_level_make(side, 1);
    test_level->geometry.flags = flags;
    unsigned char *blob = pack_level(&test_level->geometry, size_bytes);
    test_level_free(test_level);
    return blob;
}
