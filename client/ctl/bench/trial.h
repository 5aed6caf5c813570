/* FORWARD */
#include "client/ctl/bench/runner.h"
#define trial_read_substeps read_substeps_flag
#define trial_read_solver read_solver_flag
#define trial_check run_spec_check
#define trial_solver_name solver_display_name
#define trial_label run_label
#define TRIAL_MAX_FRAMES MAX_RUN_FRAMES
