#include "client/ctl/run/props.h"

#include <math.h>
#include <string.h>

#include "client/ctl/run/land.h"
#include "client/ctl/run/turn.h"
#include "shm/validate/obstacle_check.h"

bool prop_moves(const struct scene_obstacle *obstacle) {
    const float *velocity = obstacle->velocity.at;
    return velocity[0] != 0 || velocity[1] != 0 || velocity[2] != 0 || obstacle->spin != 0;
}

/* How many frames of forward motion it is from where it began. */
static uint32_t travel_at(const struct scene_file *scene, const struct scene_obstacle *obstacle,
                          uint32_t frame) {
    const uint32_t start = scene_frame_at(scene, obstacle->start_ms);
    const uint32_t stop = scene_frame_at(scene, obstacle->stop_ms);
    const uint32_t leg = scene_frame_at(scene, obstacle->reverse_every_ms);
    if (frame <= start) return 0;
    const uint32_t moved = (frame < stop ? frame : stop) - start;
    return moved / leg % 2 == 0 ? moved % leg : leg - moved % leg;
}

static void set_size(const struct scene_obstacle *plan, float half_extents[3]) {
    for (int axis = 0; axis < 3; axis++)
        half_extents[axis] = plan->shape == JOSTLE_SHAPE_BOX ? plan->size.at[axis] / 2 : plan->radius;
    if (plan->shape == JOSTLE_SHAPE_CYLINDER) half_extents[2] = plan->height / 2;
}

double prop_half_height(const jostle_obstacle *obstacle) {
    const float *half = obstacle->half_extents, *rotation = obstacle->rotation;
    if (obstacle->shape == JOSTLE_SHAPE_SPHERE) return half[0];
    double up[3] = {0, 0, 1}; /* in the obstacle's own axes */
    turn_apply(&(struct turn){-rotation[0], -rotation[1], -rotation[2], rotation[3]}, up);
    const double across = obstacle->shape == JOSTLE_SHAPE_BOX ? half[0] * fabs(up[0]) + half[1] * fabs(up[1])
                                                              : half[0] * sqrt(up[0] * up[0] + up[1] * up[1]);
    return across + half[2] * fabs(up[2]);
}

static void set_rotation(const struct scene_obstacle *plan, double moved_s, float rotation[4]) {
    const float *angles = plan->rotation.at;
    const struct turn turn = turn_from_angles(angles[0], angles[1], angles[2] + plan->spin * moved_s);
    memcpy(rotation, (const float[]){(float)turn.x, (float)turn.y, (float)turn.z, (float)turn.w},
           4 * sizeof *rotation);
}

jostle_obstacle prop_at(const struct scene_file *scene, uint32_t index, double ground, uint32_t frame) {
    const struct scene_obstacle *plan = &scene->obstacles[index];
    const double travel = travel_at(scene, plan, frame), moved_s = travel / scene->frame_rate;
    const double direction = travel_at(scene, plan, frame + 1) - travel;

    jostle_obstacle obstacle = {.id = FIRST_OBSTACLE_ID + index, .shape = plan->shape};
    set_size(plan, obstacle.half_extents);
    set_rotation(plan, 0, obstacle.rotation);
    if (plan->position.count == 2) obstacle.position[2] = ground + prop_half_height(&obstacle);
    set_rotation(plan, moved_s, obstacle.rotation);
    for (int axis = 0; axis < 3; axis++) {
        obstacle.position[axis] += plan->position.at[axis] + plan->velocity.at[axis] * moved_s;
        obstacle.velocity[axis] = (float)(plan->velocity.at[axis] * direction + 0.0);
    }
    obstacle.angular_velocity[2] = (float)(plan->spin * RADIANS_PER_DEGREE * direction + 0.0);
    return obstacle;
}

bool props_check(const struct scene_file *scene, uint32_t frame_count, struct error *error) {
    for (uint32_t i = 0; i < scene->obstacle_count; i++) {
        const struct scene_obstacle *plan = &scene->obstacles[i];
        const uint32_t frames[] = {scene_frame_at(scene, plan->start_ms), frame_count};
        for (size_t k = 0; k < sizeof frames / sizeof *frames; k++) {
            const jostle_obstacle obstacle = prop_at(scene, i, 0, frames[k]);
            struct error reason;
            if (!check_obstacle(&obstacle, i, 1, JOSTLE_UP_Z, 1.0f / (float)scene->frame_rate, &reason))
                return refuse_part(error, scene, &plan->part, "it moves too fast or too far: %s",
                                   strchr(reason.text, '.') + 1);
        }
    }
    return true;
}

jostle_blast prop_blast(const struct scene_blast *blast, double ground) {
    const float *at = blast->position.at;
    return (jostle_blast){
        .position = {at[0], at[1], blast->position.count == 2 ? ground : at[2]},
        .radius = blast->radius,
        .impulse = blast->impulse,
        .lift = blast->lift,
        .flags = (blast->falloff ? 0u : JOSTLE_BLAST_NO_FALLOFF) |
                 (blast->ignore_mass ? JOSTLE_BLAST_IGNORE_MASS : 0u),
        .filter = {.team = (uint16_t)blast->spares_team,
                   .team_rule = blast->spares_team ? JOSTLE_TEAM_ENEMIES : JOSTLE_TEAM_ANY}};
}
