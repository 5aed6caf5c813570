/* The program that `make bench` runs: it carries out the plan, and prints the report on standard output.
 * README.md in this folder describes the method. */
#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "client/ctl/bench/measure.h"
#include "client/ctl/bench/runner.h"
#include "client/ctl/cli/command.h"
#include "client/ctl/cli/format.h"
#include "client/ctl/cli/process.h"
#include "tests/bench/comparison.h"
#include "tests/bench/navigation/avoidance.h"
#include "tests/bench/navigation/city.h"
#include "tests/bench/navigation/pairs.h"
#include "tests/bench/navigation/route.h"
#include "tests/bench/studies/craters.h"
#include "tests/bench/studies/curve.h"
#include "tests/bench/studies/embedded.h"
#include "tests/bench/studies/game_frames.h"
#include "tests/bench/studies/levels.h"
#include "tests/bench/studies/recording.h"
#include "tests/bench/studies/scaling.h"
#include "tests/bench/studies/service.h"
#include "tests/bench/studies/store.h"
#include "tests/bench/studies/walk.h"

/* The results of the studies that do not consist of comparisons. A study that did not run is all zero. */
struct study_results {
    struct game_frames_study game_frames;
    struct scaling_study scaling;
    struct walk_study walk;
    struct levels_study levels;
    struct craters_study craters;
    struct service_study service;
    struct store_study store;
    struct embedded_study embedded;
    struct recording_study recording;
    struct route_study route;
    struct pairs_study pairs;
    struct avoidance_study avoidance;
    struct city_study city;
};

#ifdef __clang__
#define COMPILER "clang " __clang_version__
#else
#define COMPILER "gcc " __VERSION__
#endif

enum { SIDE_WIDTH = 11, STUDY_WIDTH = 43 };

static void print_processor(void) {
    char line[256], name[128] = "an unnamed processor";
    FILE *file = fopen("/proc/cpuinfo", "re");
    while (file && fgets(line, sizeof line, file))
        if (sscanf(line, "model name : %127[^\n]", name) == 1) break;
    if (file) (void)fclose(file);
    (void)fputs(name, stdout);
}

static void print_hardware(const struct daemon_summary *daemon) {
    struct utsname system = {0};
    uname(&system);
    printf("hardware: ");
    print_processor();
    printf(" (%s), %s on cores %s, %s; %s %s; %s\n", system.machine,
           format_count(daemon->worker_count, "worker").text, daemon->cores, daemon->isa, system.sysname,
           system.release, COMPILER);
}

static void print_absent_peers(const struct plan *plan) {
    for (int kind = 0; kind < PEER_COUNT; kind++) {
        if (plan->peers_absent[kind])
            printf("absent:   %s, which is not measured; %s\n", peer_entries[kind].title,
                   peer_entries[kind].how_to_get);
    }
}

/* Prints the machine, the method, and the peers that are not installed. */
static void print_heading(const struct plan *plan, const struct daemon_summary *daemon) {
    printf("jostle %s benchmark\n", daemon->release);
    print_hardware(daemon);
    printf("method:   the last %u of %s; each side's best median of %s\n",
           plan->frame_count < TIMED_FRAMES ? plan->frame_count : TIMED_FRAMES,
           format_count(plan->frame_count, "frame").text, format_count(plan->round_count, "round").text);
    if (!plan->peers_named)
        printf("          above %s agents only Box2D v3 and Box3D run, on swarm and for the bars; --peers "
               "lifts that\n",
               format_number(SMALL_CROWD).text);
    print_absent_peers(plan);
    (void)fflush(stdout);
}

static void print_titles(int width) {
    printf("  %-*s%10s%10s%11s%7s%10s", width, "", "median ms", "p99 ms", "overlap %", "p99 %", "core m/s");
}

static void print_figures(int width, const char *side, const struct run_stats *stats) {
    printf("  %-*s%10.2f%10.2f%11.2f%7.2f%10.3f", width, side, stats->median_ms, stats->p99_ms,
           stats->overlap.mean_percent, stats->overlap.p99_percent, stats->core_speed);
}

static void print_comparison(const struct comparison *comparison) {
    const struct run_result *jostle = &comparison->jostle;
    printf("\n%s (jostle: %s, hash %016" PRIx64 ")\n", run_label(&comparison->spec).text,
           format_count(jostle->substeps, "substep").text, jostle->hash);
    print_titles(SIDE_WIDTH);
    printf("%16s\n", "time / jostle's");
    print_figures(SIDE_WIDTH, "jostle", &jostle->stats);
    putchar('\n');
    for (int kind = 0; kind < PEER_COUNT; kind++) {
        if (!comparison->peer_ran[kind]) continue;
        const struct run_stats *stats = &comparison->peers[kind].stats;
        print_figures(SIDE_WIDTH, peer_entries[kind].title, stats);
        printf("%16.1f\n", stats->median_ms / jostle->stats.median_ms);
    }
    report_workload(&comparison->spec, jostle);
    report_passes(jostle);
    report_memory(jostle->resident_bytes, comparison->spec.agent_count);
    (void)fflush(stdout);
}

static void print_study_row(const struct comparison *comparison) {
    char name[160];
    (void)snprintf(name, sizeof name, "%s, %s", run_label(&comparison->spec).text,
                   format_count(comparison->jostle.substeps, "substep").text);
    print_figures(STUDY_WIDTH, name, &comparison->jostle.stats);
    putchar('\n');
}

static void print_studies(const struct comparison *comparisons, size_t comparison_count) {
    if (comparison_count == 0) return;
    puts("\nStudies");
    print_titles(STUDY_WIDTH);
    putchar('\n');
    for (size_t i = 0; i < comparison_count; i++) print_study_row(&comparisons[i]);
    for (const struct comparison *comparison = comparisons; comparison < comparisons + comparison_count;
         comparison++) {
        if (comparison->spec.scene == SCENE_PRESS) continue;
        printf("\n%s\n", run_label(&comparison->spec).text);
        report_workload(&comparison->spec, &comparison->jostle);
        report_passes(&comparison->jostle);
    }
}

static void print_peer_settings(const struct comparison *comparisons, size_t comparison_count) {
    const char *heading = "\nPeers\n";
    for (int kind = 0; kind < PEER_COUNT; kind++) {
        size_t i = 0;
        while (i < comparison_count && !comparisons[i].peer_ran[kind]) i++;
        if (i == comparison_count) continue;
        printf("%s  %-12s%s\n", heading, peer_entries[kind].title, comparisons[i].peers[kind].description);
        heading = "";
    }
}

static void print_target(const char *description, struct judgement judgement) {
    static const char *const verdicts[] = {
        [VERDICT_MET] = "met", [VERDICT_MISSED] = "NOT MET", [VERDICT_NOT_JUDGED] = "not judged"};
    printf("  %s\n    %s: %s\n", description, verdicts[judgement.verdict], judgement.evidence);
}

static void print_navigation_targets(const struct study_results *results) {
    print_target(route_target_description, route_target_judge(&results->route));
    print_target(pairs_target_description, pairs_target_judge(&results->pairs));
    for (enum avoidance_target target = 0; target < AVOIDANCE_TARGET_COUNT; target++)
        print_target(avoidance_target_descriptions[target],
                     avoidance_target_judge(target, &results->avoidance));
    for (enum city_target target = 0; target < CITY_TARGET_COUNT; target++)
        print_target(city_target_descriptions[target], city_target_judge(target, &results->city));
}

/* Prints the peers' settings and the verdict on every target. */
static void print_targets(const struct comparison *comparisons, size_t comparison_count,
                          const struct study_results *results) {
    print_peer_settings(comparisons, comparison_count);
    puts("\nBars");
    for (int i = 0; i < TARGET_COUNT; i++)
        print_target(targets[i].description, target_judge(&targets[i], comparisons, comparison_count));
    for (enum game_frames_target target = 0; target < GAME_FRAMES_TARGET_COUNT; target++)
        print_target(game_frames_target_descriptions[target],
                     game_frames_target_judge(target, &results->game_frames));
    for (enum scaling_target target = 0; target < SCALING_TARGET_COUNT; target++)
        print_target(scaling_target_descriptions[target], scaling_target_judge(target, &results->scaling));
    print_target(walk_target_description, walk_target_judge(&results->walk));
    for (enum levels_target target = 0; target < LEVELS_TARGET_COUNT; target++)
        print_target(levels_target_descriptions[target], levels_target_judge(target, &results->levels));
    print_target(craters_target_description, craters_target_judge(&results->craters));
    for (int i = 0; i < SERVICE_TARGET_COUNT; i++)
        print_target(service_targets[i].description,
                     service_target_judge(&service_targets[i], &results->service));
    for (enum store_target target = 0; target < STORE_TARGET_COUNT; target++)
        print_target(store_target_descriptions[target], store_target_judge(target, &results->store));
    print_target(embedded_target_description, embedded_target_judge(&results->embedded));
    print_target(recording_target_description, recording_target_judge(&results->recording));
    print_navigation_targets(results);
}

/* ---- Running the plan */

static bool run_other_studies(const struct plan *plan, struct study_results *results, struct error *error) {
    const bool *chosen = plan->studies;
    return game_frames_study_run(plan, &results->game_frames, error) &&
           scaling_study_run(plan, &results->scaling, error) &&
           (!chosen[STUDY_WALK] || walk_study_run(plan, &results->walk, error)) &&
           (!chosen[STUDY_LEVELS] || levels_study_run(plan, &results->levels, error)) &&
           (!chosen[STUDY_CRATERS] || craters_study_run(plan, &results->craters, error)) &&
           (!chosen[STUDY_SERVICE] || service_study_run(plan, &results->service, error)) &&
           (!chosen[STUDY_STORE] || store_study_run(plan, &results->store, error)) &&
           (!chosen[STUDY_EMBEDDED] || embedded_study_run(plan, &results->embedded, error)) &&
           (!chosen[STUDY_RECORDING] || recording_study_run(plan, &results->recording, error)) &&
           (!chosen[STUDY_ROUTE] || route_study_run(plan, &results->route, error)) &&
           (!chosen[STUDY_PAIRS] || pairs_study_run(plan, &results->pairs, error)) &&
           avoidance_study_run(plan, &results->avoidance, error) &&
           (!chosen[STUDY_CITY] || city_study_run(plan, &results->city, error));
}

static bool run_plan(const struct plan *plan, struct error *error) {
    struct daemon_summary daemon;
    if (!describe_built_daemon(&daemon, error)) return false;
    print_heading(plan, &daemon);

    struct comparison_spec specs[PLAN_MAX_COMPARISONS];
    struct comparison comparisons[PLAN_MAX_COMPARISONS + PLAN_MAX_STUDY_TRIALS];
    const size_t comparison_count = plan_comparisons(plan, specs);
    for (size_t i = 0; i < comparison_count; i++) {
        if (!comparison_run(plan, &specs[i], &comparisons[i], error)) return false;
        print_comparison(&comparisons[i]);
    }
    if (plan->studies[STUDY_CURVE] && !curve_report(plan, comparisons, comparison_count, error)) return false;
    size_t study_count;
    if (!comparison_run_studies(plan, comparisons + comparison_count, &study_count, error)) return false;
    print_studies(comparisons + comparison_count, study_count);
    struct study_results results = {0};
    if (!run_other_studies(plan, &results, error)) return false;
    print_targets(comparisons, comparison_count + study_count, &results);
    return true;
}

static enum exit_code run_benchmark(const struct arguments *arguments, struct error *error) {
    struct plan plan;
    if (!plan_read(arguments, &plan, error)) return CODE_USAGE;
    interrupt_catch();
    return run_plan(&plan, error) ? CODE_DONE : CODE_FAILED;
}

static const struct command benchmark = {
    .summary = "Time the benchmark scenes through a private daemon, beside other engines",
    .details = "Give options as make bench BENCH_ARGS='--scenes swarm'. Commas separate a list.\n"
               "With neither --scenes nor --studies, it runs the first four scenes and every study.\n"
               "The studies walk and pairs also take the .obj files in the folder that $WALK_MESHES names.\n"
               "The studies route and city need the .map and .map.scen files in the folder $GRID_MAPS.\n",
    .flags =
        {{"--scenes", "LIST", "of those that jostlectl bench --help lists, or all", false},
         {"--studies", "LIST",
          "of speed, curve, game, settings, scaling, hard, siege, walk, levels, craters, queries, "
          "solvers, service, store, embedded, recording, route, pairs, avoidance, cross and city, or all",
          false},
         {"--agents", "LIST", "the sizes of the crowd (default: 10k,100k)", false},
         {"--peers", "LIST", "of box2d3, box3d, box2d2, bullet, jolt, rvo2 and detour, or all, or none",
          false},
         {"--rounds", "N", "how often the sides take turns (default: 3)", false},
         {"--frames", "N", "in a round; the last 120 are timed (default: 420)", false},
         {"--substeps", "N", "jostle's, in a frame, or auto (default: the daemon's)", false},
         {"--solver", "NAME", "jostle's: pbd or avbd (default: the daemon's)", false},
         {"--plot", "FILE", "write the study curve there, as an SVG", false}},
    .run = run_benchmark,
};

int main(int argc, char **argv) {
    return (int)command_execute(&benchmark, "benchmark", argc > 0 ? argv + 1 : argv);
}
