#include "tests/support/troupe.h"

#include <stdlib.h>

#include "tests/support/fixture.h"
#include "tests/support/random.h"

static void give_level(struct player *player) {
    assert_ok(stage_create(player->world, 4, 1, &player->level));
}

struct troupe troupe_open(uint32_t agent_count, uint32_t member_count, jostle_options options) {
    options.size = sizeof options;
    options.max_agents = agent_count;
    options.max_events = 8 * agent_count;
    struct troupe troupe = {.game = game_open(agent_count, options),
                            .options = options,
                            .places = calloc(agent_count, sizeof *troupe.places),
                            .seed = agent_count};
    assert_non_null(troupe.places);
    troupe.whole.world = troupe.game.world;
    give_level(&troupe.whole);
    troupe.options.name = "troupe";
    while (troupe.count < member_count) troupe_join(&troupe);
    return troupe;
}

void troupe_close(struct troupe *troupe) {
    while (troupe->count > 0) troupe_leave(troupe, 0);
    game_close(&troupe->game);
    free(troupe->places);
}

void troupe_join(struct troupe *troupe) {
    struct player *member = &troupe->members[troupe->count++];
    *member = (struct player){0};
    assert_ok(jostle_open(&troupe->options, &member->world));
    give_level(member);
}

void troupe_leave(struct troupe *troupe, uint32_t member) {
    jostle_close(troupe->members[member].world);
    troupe->members[member] = troupe->members[--troupe->count];
}

/* ---- Dealing */

static void add_second_profile(jostle_frame *frame) {
    frame->profiles[frame->profile_count] = jostle_default_profile(1.0f);
    frame->profiles[frame->profile_count++].push_resistance = 3.0f;
    for (uint32_t i = 0; i < frame->agent_count; i += 3) frame->agents[i].profile = 1;
}

/* Odd members list the two profiles the other way round. */
static void begin_share(struct player *member, uint32_t number, const jostle_frame *whole) {
    assert_ok(jostle_begin_frame(member->world, &member->frame));
    jostle_frame *frame = member->frame;
    frame->level = member->level;
    frame->profile_count = 2;
    for (uint32_t i = 0; i < 2; i++) frame->profiles[i ^ number % 2] = whole->profiles[i];
    frame->query_count = whole->query_count;
    memcpy(frame->queries, whole->queries, whole->query_count * sizeof *whole->queries);
}

static jostle_frame *any_frame(struct troupe *troupe) {
    return troupe->members[random_below(&troupe->seed, troupe->count)].frame;
}

static void deal_agent(struct troupe *troupe, uint32_t agent) {
    const uint32_t member = random_below(&troupe->seed, troupe->count);
    jostle_frame *frame = troupe->members[member].frame;
    const uint32_t index = frame->agent_count++;
    troupe->places[agent] = (struct place){member, index};
    frame->agents[index] = troupe->whole.frame->agents[agent];
    frame->agents[index].profile ^= member % 2;
    frame->handoffs[index] = troupe->whole.frame->handoffs[agent];
}

void troupe_deal(struct troupe *troupe) {
    const struct busy_frame busy = fill_busy_frame(&troupe->game, troupe->whole.level);
    jostle_frame *whole = troupe->whole.frame = (jostle_frame *)busy.frame;
    add_second_profile(whole);
    for (uint32_t i = 0; i < troupe->count; i++) begin_share(&troupe->members[i], i, whole);
    for (uint32_t i = 0; i < whole->agent_count; i++) deal_agent(troupe, i);
    for (uint32_t i = 0; i < BUSY_PUSH_COUNT; i++)
        assert_ok(jostle_add_push(any_frame(troupe), &busy.pushes[i]));
    assert_ok(jostle_add_blast(any_frame(troupe), &busy.blast));
    jostle_frame *frame = any_frame(troupe);
    frame->obstacles[frame->obstacle_count++] = whole->obstacles[0];
    player_submit(&troupe->whole);
}

void player_submit(struct player *player) {
    player->output = NULL;
    assert_ok(jostle_submit(player->world, &player->sequence));
}

void troupe_start(struct troupe *troupe) {
    troupe_deal(troupe);
    for (uint32_t i = 0; i < troupe->count; i++) player_submit(&troupe->members[i]);
}

/* ---- Comparing */

static bool owns(const struct troupe *troupe, uint32_t member, uint64_t id) {
    return troupe->places[id - 1].member == member;
}

static void compare_events(const struct troupe *troupe, uint32_t member) {
    const jostle_output *whole = troupe->whole.output, *own = troupe->members[member].output;
    uint32_t count = 0;
    for (const jostle_event *event = whole->events; event < whole->events + whole->event_count; event++) {
        const bool owns_other =
            event->other_kind == JOSTLE_KIND_AGENT && owns(troupe, member, event->other_id);
        if (owns_other || owns(troupe, member, event->id))
            assert_memory_equal(&own->events[count++], event, sizeof *event);
    }
    assert_int_equal(own->event_count, count);
}

static void compare_answers(const struct troupe *troupe, uint32_t member) {
    const jostle_output *whole = troupe->whole.output, *own = troupe->members[member].output;
    assert_int_equal(own->query_count, whole->query_count);
    assert_memory_equal(own->answers, whole->answers, whole->query_count * sizeof *whole->answers);
    for (const jostle_answer *answer = whole->answers; answer < whole->answers + whole->query_count; answer++)
        for (uint32_t i = answer->first_hit; i < answer->first_hit + answer->hit_count; i++) {
            jostle_hit expected = whole->hits[i];
            if (expected.kind == JOSTLE_KIND_AGENT)
                expected.index =
                    owns(troupe, member, expected.id) ? troupe->places[expected.index].index : UINT32_MAX;
            assert_memory_equal(&own->hits[i], &expected, sizeof expected);
        }
}

static void compare(const struct troupe *troupe) {
    const jostle_output *whole = troupe->whole.output;
    for (uint32_t member = 0; member < troupe->count; member++) {
        const jostle_output *own = troupe->members[member].output;
        assert_int_equal(own->hash, whole->hash);
        assert_int_equal(own->tick, whole->tick);
        assert_int_equal(own->flags, 0);
        assert_int_equal(own->member_count, troupe->count);
        assert_int_equal(own->agent_count, troupe->members[member].frame->agent_count);
        compare_events(troupe, member);
        compare_answers(troupe, member);
    }
    for (uint32_t i = 0; i < whole->agent_count; i++) {
        const struct place place = troupe->places[i];
        assert_memory_equal(&troupe->members[place.member].output->results[place.index], &whole->results[i],
                            sizeof *whole->results);
    }
}

static bool has_output(struct player *player) {
    const jostle_status status = jostle_wait(player->world, player->sequence, 0, &player->output);
    if (status != JOSTLE_E_TIMEOUT) assert_ok(status);
    return status == JOSTLE_OK;
}

static bool all_have_output(struct troupe *troupe) {
    bool all = has_output(&troupe->whole);
    for (uint32_t i = 0; i < troupe->count; i++) all &= has_output(&troupe->members[i]);
    return all;
}

void troupe_finish(struct troupe *troupe) {
    AWAIT(all_have_output(troupe));
    compare(troupe);
    game_apply(&troupe->game, troupe->whole.output);
}

void troupe_play(struct troupe *troupe, uint32_t frame_count) {
    for (uint32_t i = 0; i < frame_count; i++) {
        troupe_start(troupe);
        troupe_finish(troupe);
    }
}
