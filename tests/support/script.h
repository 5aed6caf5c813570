/* Checks what jostlectl prints with the shell's tools, such as jq and promtool. */
#pragma once
#include "tests/support/child.h"

/* Runs a line of the shell, in which ctl is jostlectl and $source is the root of the source tree. */
int run_script(struct fixture *fixture, const char *script);

/* Also requires exit status 0, and nothing on standard error. */
void assert_prints(struct fixture *fixture, const char *script, const char *expected);

void assert_ascii_lines(const struct text *text);
void assert_lacks(const struct text *text, const char *part);

/* Skips the present test if there is no promtool, unless $JOSTLE_NEEDS_PROMTOOL is set, as it is in CI. */
void need_promtool(void);
