#include "tests/bench/plan.h"

#include <stdio.h>
#include <string.h>

#include "config/scalar.h"
#include "shm/ranges.h"

enum { DEFAULT_ROUNDS = 3, MAX_ROUNDS = 99 };

struct item {
    char text[64];
};

/* Moves past the next item of a list that commas separate. The list becomes NULL after the last. */
static struct item next_item(const char **list) {
    const size_t length = strcspn(*list, ",");
    struct item item;
    (void)snprintf(item.text, sizeof item.text, "%.*s", (int)length, *list);
    *list = (*list)[length] == ',' ? *list + length + 1 : NULL;
    return item;
}

/* An absent list chooses all. */
static bool read_set(const char *flag, const char *list, const char *const *names, size_t name_count,
                     bool *chosen, struct problem *problem) {
    const bool all = !list || is_word(list, "all");
    for (size_t i = 0; i < name_count; i++) chosen[i] = all;
    while (!all && list) {
        size_t index;
        if (!argument_choice(flag, next_item(&list).text, names, name_count, &index, problem)) return false;
        chosen[index] = true;
    }
    return true;
}

static bool read_peers(const char *list, struct plan *plan, struct problem *problem) {
    plan->peers_named = list != NULL;
    if (list && is_word(list, "none")) return true;
    const char *names[PEER_COUNT];
    for (int kind = 0; kind < PEER_COUNT; kind++) names[kind] = peer_entries[kind].name;
    if (!read_set("--peers", list, names, PEER_COUNT, plan->peers, problem)) return false;

    /* Decided once, so that a driver which vanishes in mid-run is an error and not a missing row. */
    struct program_path path;
    for (int kind = 0; kind < PEER_COUNT; kind++)
        plan->peers_absent[kind] = plan->peers[kind] && !peer_find((enum peer_kind)kind, &path);
    return true;
}

static bool read_sizes(const char *list, struct plan *plan, struct problem *problem) {
    if (list) plan->size_count = 0;
    while (list) {
        if (plan->size_count == PLAN_MAX_SIZES)
            return refuse(problem, "--agents: at most %d sizes", PLAN_MAX_SIZES);
        const struct item item = next_item(&list);
        if (plan->size_count > 0 && strspn(item.text, "0") > 0 && strlen(item.text) == 3)
            return refuse(problem, "--agents: commas separate sizes here; write 10k or 10_000");
        if (!argument_count("--agents", item.text, 1, MAX_WORLD_AGENTS, &plan->sizes[plan->size_count++],
                            problem))
            return false;
    }
    return true;
}

/* With neither list, all but siege of the scenes, which has its study. With one, nothing of the other. */
static bool read_work(const char *scenes, const char *studies, struct plan *plan, struct problem *problem) {
    static const char *const study_names[STUDY_COUNT] = {"siege", "queries",  "solvers",  "service",
                                                         "store", "embedded", "recording"};
    const size_t scene_count = scenes ? ALL_SCENE_COUNT : studies ? 0 : SCENE_COUNT;
    const size_t study_count = studies || !scenes ? STUDY_COUNT : 0;
    return read_set("--scenes", scenes, scene_names, scene_count, plan->scenes, problem) &&
           read_set("--studies", studies, study_names, study_count, plan->studies, problem);
}

uint32_t plan_largest_size(const struct plan *plan) {
    uint32_t largest = 0;
    for (uint32_t i = 0; i < plan->size_count; i++)
        largest = plan->sizes[i] > largest ? plan->sizes[i] : largest;
    return largest;
}

/* Now, and not after minutes of other trials. */
static bool check_sizes(const struct plan *plan, struct problem *problem) {
    const bool has_siege = plan->scenes[SCENE_SIEGE] || plan->studies[STUDY_SIEGE];
    const struct trial hardest = {.scene = has_siege ? SCENE_SIEGE : SCENE_SWARM,
                                  .agent_count = plan_largest_size(plan),
                                  .has_queries = plan->studies[STUDY_QUERIES]};
    return trial_check(&hardest, problem);
}

bool plan_read(const struct arguments *arguments, struct plan *plan, struct problem *problem) {
    *plan = (struct plan){.sizes = {SMALL_CROWD, LARGE_CROWD},
                          .size_count = 2,
                          .round_count = DEFAULT_ROUNDS,
                          .frame_count = SCENE_FRAMES};
    return read_work(arguments_text(arguments, "--scenes"), arguments_text(arguments, "--studies"), plan,
                     problem) &&
           read_sizes(arguments_text(arguments, "--agents"), plan, problem) && check_sizes(plan, problem) &&
           read_peers(arguments_text(arguments, "--peers"), plan, problem) &&
           arguments_count(arguments, "--rounds", 1, MAX_ROUNDS, &plan->round_count, problem) &&
           arguments_count(arguments, "--frames", 1, TRIAL_MAX_FRAMES, &plan->frame_count, problem) &&
           arguments_count(arguments, "--substeps", 1, MAX_SUBSTEPS, &plan->substeps, problem) &&
           trial_read_solver(arguments, &plan->solver, problem);
}

struct trial plan_trial(const struct plan *plan, enum scene_kind scene, uint32_t agent_count) {
    return (struct trial){.scene = scene,
                          .agent_count = agent_count,
                          .frame_count = plan->frame_count,
                          .substeps = plan->substeps,
                          .solver = plan->solver};
}

size_t plan_study_trials(const struct plan *plan, struct trial trials[PLAN_MAX_STUDY_TRIALS]) {
    static const struct {
        uint32_t studies; /* one bit for each that needs it */
        struct trial trial;
    } rows[PLAN_MAX_STUDY_TRIALS] = {
        {1 << STUDY_SIEGE | 1 << STUDY_QUERIES, {.scene = SCENE_SWARM}},
        {1 << STUDY_SIEGE, {.scene = SCENE_SIEGE}},
        {1 << STUDY_QUERIES, {.scene = SCENE_SWARM, .has_queries = true}},
        {1 << STUDY_QUERIES, {.scene = SCENE_CLASH}},
        {1 << STUDY_QUERIES, {.scene = SCENE_CLASH, .has_queries = true}},
        {1 << STUDY_SOLVERS, {.scene = SCENE_PRESS, .solver = JOSTLE_SOLVER_PBD, .substeps = 4}},
        {1 << STUDY_SOLVERS, {.scene = SCENE_PRESS, .solver = JOSTLE_SOLVER_PBD, .substeps = 8}},
        {1 << STUDY_SOLVERS, {.scene = SCENE_PRESS, .solver = JOSTLE_SOLVER_PBD, .substeps = 16}},
        {1 << STUDY_SOLVERS, {.scene = SCENE_PRESS, .solver = JOSTLE_SOLVER_AVBD, .substeps = 4}},
    };
    uint32_t chosen = 0;
    for (int study = 0; study < STUDY_COUNT; study++) chosen |= (uint32_t)plan->studies[study] << study;

    size_t count = 0;
    for (size_t i = 0; i < PLAN_MAX_STUDY_TRIALS; i++) {
        if (!(rows[i].studies & chosen)) continue;
        const struct trial *row = &rows[i].trial;
        struct trial *trial = &trials[count++];
        *trial = plan_trial(plan, row->scene, plan_largest_size(plan));
        trial->has_queries = row->has_queries;
        if (row->scene != SCENE_PRESS) continue;
        trial->solver = row->solver;
        trial->substeps = row->substeps;
        if (trial->agent_count > PRESS_CROWD) trial->agent_count = PRESS_CROWD;
    }
    return count;
}

bool plan_includes(const struct plan *plan, enum peer_kind kind, const struct trial *trial) {
    if (!plan->peers[kind] || plan->peers_absent[kind] || trial->scene == SCENE_SIEGE) return false;
    if (plan->peers_named || trial->agent_count <= SMALL_CROWD) return true;
    return !peer_entries[kind].is_slow && trial->scene == SCENE_SWARM; /* a peer takes minutes on each */
}
