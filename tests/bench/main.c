/* What `make bench` runs. docs/performance.md gives the method. */
#include "client/ctl/cli/command.h"
#include "client/ctl/cli/interrupt.h"
#include "tests/bench/curve.h"
#include "tests/bench/table.h"

static bool run_other_studies(const struct plan *plan, struct findings *findings, struct error *error) {
    const bool *chosen = plan->studies;
    return scaling_study_run(plan, &findings->scaling, error) &&
           (!chosen[STUDY_WALK] || walk_study_run(plan, &findings->walk, error)) &&
           (!chosen[STUDY_LEVELS] || levels_study_run(plan, &findings->levels, error)) &&
           (!chosen[STUDY_SERVICE] || service_run(plan, &findings->service, error)) &&
           (!chosen[STUDY_STORE] || store_study_run(plan, &findings->store, error)) &&
           (!chosen[STUDY_EMBEDDED] || embedded_study_run(plan, &findings->embedded, error)) &&
           (!chosen[STUDY_RECORDING] || recording_study_run(plan, &findings->recording, error));
}

static bool run_plan(const struct plan *plan, struct error *error) {
    struct daemon_summary daemon;
    if (!contest_describe_daemon(&daemon, error)) return false;
    table_print_heading(plan, &daemon);

    struct bout bouts[PLAN_MAX_BOUTS];
    struct contest contests[PLAN_MAX_BOUTS + PLAN_MAX_STUDY_TRIALS];
    const size_t contest_count = plan_bouts(plan, bouts);
    for (size_t i = 0; i < contest_count; i++) {
        if (!contest_run(plan, &bouts[i], &contests[i], error)) return false;
        table_print_contest(&contests[i]);
    }
    if (plan->studies[STUDY_CURVE] && !curve_report(plan, contests, contest_count, error)) return false;
    size_t study_count;
    if (!contest_run_studies(plan, contests + contest_count, &study_count, error)) return false;
    table_print_studies(contests + contest_count, study_count);
    struct findings findings = {0};
    if (!run_other_studies(plan, &findings, error)) return false;
    table_print_ending(contests, contest_count + study_count, &findings);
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
               "The study walk also takes the .obj files in the folder that $WALK_MESHES names.\n",
    .flags = {{"--scenes", "LIST",
               "of march, clash, swarm, press, siege, churn, sizes, clumps and flyers, or all", false},
              {"--studies", "LIST",
               "of speed, curve, scaling, hard, siege, walk, levels, queries, solvers, service, store, "
               "embedded and recording, or all",
               false},
              {"--agents", "LIST", "the sizes of the crowd (default: 10k,100k)", false},
              {"--peers", "LIST", "of box2d3, box3d, box2d2, bullet and jolt, or all, or none", false},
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
