/* What `make bench` runs. docs/performance.md gives the method. */
#include "client/ctl/command.h"
#include "client/ctl/interrupt.h"
#include "tests/bench/table.h"

static bool run_plan(const struct plan *plan, struct problem *problem) {
    struct daemon_summary daemon;
    if (!contest_describe_daemon(&daemon, problem)) return false;
    table_print_heading(plan, &daemon);

    struct contest contests[PLAN_MAX_SIZES * ALL_SCENE_COUNT + PLAN_MAX_STUDY_TRIALS];
    size_t contest_count = 0;
    for (uint32_t size = 0; size < plan->size_count; size++) {
        for (int scene = 0; scene < ALL_SCENE_COUNT; scene++) {
            if (!plan->scenes[scene]) continue;
            const struct trial trial = plan_trial(plan, (enum scene_kind)scene, plan->sizes[size]);
            if (!contest_run(plan, &trial, &contests[contest_count], problem)) return false;
            table_print_contest(&contests[contest_count++]);
        }
    }
    size_t study_count;
    if (!contest_run_studies(plan, contests + contest_count, &study_count, problem)) return false;
    table_print_studies(contests + contest_count, study_count);
    struct service service = {0};
    if (plan->studies[STUDY_SERVICE] && !service_run(plan, &service, problem)) return false;
    struct store_study store = {0};
    if (plan->studies[STUDY_STORE] && !store_study_run(plan, &store, problem)) return false;
    struct embedded_study embedded = {0};
    if (plan->studies[STUDY_EMBEDDED] && !embedded_study_run(plan, &embedded, problem)) return false;
    struct recording_study recording = {0};
    if (plan->studies[STUDY_RECORDING] && !recording_study_run(plan, &recording, problem)) return false;
    table_print_ending(contests, contest_count + study_count, &service, &store, &embedded, &recording);
    return true;
}

static enum exit_code run_benchmark(const struct arguments *arguments, struct problem *problem) {
    struct plan plan;
    if (!plan_read(arguments, &plan, problem)) return CODE_USAGE;
    interrupt_catch();
    return run_plan(&plan, problem) ? CODE_DONE : CODE_FAILED;
}

static const struct command benchmark = {
    .summary = "Time the benchmark scenes through a private daemon, beside other engines",
    .details = "Give options as make bench BENCH_ARGS='--scenes swarm'. Commas separate a list.\n"
               "With neither --scenes nor --studies, it runs the first four scenes and every study.\n",
    .flags = {{"--scenes", "LIST", "of march, clash, swarm, press and siege, or all", false},
              {"--studies", "LIST",
               "of siege, queries, solvers, service, store, embedded and recording, or all", false},
              {"--agents", "LIST", "the sizes of the crowd (default: 10k,100k)", false},
              {"--peers", "LIST", "of box2d3, box3d, box2d2 and bullet, or all, or none", false},
              {"--rounds", "N", "how often the sides take turns (default: 3)", false},
              {"--frames", "N", "in a round; the last 120 are timed (default: 420)", false},
              {"--substeps", "N", "jostle's, in a frame (default: the daemon's)", false},
              {"--solver", "NAME", "jostle's: pbd or avbd (default: the daemon's)", false}},
    .run = run_benchmark,
};

int main(int argc, char **argv) {
    return (int)command_execute(&benchmark, "benchmark", argc > 0 ? argv + 1 : argv);
}
