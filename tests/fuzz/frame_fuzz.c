/* Fuzzes the rings of a world whose members join and leave. The input is a rig_setup followed by steps. */
#include "tests/fuzz/rig.h"

enum { MAX_STEPS = 16 };
enum action { SUBMIT, WAKE, JOIN, LEAVE, MOVE_CURSOR, CONTINUE, ACTION_COUNT };

/* SUBMIT is followed by a script_frame. */
struct step {
    uint8_t action, game;
    int8_t amount; /* of members to wait for, or of frames to move the cursor by */
    uint8_t unused[5];
};

static void move_cursor(struct rig_game *game, int8_t amount) {
    if (!game->member) return;
    game->submitted += (uint64_t)amount;
    atomic_store(&ring_input(&game->peer.ring)->submitted, game->submitted);
}

static void play(struct rig *rig, struct input input) {
    for (int i = 0; i < MAX_STEPS && input.size_bytes > 0; i++) {
        struct step step;
        struct script_frame frame;
        input_take(&input, &step, sizeof step);
        struct rig_game *game = &rig->games[step.game % RIG_MEMBERS];
        switch (step.action % ACTION_COUNT) {
        case SUBMIT:
            input_take(&input, &frame, sizeof frame);
            rig_submit(game, &frame);
            break;
        case WAKE:
            rig_wake(rig);
            break;
        case JOIN:
            rig_join(rig, game, (uint8_t)step.amount % (RIG_MEMBERS + 1));
            break;
        case LEAVE:
            rig_leave(rig, game);
            break;
        case CONTINUE:
            rig_wake(rig);
            rig_continue(game);
            break;
        default:
            move_cursor(game, step.amount);
        }
    }
    rig_wake(rig);
}

bool target_run(struct input input) {
    static struct input blobs[2];
    struct rig_setup setup;
    input_take(&input, &setup, sizeof setup);
    const bool flips = setup.flips_diagonals & 1;
    struct input *blob = &blobs[flips];
    if (!blob->bytes)
        blob->bytes = sample_level(2, flips ? JOSTLE_GEOMETRY_FLIP_DIAGONALS : 0, &blob->size_bytes);
    return rig_run(&setup, *blob, play, input);
}

/* ---- Seeds */

static void add_step(enum action action, uint8_t game) {
    seed_add(&(struct step){.action = (uint8_t)action, .game = game}, sizeof(struct step));
}

static void add_submit(uint8_t game, struct script_frame frame) {
    add_step(SUBMIT, game);
    seed_add(&frame, sizeof frame);
}

static void add_frame(uint8_t game, uint32_t agent_count, uint32_t level_count) {
    add_submit(game, sample_frame(game, agent_count, level_count));
}

static void save_private_world(uint32_t solver, enum isa isa, uint32_t agent_count, uint32_t level_count) {
    seed_add(&(struct rig_setup){.settings = sample_settings(solver), .isa = (uint8_t)isa},
             sizeof(struct rig_setup));
    add_step(JOIN, 0);
    add_frame(0, agent_count, level_count);
    seed_save();
}

static void save_world_with_auto_substeps(void) {
    struct rig_setup setup = {.settings = sample_settings(JOSTLE_SOLVER_PBD), .isa = ISA_AVX2};
    setup.settings.substeps = JOSTLE_SUBSTEPS_AUTO;
    seed_add(&setup, sizeof setup);
    add_step(JOIN, 0);
    add_frame(0, SCRIPT_AGENTS, 1);
    seed_save();
}

/* After one complete frame, one member leaves and another is late. */
static void save_shared_world(uint32_t solver, enum isa isa, uint8_t member_count) {
    const struct rig_setup setup = {.settings = sample_settings(solver),
                                    .isa = (uint8_t)isa,
                                    .is_shared = 1,
                                    .has_timeout = 1,
                                    .flips_diagonals = 1};
    seed_add(&setup, sizeof setup);
    for (uint8_t game = 0; game < member_count; game++) {
        add_step(JOIN, game);
        add_frame(game, SCRIPT_AGENTS, 1);
    }
    add_step(WAKE, 0);
    add_step(LEAVE, 2);
    add_frame(0, SCRIPT_AGENTS, 1);
    add_step(WAKE, 0);
    seed_save();
}

/* The last frame has moved a still obstacle and a goal, so the cached routes must be repaired. */
static void save_world_with_goals(uint32_t solver, uint32_t level_count) {
    seed_add(&(struct rig_setup){.settings = sample_settings(solver), .isa = ISA_AVX2, .games_with_goals = 1},
             sizeof(struct rig_setup));
    struct script_frame frame = sample_frame_with_goals(0, 2 * SCRIPT_AGENTS, level_count);
    add_step(JOIN, 0);
    add_submit(0, frame);
    add_step(CONTINUE, 0);
    frame.obstacles[0].position[0] = frame.goals[1].position[0] = 0;
    add_submit(0, frame);
    seed_save();
}

/* One member has no capacity for goals, and the others are late for the second frame. */
static void save_shared_world_with_goals(void) {
    const struct rig_setup setup = {.settings = sample_settings(JOSTLE_SOLVER_PBD),
                                    .isa = ISA_SSE2,
                                    .is_shared = 1,
                                    .has_timeout = 1,
                                    .games_with_goals = 5};
    seed_add(&setup, sizeof setup);
    for (uint8_t game = 0; game < (uint8_t)RIG_MEMBERS; game++) {
        add_step(JOIN, game);
        add_submit(game, (game == 1 ? sample_frame : sample_frame_with_goals)(game, SCRIPT_AGENTS, 0));
    }
    add_step(CONTINUE, 2);
    seed_save();
}

void target_make_seeds(void) {
    for (uint32_t solver = JOSTLE_SOLVER_PBD; solver <= JOSTLE_SOLVER_AVBD; solver++) {
        save_private_world(solver, ISA_AVX2, SCRIPT_AGENTS, 1);
        save_private_world(solver, ISA_SSE2, 3 * SCRIPT_AGENTS, 0);
        save_private_world(solver, ISA_AVX2, RIG_AGENTS, 0);
        save_private_world(solver, ISA_AVX512, 3 * SCRIPT_AGENTS, SCRIPT_LEVELS);
        save_shared_world(solver, ISA_AVX2, 2);
        save_shared_world(solver, ISA_SCALAR, 3);
    }
    save_world_with_auto_substeps();
    save_world_with_goals(JOSTLE_SOLVER_PBD, 1);
    save_world_with_goals(JOSTLE_SOLVER_AVBD, 0);
    save_shared_world_with_goals();
}
