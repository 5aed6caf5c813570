/* jostlectl status --json. Scripts rely on its keys, so they are only ever added to. */
#pragma once
#include "client/lib/status.h"

void status_print_json(const struct daemon_status *status);
