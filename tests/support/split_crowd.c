/* Splits a frame among the members of a shared world, and compares their outputs with the unsplit frame's. */
#include "tests/support/split_crowd.h"

#include <stdlib.h>

#include "tests/support/fixture.h"
#include "tests/support/random.h"

static void create_level(struct split_client *client) {
    assert_ok(test_level_create(client->world, 4, 1, &client->level));
}

struct split_crowd split_crowd_open(uint32_t agent_count, uint32_t member_count, jostle_options options) {
    options.size = sizeof options;
    options.max_agents = agent_count;
    options.max_events = 8 * agent_count;
    struct split_crowd crowd = {.game = game_open(agent_count, options),
                                .options = options,
                                .locations = calloc(agent_count, sizeof *crowd.locations),
                                .seed = agent_count};
    assert_non_null(crowd.locations);
    crowd.whole.world = crowd.game.world;
    create_level(&crowd.whole);
    crowd.options.name = "split";
    while (crowd.count < member_count) split_crowd_join(&crowd);
    return crowd;
}

void split_crowd_close(struct split_crowd *crowd) {
    while (crowd->count > 0) split_crowd_leave(crowd, 0);
    game_close(&crowd->game);
    free(crowd->locations);
}

void split_crowd_join(struct split_crowd *crowd) {
    struct split_client *member = &crowd->members[crowd->count++];
    *member = (struct split_client){0};
    assert_ok(jostle_open(&crowd->options, &member->world));
    create_level(member);
}

void split_crowd_leave(struct split_crowd *crowd, uint32_t member) {
    jostle_close(crowd->members[member].world);
    crowd->members[member] = crowd->members[--crowd->count];
}

/* ---- Splitting a frame */

static void add_second_profile(jostle_frame *frame) {
    frame->profiles[frame->profile_count] = jostle_default_profile(1.0f);
    frame->profiles[frame->profile_count++].push_resistance = 3.0f;
    for (uint32_t i = 0; i < frame->agent_count; i += 3) frame->agents[i].profile = 1;
}

/* The members give one id to different goals, to check that a goal's id is local to its member's frame. */
static uint32_t local_goal_id(const struct split_crowd *crowd, uint32_t member, uint32_t id) {
    return id == 0 || crowd->keeps_goal_ids ? id : 1 + (id + member) % CROWD_GOAL_IDS;
}

static jostle_order local_order(const struct split_crowd *crowd, uint32_t member, jostle_order order) {
    order.goal = local_goal_id(crowd, member, order.goal);
    return order;
}

/* Odd members swap the two profiles, to check that a profile index is local to its member's frame. */
static void begin_member_frame(struct split_crowd *crowd, uint32_t number, const jostle_frame *whole) {
    struct split_client *member = &crowd->members[number];
    assert_ok(jostle_begin_frame(member->world, &member->frame));
    jostle_frame *frame = member->frame;
    frame->level = member->level;
    frame->profile_count = 2;
    for (uint32_t i = 0; i < 2; i++) frame->profiles[i ^ number % 2] = whole->profiles[i];
    frame->query_count = whole->query_count;
    memcpy(frame->queries, whole->queries, whole->query_count * sizeof *whole->queries);
    frame->goal_count = whole->goal_count;
    for (uint32_t i = 0; i < whole->goal_count; i++) {
        frame->goals[i] = whole->goals[i];
        frame->goals[i].id = local_goal_id(crowd, number, whole->goals[i].id);
    }
}

static jostle_frame *random_member_frame(struct split_crowd *crowd) {
    return crowd->members[random_below(&crowd->seed, crowd->count)].frame;
}

static void assign_agent(struct split_crowd *crowd, uint32_t agent) {
    const uint32_t member = random_below(&crowd->seed, crowd->count);
    jostle_frame *frame = crowd->members[member].frame;
    const uint32_t index = frame->agent_count++;
    crowd->locations[agent] = (struct agent_location){member, index};
    frame->agents[index] = crowd->whole.frame->agents[agent];
    frame->agents[index].profile ^= member % 2;
    frame->handoffs[index] = crowd->whole.frame->handoffs[agent];
    if (frame->orders) frame->orders[index] = local_order(crowd, member, crowd->whole.frame->orders[agent]);
}

void split_crowd_fill(struct split_crowd *crowd) {
    const struct busy_frame busy = fill_busy_frame(&crowd->game, crowd->whole.level);
    jostle_frame *whole = crowd->whole.frame = (jostle_frame *)busy.frame;
    add_second_profile(whole);
    for (uint32_t i = 0; i < crowd->count; i++) begin_member_frame(crowd, i, whole);
    for (uint32_t i = 0; i < whole->agent_count; i++) assign_agent(crowd, i);
    for (uint32_t i = 0; i < BUSY_PUSH_COUNT; i++)
        assert_ok(jostle_add_push(random_member_frame(crowd), &busy.pushes[i]));
    assert_ok(jostle_add_blast(random_member_frame(crowd), &busy.blast));
    for (uint32_t i = 0; i < whole->obstacle_count; i++) {
        jostle_frame *frame = random_member_frame(crowd);
        frame->obstacles[frame->obstacle_count++] = whole->obstacles[i];
    }
    for (uint32_t i = 0; i < whole->area_count; i++) {
        jostle_frame *frame = random_member_frame(crowd);
        frame->areas[frame->area_count++] = whole->areas[i];
    }
    split_client_submit(&crowd->whole);
}

void split_client_submit(struct split_client *client) {
    client->output = NULL;
    assert_ok(jostle_submit(client->world, &client->sequence));
}

void split_crowd_submit(struct split_crowd *crowd) {
    split_crowd_fill(crowd);
    for (uint32_t i = 0; i < crowd->count; i++) split_client_submit(&crowd->members[i]);
}

/* ---- Comparing the outputs */

static bool owns(const struct split_crowd *crowd, uint32_t member, uint64_t id) {
    return crowd->locations[id - 1].member == member;
}

static void compare_events(const struct split_crowd *crowd, uint32_t member) {
    const jostle_output *whole = crowd->whole.output, *own = crowd->members[member].output;
    uint32_t count = 0;
    for (const jostle_event *event = whole->events; event < whole->events + whole->event_count; event++) {
        const bool owns_other =
            event->other_kind == JOSTLE_KIND_AGENT && owns(crowd, member, event->other_id);
        if (owns_other || owns(crowd, member, event->id))
            assert_memory_equal(&own->events[count++], event, sizeof *event);
    }
    assert_int_equal(own->event_count, count);
}

static void compare_answers(const struct split_crowd *crowd, uint32_t member) {
    const jostle_output *whole = crowd->whole.output, *own = crowd->members[member].output;
    assert_int_equal(own->query_count, whole->query_count);
    assert_memory_equal(own->answers, whole->answers, whole->query_count * sizeof *whole->answers);
    for (const jostle_answer *answer = whole->answers; answer < whole->answers + whole->query_count; answer++)
        for (uint32_t i = answer->first_hit; i < answer->first_hit + answer->hit_count; i++) {
            jostle_hit expected = whole->hits[i];
            if (expected.kind == JOSTLE_KIND_AGENT)
                expected.index =
                    owns(crowd, member, expected.id) ? crowd->locations[expected.index].index : UINT32_MAX;
            assert_memory_equal(&own->hits[i], &expected, sizeof expected);
        }
}

static void compare(const struct split_crowd *crowd) {
    const jostle_output *whole = crowd->whole.output;
    for (uint32_t member = 0; member < crowd->count; member++) {
        const jostle_output *own = crowd->members[member].output;
        assert_int_equal(own->hash, whole->hash);
        assert_int_equal(own->tick, whole->tick);
        assert_int_equal(own->flags, 0);
        assert_int_equal(own->member_count, crowd->count);
        assert_int_equal(own->agent_count, crowd->members[member].frame->agent_count);
        compare_events(crowd, member);
        compare_answers(crowd, member);
    }
    for (uint32_t i = 0; i < whole->agent_count; i++) {
        const struct agent_location location = crowd->locations[i];
        const jostle_output *own = crowd->members[location.member].output;
        assert_memory_equal(&own->results[location.index], &whole->results[i], sizeof *whole->results);
        if (!whole->orders) continue;
        const jostle_order expected = local_order(crowd, location.member, whole->orders[i]);
        assert_memory_equal(&own->orders[location.index], &expected, sizeof expected);
    }
}

static bool has_output(struct split_client *client) {
    const jostle_status status = jostle_wait(client->world, client->sequence, 0, &client->output);
    if (status != JOSTLE_E_TIMEOUT) assert_ok(status);
    return status == JOSTLE_OK;
}

static bool all_have_output(struct split_crowd *crowd) {
    bool all = has_output(&crowd->whole);
    for (uint32_t i = 0; i < crowd->count; i++) all &= has_output(&crowd->members[i]);
    return all;
}

void split_crowd_finish(struct split_crowd *crowd) {
    AWAIT(all_have_output(crowd));
    compare(crowd);
    game_apply(&crowd->game, crowd->whole.output);
}

void split_crowd_play(struct split_crowd *crowd, uint32_t frame_count) {
    for (uint32_t i = 0; i < frame_count; i++) {
        split_crowd_submit(crowd);
        split_crowd_finish(crowd);
    }
}
