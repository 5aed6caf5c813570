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

bool plan_read(const struct arguments *arguments, struct plan *plan, struct problem *problem) {
    *plan = (struct plan){.sizes = {SMALL_CROWD, LARGE_CROWD},
                          .size_count = 2,
                          .round_count = DEFAULT_ROUNDS,
                          .frame_count = SCENE_FRAMES};
    return read_set("--scenes", arguments_text(arguments, "--scenes"), scene_names, SCENE_COUNT, plan->scenes,
                    problem) &&
           read_sizes(arguments_text(arguments, "--agents"), plan, problem) &&
           read_peers(arguments_text(arguments, "--peers"), plan, problem) &&
           arguments_count(arguments, "--rounds", 1, MAX_ROUNDS, &plan->round_count, problem) &&
           arguments_count(arguments, "--frames", 1, TRIAL_MAX_FRAMES, &plan->frame_count, problem) &&
           arguments_count(arguments, "--substeps", 1, MAX_SUBSTEPS, &plan->substeps, problem);
}

bool plan_includes(const struct plan *plan, enum peer_kind kind, const struct trial *trial) {
    if (!plan->peers[kind] || plan->peers_absent[kind]) return false;
    if (plan->peers_named || trial->agent_count <= SMALL_CROWD) return true;
    return !peer_entries[kind].is_slow && trial->scene == SCENE_SWARM; /* a peer takes minutes on each */
}
