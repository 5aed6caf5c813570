/* FORWARD */
#include "client/ctl/bench/figures.h"
#include "client/ctl/bench/trial.h"
#define walled_count wall_contact_count
#define play_open runner_open
#define play_close runner_close
#define play_frame runner_step
#define play_to_end runner_run
#define play_measure runner_measure
#define play_trial run_bench_scene
#define solve_begun_frame submit_and_wait
#define refuse_as_library error_from_library
