/* Finds a sheet's header below whatever titles and notes it starts with, and so its separator. */
#pragma once
#include "client/ctl/store/cells.h"

/* Gives the header's cells, which are the splitter's, or NULL. */
const struct cells *preamble_skip(struct splitter *splitter, struct lines *lines, bool updates,
                                  char *separator, struct error *error);
