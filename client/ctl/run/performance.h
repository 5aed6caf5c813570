/* Plays a surveyed stage through libjostle, as a game would. */
#pragma once
#include "client/ctl/bench/play.h"
#include "client/ctl/run/stage.h"

/* The trial's substeps and solver count, not the scene's. */
bool perform_stage(const char *socket, struct stage *stage, const struct trial *trial,
                   struct progress *progress, struct outcome *outcome, struct error *error);
