#include "tests/bench/walk/walkers.h"

#include <math.h>
#include <string.h>

#include "client/ctl/cli/timing.h"
#include "tests/bench/soup.h"

/* Enough to turn about within a frame, since Jolt's walkers are simply given their velocity. */
#define TURN_ACCELERATION (2 * WALK_SPEED * SCENE_FRAMES_PER_S)

static void put_at_start(struct walkers *walkers, uint32_t index) {
    const float *start = walkers->course->starts[index];
    walkers->agents[index] = (jostle_agent){.id = index + 1,
                                            .position = {start[0], start[1], start[2]},
                                            .radius = WALK_RADIUS,
                                            .height = WALK_HEIGHT,
                                            .mass = 80};
}

static bool create_level(struct walkers *walkers, const struct model *model, struct error *error) {
    jostle_mesh mesh;
    uint32_t *indices = soup_to_mesh(model, &mesh);
    if (!indices) return error_set(error, "out of memory");
    const jostle_geometry geometry = {.size = sizeof geometry, .mesh_count = 1, .meshes = &mesh};
    const jostle_status status = walkers->library->create_level(walkers->world, &geometry, &walkers->level);
    free(indices);
    return library_check(walkers->library, status, error);
}

bool walkers_open(struct walkers *walkers, const struct model *model, uint32_t substeps, uint32_t solver,
                  struct error *error) {
    const struct course *course = walkers->course;
    for (uint32_t i = 0; i < course->walker_count; i++) put_at_start(walkers, i);

    /* They meet the level, which is in layer 1, and not each other. */
    walkers->profile = jostle_default_profile(1);
    walkers->profile.layer = 2;
    walkers->profile.mask = 1;
    walkers->profile.step_height = course->step_height;
    walkers->profile.max_slope = course->max_slope;

    const jostle_options options = {.size = sizeof options,
                                    .max_agents = course->walker_count,
                                    .substeps = substeps,
                                    .solver = solver,
                                    .gravity = course->gravity,
                                    .up_axis = JOSTLE_UP_Y};
    return library_check(walkers->library, walkers->library->open(&options, &walkers->world), error) &&
           (course->triangle_count == 0 || create_level(walkers, model, error));
}

void walkers_close(const struct walkers *walkers) { walkers->library->close(walkers->world); }

static void steer(struct walkers *walkers) {
    for (uint32_t i = 0; i < walkers->course->walker_count; i++) {
        if (walkers->agents[i].position[1] < walkers->course->fall_y) put_at_start(walkers, i);
        float heading[2];
        course_heading(i, walkers->frames_done, heading);
        walkers->handoffs[i] = (jostle_handoff){.desired_velocity = {heading[0], 0, heading[1]},
                                                .max_acceleration = TURN_ACCELERATION};
    }
}

/* All that a game pays for a frame, and so all that is timed. The submitted frame keeps the old positions. */
static jostle_status solve(struct walkers *walkers, jostle_frame **submitted, const jostle_output **output) {
    const uint32_t count = walkers->course->walker_count;
    jostle_status status = walkers->library->begin_frame(walkers->world, submitted);
    if (status != JOSTLE_OK) return status;
    jostle_frame *frame = *submitted;
    frame->dt = SCENE_DT_S;
    frame->level = walkers->level;
    frame->profile_count = 1;
    frame->profiles[0] = walkers->profile;
    frame->agent_count = count;
    memcpy(frame->agents, walkers->agents, count * sizeof *frame->agents);
    memcpy(frame->handoffs, walkers->handoffs, count * sizeof *frame->handoffs);

    uint64_t sequence;
    status = walkers->library->submit(walkers->world, &sequence);
    if (status == JOSTLE_OK) status = walkers->library->wait(walkers->world, sequence, -1, output);
    if (status == JOSTLE_OK) jostle_apply(walkers->agents, (*output)->results, count);
    return status;
}

bool walkers_play_frame(struct walkers *walkers, struct walk_frame *result, struct error *error) {
    steer(walkers);
    jostle_frame *frame;
    const jostle_output *output;
    const uint64_t start_ns = monotonic_ns();
    const jostle_status status = solve(walkers, &frame, &output);
    if (status != JOSTLE_OK) return library_check(walkers->library, status, error);
    *result = (struct walk_frame){.duration_ns = monotonic_ns() - start_ns};

    for (uint32_t i = 0; i < output->agent_count; i++) {
        const double *from = frame->agents[i].position, *to = output->results[i].position;
        result->grounded_count += (output->results[i].flags & JOSTLE_RESULT_GROUNDED) != 0;
        result->distance += hypot(to[0] - from[0], to[2] - from[2]);
    }
    walkers->frames_done++;
    return output->rejected_count == 0 ||
           error_set(error, "jostle rejected %u walkers", output->rejected_count);
}
