/* Reads the benchmark's command line into a plan, and lists the trials that the plan calls for. */
#include "tests/bench/plan.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "client/ctl/cli/format.h"
#include "config/text/keyword.h"
#include "config/text/number.h"
#include "shm/validate/ranges.h"

const struct peer_entry peer_entries[PEER_COUNT] = {
    [PEER_BOX2D3] = {"box2d3", "Box2D v3", "set BOX2D3_PREFIX to an installed copy", false},
    [PEER_BOX3D] = {"box3d", "Box3D", "set BOX3D_PREFIX to an installed copy", false},
    [PEER_BOX2D2] = {"box2d2", "Box2D 2.4", "install libbox2d-dev and g++", true},
    [PEER_BULLET] = {"bullet", "Bullet", "install libbullet-dev and g++", true},
};

const struct peer_entry study_peer_entries[STUDY_PEER_COUNT] = {
    [PEER_JOLT] = {"jolt", "Jolt", "set JOLT_PREFIX to an installed copy", false},
    [PEER_RVO2] = {"rvo2", "RVO2", "set RVO2_PREFIX to an installed copy", false},
    [PEER_DETOUR] = {"detour", "Detour", "install librecast-dev and g++", false},
};

bool peer_find(const struct peer_entry *peer, struct program_path *path) {
    char relative[32];
    (void)snprintf(relative, sizeof relative, "peers/%s", peer->name);
    return program_find_beside(relative, path);
}

enum { DEFAULT_ROUNDS = 3, MAX_ROUNDS = 99 };

struct item {
    char text[64];
};

/* Returns the next item of a comma-separated list and advances `*list`, which becomes NULL after the last
 * item. */
static struct item next_item(const char **list) {
    const size_t length = strcspn(*list, ",");
    struct item item;
    (void)snprintf(item.text, sizeof item.text, "%.*s", (int)length, *list);
    *list = (*list)[length] == ',' ? *list + length + 1 : NULL;
    return item;
}

/* A NULL list selects every name. */
static bool read_set(const char *flag, const char *list, const char *const *names, size_t name_count,
                     bool *chosen, struct error *error) {
    const bool all = !list || matches_keyword(list, "all");
    for (size_t i = 0; i < name_count; i++) chosen[i] = all;
    while (!all && list) {
        size_t index;
        if (!argument_choice(flag, next_item(&list).text, names, name_count, &index, error)) return false;
        chosen[index] = true;
    }
    return true;
}

static bool read_peers(const char *list, struct plan *plan, struct error *error) {
    plan->peers_named = list != NULL;
    if (list && matches_keyword(list, "none")) return true;
    const char *names[PEER_COUNT + STUDY_PEER_COUNT];
    for (int kind = 0; kind < PEER_COUNT; kind++) names[kind] = peer_entries[kind].name;
    for (int peer = 0; peer < STUDY_PEER_COUNT; peer++)
        names[PEER_COUNT + peer] = study_peer_entries[peer].name;
    bool chosen[PEER_COUNT + STUDY_PEER_COUNT];
    if (!read_set("--peers", list, names, PEER_COUNT + STUDY_PEER_COUNT, chosen, error)) return false;
    memcpy(plan->peers, chosen, sizeof plan->peers);
    memcpy(plan->study_peers, chosen + PEER_COUNT, sizeof plan->study_peers);

    /* Presence is checked once, here, so that a driver that disappears during the run is an error rather than
     * a missing row. */
    struct program_path path;
    for (int kind = 0; kind < PEER_COUNT; kind++)
        plan->peers_absent[kind] = plan->peers[kind] && !peer_find(&peer_entries[kind], &path);
    for (int peer = 0; peer < STUDY_PEER_COUNT; peer++)
        plan->study_peers_absent[peer] =
            plan->study_peers[peer] && !peer_find(&study_peer_entries[peer], &path);
    return true;
}

bool plan_has_study_peer(const struct plan *plan, enum study_peer peer) {
    return plan->study_peers[peer] && !plan->study_peers_absent[peer];
}

void plan_print_if_absent(const struct plan *plan, enum study_peer peer) {
    const struct peer_entry *entry = &study_peer_entries[peer];
    if (plan->study_peers_absent[peer])
        printf("  absent:   %s, which is not measured; %s\n", entry->title, entry->how_to_get);
}

static bool read_sizes(const char *list, struct plan *plan, struct error *error) {
    if (list) plan->size_count = 0;
    while (list) {
        if (plan->size_count == PLAN_MAX_SIZES)
            return error_set(error, "--agents: at most %d sizes", PLAN_MAX_SIZES);
        const struct item item = next_item(&list);
        if (plan->size_count > 0 && strspn(item.text, "0") > 0 && strlen(item.text) == 3)
            return error_set(error, "--agents: commas separate sizes here; write 10k or 10_000");
        if (!argument_count("--agents", item.text, 1, MAX_AGENTS, &plan->sizes[plan->size_count++], error))
            return false;
    }
    return true;
}

/* With neither option, selects the basic scenes and every study. With only one, selects nothing from the
 * other. */
static bool read_work(const char *scenes, const char *studies, struct plan *plan, struct error *error) {
    static const char *const study_names[STUDY_COUNT] = {
        "speed",    "curve",     "game",    "settings", "scaling",   "hard",    "siege",
        "walk",     "levels",    "craters", "queries",  "solvers",   "service", "store",
        "embedded", "recording", "route",   "pairs",    "avoidance", "cross",   "city"};
    const size_t scene_count = scenes ? ALL_SCENE_COUNT : studies ? 0 : SCENE_COUNT;
    const size_t study_count = studies || !scenes ? STUDY_COUNT : 0;
    return read_set("--scenes", scenes, scene_names, scene_count, plan->scenes, error) &&
           read_set("--studies", studies, study_names, study_count, plan->studies, error);
}

uint32_t plan_largest_size(const struct plan *plan) {
    uint32_t largest = 0;
    for (uint32_t i = 0; i < plan->size_count; i++)
        largest = plan->sizes[i] > largest ? plan->sizes[i] : largest;
    return largest;
}

uint32_t plan_size_up_to(const struct plan *plan, uint32_t max) {
    return plan_largest_size(plan) < max ? plan_largest_size(plan) : max;
}

uint32_t plan_tenth_up_to(const struct plan *plan, uint32_t max) {
    const uint32_t tenth = (plan_largest_size(plan) + PLAN_SIZE_STEP - 1) / PLAN_SIZE_STEP;
    return tenth < max ? tenth : max;
}

double plan_scaled_time_s(const struct plan *plan, double limit_s) {
    return plan->frame_count < SCENE_FRAMES ? limit_s * plan->frame_count / SCENE_FRAMES : limit_s;
}

bool plan_is_standard(const struct plan *plan, uint32_t min_size) {
    return plan_largest_size(plan) >= min_size && plan->frame_count == SCENE_FRAMES && plan->substeps == 0 &&
           plan->solver == 0;
}

/* Rejects a crowd that is too large now, rather than after minutes of other trials. */
static bool check_sizes(const struct plan *plan, struct error *error) {
    const struct run_spec hardest = {.scene = SCENE_SWARM,
                                     .agent_count = plan_largest_size(plan),
                                     .has_queries =
                                         plan->studies[STUDY_QUERIES] || plan->studies[STUDY_SETTINGS]};
    for (int scene = 0; scene < ALL_SCENE_COUNT; scene++) {
        const bool runs = plan->scenes[scene] || (scene == SCENE_SIEGE && plan->studies[STUDY_SIEGE]) ||
                          (scene == SCENE_TOWN_CAMP && plan->studies[STUDY_GAME]);
        const struct run_spec spec = plan_trial(plan, (enum scene_kind)scene, hardest.agent_count);
        if (runs && !run_spec_check(&spec, error)) return false;
    }
    if ((plan->studies[STUDY_SCALING] || plan->studies[STUDY_CURVE]) &&
        hardest.agent_count > MAX_AGENTS / PLAN_SIZE_STEP)
        return error_set(error,
                         "--agents: scaling and curve also run %d times as many, and a world has room for %s",
                         PLAN_SIZE_STEP, format_number(MAX_AGENTS).text);
    return run_spec_check(&hardest, error);
}

/* Checks now that the file is writable. Append mode preserves an existing plot until the new one is ready. */
static bool read_plot(const char *path, struct plan *plan, struct error *error) {
    plan->plot_path = path;
    if (!path) return true;
    if (!plan->studies[STUDY_CURVE]) return error_set(error, "--plot needs the study curve");
    FILE *file = fopen(path, "ae");
    if (file && fclose(file) == 0) return true;
    return error_set(error, "--plot: cannot write %s: %s", path, strerror(errno));
}

static bool read_folders(struct plan *plan, struct error *error) {
    const bool needs_meshes = plan->studies[STUDY_WALK] || plan->studies[STUDY_PAIRS];
    const bool needs_maps = plan->studies[STUDY_ROUTE] || plan->studies[STUDY_CITY];
    return (!needs_meshes || data_folder_find("WALK_MESHES", &plan->meshes, error)) &&
           (!needs_maps || data_folder_find("GRID_MAPS", &plan->maps, error));
}

bool plan_read(const struct arguments *arguments, struct plan *plan, struct error *error) {
    *plan = (struct plan){.sizes = {SMALL_CROWD, LARGE_CROWD},
                          .size_count = 2,
                          .round_count = DEFAULT_ROUNDS,
                          .frame_count = SCENE_FRAMES};
    return read_work(arguments_text(arguments, "--scenes"), arguments_text(arguments, "--studies"), plan,
                     error) &&
           read_sizes(arguments_text(arguments, "--agents"), plan, error) && check_sizes(plan, error) &&
           read_peers(arguments_text(arguments, "--peers"), plan, error) &&
           arguments_count(arguments, "--rounds", 1, MAX_ROUNDS, &plan->round_count, error) &&
           arguments_count(arguments, "--frames", 1, MAX_RUN_FRAMES, &plan->frame_count, error) &&
           read_substeps_flag(arguments, &plan->substeps, error) &&
           read_solver_flag(arguments, &plan->solver, error) &&
           read_plot(arguments_text(arguments, "--plot"), plan, error) && read_folders(plan, error);
}

struct run_spec plan_trial(const struct plan *plan, enum scene_kind scene, uint32_t agent_count) {
    return (struct run_spec){.scene = scene,
                             .agent_count = agent_count,
                             .frame_count = plan->frame_count,
                             .substeps = plan->substeps,
                             .solver = plan->solver};
}

size_t plan_study_trials(const struct plan *plan, struct run_spec trials[PLAN_MAX_STUDY_TRIALS]) {
    static const struct {
        uint32_t studies; /* a bit for each study that needs the trial */
        struct run_spec spec;
    } rows[PLAN_MAX_STUDY_TRIALS] = {
        {1 << STUDY_QUERIES, {.scene = SCENE_SWARM}},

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
        const struct run_spec *row = &rows[i].spec;
        struct run_spec *spec = &trials[count++];
        *spec = plan_trial(plan, row->scene, plan_largest_size(plan));
        spec->has_queries = row->has_queries;
        if (row->scene != SCENE_PRESS) continue;
        spec->solver = row->solver;
        spec->substeps = row->substeps;
        if (spec->agent_count > PRESS_CROWD) spec->agent_count = PRESS_CROWD;
    }
    return count;
}

bool plan_has_peer(const struct plan *plan, enum peer_kind kind) {
    return plan->peers[kind] && !plan->peers_absent[kind];
}

bool plan_includes(const struct plan *plan, enum peer_kind kind, const struct run_spec *spec) {
    if (!plan_has_peer(plan, kind) || (int)spec->scene >= SCENE_COUNT) return false;
    if (plan->peers_named || spec->agent_count <= SMALL_CROWD) return true;
    return !peer_entries[kind].is_slow && spec->scene == SCENE_SWARM; /* a large trial takes a peer minutes */
}

struct spec_list {
    struct comparison_spec *specs;
    size_t count;
};

static struct comparison_spec *find_or_add(const struct plan *plan, struct spec_list *list,
                                           enum scene_kind scene, uint32_t agent_count) {
    for (struct comparison_spec *spec = list->specs; spec < list->specs + list->count; spec++)
        if (spec->spec.scene == scene && spec->spec.agent_count == agent_count) return spec;
    list->specs[list->count] = (struct comparison_spec){.spec = plan_trial(plan, scene, agent_count)};
    return &list->specs[list->count++];
}

static void add_scene(const struct plan *plan, struct spec_list *list, enum scene_kind scene,
                      uint32_t agent_count) {
    struct comparison_spec *spec = find_or_add(plan, list, scene, agent_count);
    for (enum peer_kind kind = 0; kind < PEER_COUNT; kind++)
        spec->peers[kind] |= plan_includes(plan, kind, &spec->spec);
}

/* Adds only the trials and peers that the speed targets need, even if --peers names others. */
static void add_speed_study(const struct plan *plan, struct spec_list *list) {
    const uint32_t large = plan_largest_size(plan), small = (large + PLAN_SIZE_STEP - 1) / PLAN_SIZE_STEP;
    static const enum scene_kind scenes[PLAN_SPEED_COMPARISONS] = {SCENE_SWARM, SCENE_SWARM, SCENE_CLASH,
                                                                   SCENE_MARCH};
    for (int i = 0; i < PLAN_SPEED_COMPARISONS; i++)
        find_or_add(plan, list, scenes[i], i == 0 ? small : large)->peers[PEER_BOX2D3] |=
            plan_has_peer(plan, PEER_BOX2D3);
    find_or_add(plan, list, SCENE_SWARM, large)->peers[PEER_BOX3D] |= plan_has_peer(plan, PEER_BOX3D);
}

/* The largest size runs without peers, since one would take most of an hour on it. */
static void add_curve_study(const struct plan *plan, struct spec_list *list) {
    uint32_t size = plan_largest_size(plan);
    find_or_add(plan, list, SCENE_SWARM, PLAN_SIZE_STEP * size);
    for (int i = 1; i < PLAN_CURVE_SIZES && size > 0; i++, size /= PLAN_SIZE_STEP)
        add_scene(plan, list, SCENE_SWARM, size);
}

size_t plan_comparisons(const struct plan *plan, struct comparison_spec specs[PLAN_MAX_COMPARISONS]) {
    struct spec_list list = {specs, 0};
    for (uint32_t size = 0; size < plan->size_count; size++)
        for (int scene = 0; scene < ALL_SCENE_COUNT; scene++)
            if (plan->scenes[scene]) add_scene(plan, &list, (enum scene_kind)scene, plan->sizes[size]);
    if (plan->studies[STUDY_SPEED]) add_speed_study(plan, &list);
    if (plan->studies[STUDY_CURVE]) add_curve_study(plan, &list);
    return list.count;
}
