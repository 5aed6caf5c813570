/* Writes the recordings that page_check.js opens, into the current folder. */
#include <stdio.h>

#include "tests/system/view/sample.h"

int main(void) {
    static const struct {
        const char *path;
        struct sample sample;
    } files[] = {
        {"plain.jrec", {.last_tick = 100, .agent_count = 3}},
        {"centimetres.jrec", {.last_tick = 100, .agent_count = 3, .is_in_centimetres = true}},
        {"sampled.jrec", {.last_tick = 100, .agent_count = 3, .tick_step = 5}},
        {"goals.jrec", {.last_tick = 20, .agent_count = 3, .is_in_centimetres = true, .has_goals = true}},
        {"sampled-goals.jrec", {.last_tick = 20, .agent_count = 3, .tick_step = 5, .has_goals = true}},
        {"named.jrec",
         {.name = "</script><img src=x onerror=alert(1)>&lt;\xff\n戦", .last_tick = 1, .agent_count = 3}},
        {"large.jrec",
         {.last_tick = 200, .agent_count = 500, .has_impulses = true, .has_spikes = true, .is_noisy = true}},
        {"long.jrec", {.last_tick = 4000, .agent_count = 3, .has_spikes = true}},
        {"shared.jrec", {.last_tick = 2, .agent_count = 3, .has_goals = true, .is_shared = true}},
        {"hit.jrec", {.last_tick = 100, .agent_count = 3, .has_impulses = true}},
        {"disabled.jrec", {.last_tick = 20, .agent_count = 5, .disabled_count = 2}},
        {"terrain.jrec", {.last_tick = 20, .agent_count = 3, .terrain_side = 16}},
        {"craters.jrec", {.last_tick = 20, .agent_count = 3, .plain_side = 129, .has_sensor = true}},
        {"tiles.jrec", {.last_tick = 20, .agent_count = 3, .plain_side = 129, .tile_count = 3}},
        {"empty.jrec", {0}},
        {"flawed.jrec",
         {.last_tick = 100,
          .agent_count = 5,
          .gap_first = 41,
          .gap_last = 60,
          .refused_tick = 2,
          .damaged_tick = 98,
          .version_offset = 1000,
          .is_cut_short = true,
          .has_rejects = true}},
    };
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
        if (sample_write(files[i].path, files[i].sample)) continue;
        perror(files[i].path);
        return 1;
    }
    return 0;
}
