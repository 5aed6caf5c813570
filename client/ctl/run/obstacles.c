/* The records of a scene file's obstacles, areas and blasts. A pose is computed from the frame number alone,
 * so rounding errors do not accumulate. */
#include "client/ctl/run/obstacles.h"

#include <math.h>
#include <string.h>

#include "client/ctl/run/rotation.h"
#include "shm/validate/records.h"

/* The ids of the terrain and the meshes are lower; see level.c. */
enum { FIRST_OBSTACLE_ID = 1000, FIRST_AREA_ID = 3000 };

bool obstacle_is_fixed(const struct scene_obstacle *obstacle) {
    const float *velocity = obstacle->velocity.at;
    return velocity[0] == 0 && velocity[1] == 0 && velocity[2] == 0 && obstacle->spin == 0 &&
           obstacle->appear_ms == 0 && obstacle->disappear_ms == SCENE_NEVER;
}

bool obstacle_is_present(const struct scene_file *file, uint32_t index, uint32_t frame) {
    const struct scene_obstacle *obstacle = &file->obstacles[index];
    return frame >= scene_frame_at(file, obstacle->appear_ms) &&
           frame < scene_frame_at(file, obstacle->disappear_ms);
}

/* Returns the obstacle's displacement from its start, in frames of forward motion. With reverse_every, this
 * is a triangle wave. */
static uint32_t net_frames_moved(const struct scene_file *file, const struct scene_obstacle *obstacle,
                                 uint32_t frame) {
    const uint32_t start = scene_frame_at(file, obstacle->start_ms);
    const uint32_t stop = scene_frame_at(file, obstacle->stop_ms);
    const uint32_t half_period = scene_frame_at(file, obstacle->reverse_every_ms);
    if (frame <= start) return 0;
    const uint32_t moved = (frame < stop ? frame : stop) - start;
    return moved / half_period % 2 == 0 ? moved % half_period : half_period - moved % half_period;
}

double obstacle_half_height(const jostle_obstacle *obstacle) {
    const float *half = obstacle->half_extents, *rotation = obstacle->rotation;
    if (obstacle->shape == JOSTLE_SHAPE_SPHERE) return half[0];
    double up[3] = {0, 0, 1}; /* The inverse rotation takes this into the obstacle's own axes. */
    quaternion_rotate(&(struct quaternion){-rotation[0], -rotation[1], -rotation[2], rotation[3]}, up);
    const double from_tilt = obstacle->shape == JOSTLE_SHAPE_BOX
                                 ? half[0] * fabs(up[0]) + half[1] * fabs(up[1])
                                 : half[0] * sqrt(up[0] * up[0] + up[1] * up[1]);
    return from_tilt + half[2] * fabs(up[2]);
}

/* `spun_degrees` is added to the angle about z. */
static void set_rotation(const float angles[3], double spun_degrees, jostle_obstacle *record) {
    const struct quaternion q = quaternion_from_euler(angles[0], angles[1], angles[2] + spun_degrees);
    const float rotation[4] = {(float)q.x, (float)q.y, (float)q.z, (float)q.w};
    memcpy(record->rotation, rotation, sizeof rotation);
}

jostle_obstacle obstacle_record(const struct scene_file *file, uint32_t index, double ground_height,
                                uint32_t frame) {
    const struct scene_obstacle *obstacle = &file->obstacles[index];
    const double moved_frames = net_frames_moved(file, obstacle, frame),
                 moved_s = moved_frames / file->frame_rate;
    const double direction = net_frames_moved(file, obstacle, frame + 1) - moved_frames; /* 1, 0 or -1 */

    jostle_obstacle record = {.id = FIRST_OBSTACLE_ID + index, .shape = obstacle->shape};
    for (int axis = 0; axis < 3; axis++)
        record.half_extents[axis] =
            obstacle->shape == JOSTLE_SHAPE_BOX ? obstacle->size.at[axis] / 2 : obstacle->radius;
    if (obstacle->shape == JOSTLE_SHAPE_CYLINDER) record.half_extents[2] = obstacle->height / 2;
    set_rotation(obstacle->rotation.at, 0, &record);
    if (obstacle->position.count == 2) record.position[2] = ground_height + obstacle_half_height(&record);
    set_rotation(obstacle->rotation.at, obstacle->spin * moved_s, &record);

    /* Adding zero turns -0 into 0. */
    for (int axis = 0; axis < 3; axis++) {
        record.position[axis] += obstacle->position.at[axis] + obstacle->velocity.at[axis] * moved_s;
        record.velocity[axis] = (float)(obstacle->velocity.at[axis] * direction + 0.0);
    }
    record.angular_velocity[2] = (float)(obstacle->spin * RADIANS_PER_DEGREE * direction + 0.0);
    return record;
}

bool obstacles_check(const struct scene_file *file, uint32_t frame_count, struct error *error) {
    for (uint32_t i = 0; i < file->obstacle_count; i++) {
        const struct scene_obstacle *obstacle = &file->obstacles[i];
        const uint32_t frames[] = {scene_frame_at(file, obstacle->start_ms), frame_count};
        for (size_t k = 0; k < sizeof frames / sizeof *frames; k++) {
            const jostle_obstacle record = obstacle_record(file, i, 0, frames[k]);
            struct error reason; /* Its text starts with "obstacles[i].", which is left out. */
            if (!check_obstacle(&record, i, 1, JOSTLE_UP_Z, 1.0f / (float)file->frame_rate, &reason))
                return scene_part_error(error, file, &obstacle->part,
                                        "the obstacle moves too fast or too far: %s",
                                        strchr(reason.text, '.') + 1);
        }
    }
    return true;
}

static uint32_t layer_of_cost(uint32_t cost_index) { return (uint32_t)SOLID_LAYER << (cost_index + 1); }

jostle_obstacle area_shape(const struct scene_file *file, uint32_t index, double bottom, double top) {
    const struct scene_area *area = &file->areas[index];
    const double low = area->heights.count ? area->heights.at[0] : bottom - 1;
    const double high = area->heights.count ? area->heights.at[1] : top + 1;
    const bool is_circle = area->size.count == 0;
    jostle_obstacle shape = {.position = {area->position.at[0], area->position.at[1], (low + high) / 2},
                             .half_extents = {is_circle ? area->radius : area->size.at[0] / 2,
                                              is_circle ? area->radius : area->size.at[1] / 2,
                                              (float)fmax((high - low) / 2, 0.001)},
                             .id = FIRST_AREA_ID + index,
                             .shape = is_circle ? JOSTLE_SHAPE_CYLINDER : JOSTLE_SHAPE_BOX,
                             .layer = layer_of_cost(area->cost_index)};
    set_rotation((const float[]){0, 0, area->rotation}, 0, &shape);
    return shape;
}

jostle_area cost_record(const struct scene_file *file, uint32_t cost_index) {
    const float cost = file->costs[cost_index];
    return (jostle_area){.layer = layer_of_cost(cost_index),
                         .cost = cost,
                         .flags = cost == SCENE_BARRED ? JOSTLE_AREA_BARRED : 0};
}

jostle_blast blast_record(const struct scene_blast *blast, double ground_height) {
    const float *position = blast->position.at;
    return (jostle_blast){
        .position = {position[0], position[1], blast->position.count == 2 ? ground_height : position[2]},
        .radius = blast->radius,
        .impulse = blast->impulse,
        .lift = blast->lift,
        .flags = (blast->falloff ? 0u : JOSTLE_BLAST_NO_FALLOFF) |
                 (blast->ignore_mass ? JOSTLE_BLAST_IGNORE_MASS : 0u),
        .filter = {.team = (uint16_t)blast->spares_team,
                   .team_rule = blast->spares_team ? JOSTLE_TEAM_ENEMIES : JOSTLE_TEAM_ANY}};
}
