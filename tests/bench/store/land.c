#include "tests/bench/store/land.h"

#include "shm/base/mix.h"

enum { CHUNK_SIDE = 20, PLOTS_IN_A_ROW = 10 };
#define STEP_M 0.3

uint32_t land_region_size(struct land land) { return land.rows * land.columns * CHUNK_ENTITIES; }

struct plot land_plot(struct land land, uint32_t region) {
    const double width = land.columns * CHUNK_M, depth = land.rows * CHUNK_M;
    const uint32_t column = region % PLOTS_IN_A_ROW, row = region / PLOTS_IN_A_ROW;
    return (struct plot){{column * width, row * depth},
                         {(column + 1) * width - 0.001, (row + 1) * depth - 0.001}};
}

static double unit_of(uint64_t bits) { return (double)(bits & 0xffff) / 65536.0; }

jostle_agent land_entity(struct land land, uint32_t number) {
    const uint32_t within = number % land_region_size(land), columns = land.columns * CHUNK_SIDE,
                   row = within / columns;
    const struct plot plot = land_plot(land, number / land_region_size(land));
    const double spacing = (double)CHUNK_M / CHUNK_SIDE;
    const uint64_t bits = mix64(number + GOLDEN_GAMMA);
    return (jostle_agent){.id = (uint32_t)((number + 1) * 2654435761U),
                          .position = {plot.min[0] + (within % columns + 0.99 * unit_of(bits)) * spacing,
                                       plot.min[1] + (row + 0.99 * unit_of(bits >> 16)) * spacing},
                          .radius = 0.4f,
                          .height = 1.8f,
                          .mass = 80};
}

void land_stroll(jostle_agent *agent, const struct plot *plot, uint32_t lap) {
    const uint64_t bits = mix64(agent->id + lap * GOLDEN_GAMMA);
    for (int axis = 0; axis < 2; axis++) {
        const double step = STEP_M * (2 * unit_of(bits >> 16 * axis) - 1), to = agent->position[axis] + step;
        agent->position[axis] += to < plot->min[axis] || to > plot->max[axis] ? -step : step;
        agent->velocity[axis] = (float)step;
    }
}
