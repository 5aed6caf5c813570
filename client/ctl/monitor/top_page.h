/* Lays out what top shows. */
#pragma once
#include <stdio.h>

#include "client/ctl/monitor/activity.h"
#include "client/ctl/term/screen.h"

/* Lines of plain text, none of which exceeds the size. A narrow page shortens names and leaves out columns,
 * and a low one leaves out worlds and stores. The absence says why the later look has no answer, and is
 * otherwise NULL. False when memory runs out. */
bool top_page_print(FILE *out, struct screen_size size, const struct look *earlier, const struct look *later,
                    const char *absence);
