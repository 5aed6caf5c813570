/* What jostle promises as a service, judged against this run. */
#pragma once
#include "tests/bench/bars.h"
#include "tests/bench/service/service.h"

struct service_bar {
    const char *claim;
    struct judgement (*judge)(const struct service *service);
};

enum { BAR_MATCHES, BAR_NEIGHBOURS, BAR_ROUND_TRIP, BAR_RESTARTS, BAR_IDLING, SERVICE_BAR_COUNT };
extern const struct service_bar service_bars[SERVICE_BAR_COUNT];

struct judgement service_bar_judge(const struct service_bar *bar, const struct service *service);
