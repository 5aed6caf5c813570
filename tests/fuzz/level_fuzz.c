/* Fuzzes a level's blob, and solves one frame of agents and queries in the level that is built from it. With
 * goals, a second frame uses the cached routes. The input is a rig_setup, a script_frame, and the blob. */
#include <stdlib.h>

#include "tests/fuzz/rig.h"

static void play(struct rig *rig, struct input input) {
    if (!rig->levels[0]) return;
    struct script_frame frame;
    input_take(&input, &frame, sizeof frame);
    frame.header.level_count = frame.header.level_count > 1 && rig->levels[1] ? 2 : 1;
    frame.header.counts.agents %= 4 * SCRIPT_AGENTS;
    rig_join(rig, rig->games, 0);
    rig_submit(rig->games, &frame);
    rig_wake(rig);
    if (frame.header.counts.goals == 0) return;
    rig_continue(rig->games);
    rig_wake(rig);
}

bool target_run(struct input input) {
    struct rig_setup setup;
    input_take(&input, &setup, sizeof setup);
    const struct input frame = input_split(&input, sizeof(struct script_frame));
    return rig_run(&setup, input, play, frame);
}

static void save_level(uint32_t side, uint32_t up_axis, uint32_t world_flags, uint32_t geometry_flags,
                       bool has_goals) {
    struct rig_setup setup = {
        .settings = sample_settings(JOSTLE_SOLVER_PBD), .isa = ISA_AVX2, .games_with_goals = has_goals};
    setup.settings.up_axis = up_axis;
    setup.settings.flags = world_flags;
    struct script_frame frame = (has_goals ? sample_frame_with_goals : sample_frame)(0, 2 * SCRIPT_AGENTS, 1);
    frame.header.dt = 0.1f;
    frame.header.counts.obstacles = 0;
    frame.shift[0] = -1;
    frame.shift[1] = 4.2;
    size_t blob_bytes = 0;
    unsigned char *blob = sample_level(side, geometry_flags, &blob_bytes);
    seed_add(&setup, sizeof setup);
    seed_add(&frame, sizeof frame);
    seed_add(blob, blob_bytes);
    seed_save();
    free(blob);
}

void target_make_seeds(void) {
    for (int has_goals = 0; has_goals < 2; has_goals++) {
        save_level(1, JOSTLE_UP_Z, 0, 0, has_goals);
        save_level(2, JOSTLE_UP_Y, 0, 0, has_goals);
        save_level(5, JOSTLE_UP_Z, JOSTLE_WORLD_NO_FLOOR, 0, has_goals);
        save_level(2, JOSTLE_UP_Z, 0, JOSTLE_GEOMETRY_FLIP_DIAGONALS, has_goals);
    }
}
