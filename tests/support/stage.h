/* FORWARD */
#include "tests/support/test_level.h"
#define stage_make test_level_make
#define stage_free test_level_free
#define stage_create test_level_create
#define STAGE_DEGENERATE_COUNT TEST_LEVEL_DEGENERATE_COUNT
#define assert_as_solver_gives assert_matches_solver
