#include "tests/bench/service/service.h"

#include <stdio.h>

static uint32_t scale_down(uint32_t count, uint32_t given, uint32_t standard) {
    const uint64_t scaled = given < standard ? (uint64_t)count * given / standard : count;
    return scaled > 0 ? (uint32_t)scaled : 1;
}

uint32_t service_shorten(const struct plan *plan, uint32_t count) {
    return scale_down(count, plan->frame_count, SCENE_FRAMES);
}

struct game service_game(const struct plan *plan, uint32_t agent_count) {
    return (struct game){.trial = plan_trial(plan, SCENE_SWARM,
                                             scale_down(agent_count, plan_largest_size(plan), LARGE_CROWD))};
}

void service_add_matches(const struct plan *plan, struct troupe *troupe, uint32_t count, bool in_step) {
    struct game game = service_game(plan, MATCH_AGENTS);
    game.is_paced = true;
    for (uint32_t i = 0; i < count; i++) {
        game.offset_ns = in_step ? 0 : i * TICK_NS / count;
        troupe->games[troupe->count++] = game;
    }
}

void service_add_members(struct troupe *troupe, struct game whole) {
    struct game member = whole;
    member.trial.agent_count = (whole.trial.agent_count + SHARING_MEMBERS - 1) / SHARING_MEMBERS;
    member.trial.member_count = SHARING_MEMBERS;
    for (; member.trial.member_index < SHARING_MEMBERS; member.trial.member_index++)
        troupe->games[troupe->count++] = member;
}

bool service_stage(const struct troupe *cast, service_watch *watch, void *context, struct error *error) {
    struct private_daemon daemon = {0};
    if (!contest_start_daemon(&daemon, error)) return false;
    struct troupe troupe = *cast;
    const bool watched =
        troupe_start(&troupe, daemon.socket.text, error) && watch(&troupe, &daemon, context, error);
    troupe_end(&troupe);
    return private_daemon_stop(&daemon, error) && watched;
}

bool service_run(const struct plan *plan, struct service *service, struct error *error) {
    static service_part *const parts[] = {study_matches,  study_neighbours, study_round_trips,
                                          study_restarts, study_idling,     study_sharing};
    struct daemon_summary daemon;
    if (!contest_describe_daemon(&daemon, error)) return false;
    *service = (struct service){.ran = true,
                                .is_standard = plan_largest_size(plan) >= LARGE_CROWD &&
                                               plan->frame_count >= SCENE_FRAMES && plan->substeps == 0 &&
                                               plan->solver == 0,
                                .worker_count = daemon.worker_count};
    puts("\nService");
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        (void)fflush(stdout);
        if (!parts[i](plan, service, error)) return false;
    }
    return true;
}
