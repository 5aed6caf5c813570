/* Checks the events of blasts and sensors against brute force. */
#include <math.h>

#include "tests/support/physics/combat_oracle.h"

enum { AGENTS = 600, BLASTS = 12 };

static const jostle_event *find_event(const struct sim *sim, uint64_t id, uint32_t kind, uint64_t other_id) {
    for (const jostle_event *event = sim->events; event < sim->events + sim->report.event_count; event++)
        if (event->id == id && event->other_kind == kind && event->other_id == other_id) return event;
    return NULL;
}

static void assert_ordered(const struct sim *sim) {
    assert_false(sim->report.events_truncated);
    for (uint32_t i = 1; i < sim->report.event_count; i++) {
        const jostle_event *event = &sim->events[i];
        assert_true(event[-1].id < event->id ||
                    (event[-1].id == event->id && event[-1].other_id <= event->other_id));
    }
}

/* ---- Blasts */

/* The oracle poses obstacles at the end of the frame, and blasts meet them at its start, so both stop them.
 */
static void stop_obstacles(struct combat_scene *scene) {
    for (uint32_t i = 0; i < scene->sim->obstacle_count; i++) {
        jostle_obstacle *obstacle = &scene->sim->obstacles[i];
        memset(obstacle->velocity, 0, sizeof obstacle->velocity);
        memset(obstacle->angular_velocity, 0, sizeof obstacle->angular_velocity);
        for (struct oracle_part *part = scene->geometry->parts;
             part < scene->geometry->parts + scene->geometry->part_count; part++)
            if (part->obstacle == &scene->geometry->frame_obstacles[i]) part->obstacle = obstacle;
    }
}

static void add_random_blast(struct combat_scene *scene) {
    uint64_t *random = &scene->random;
    jostle_blast *blast = &scene->sim->blasts[scene->sim->blast_count++];
    *blast = (jostle_blast){.filter = random_combat_filter(scene), .id = scene->sim->blast_count};
    random_geometry_point(scene->geometry, random, blast->position);
    blast->radius = random_between(random, 5, 25) * (float)scene->metre;
    blast->impulse = random_between(random, -20, 50) * (float)scene->metre;
    blast->flags =
        JOSTLE_BLAST_REPORTS | random_below(random, 4) | (blast->id % 4 ? JOSTLE_BLAST_SHIELDED : 0);
    blast->geometry_mask = random_below(random, 8);
}

/* Adds the blast's change of velocity to `velocity`. Returns NO if geometry has shielded the agent. */
static enum verdict check_blast_on(const struct combat_scene *scene, const jostle_blast *blast,
                                   const jostle_agent *agent, double velocity[3]) {
    double outward[3], middle[3];
    const double gap = fmax(capsule_gap(scene->sim, agent, agent->position, blast->position, outward), 0);
    const enum verdict reaches = filter_accepts(scene->sim, &blast->filter, agent)
                                     ? is_below(gap, blast->radius, scene->tolerance)
                                     : NO;
    spine_point(scene, agent, agent->position, 0.5, middle);
    const enum verdict hits =
        reaches != NO && blast->flags & JOSTLE_BLAST_SHIELDED
            ? both(reaches, is_in_sight(scene, blast->position, middle,
                                        blast->geometry_mask ? blast->geometry_mask : UINT32_MAX, UINT64_MAX))
            : reaches;
    const jostle_event *event = find_event(scene->sim, agent->id, JOSTLE_KIND_BLAST, blast->id);
    assert_true(hits == UNSURE || (event != NULL) == (hits == YES));
    if (!event) return reaches == YES ? NO : UNSURE;

    const double strength = blast->flags & JOSTLE_BLAST_NO_FALLOFF ? 1 : 1 - gap / blast->radius;
    const double speed =
        strength * blast->impulse / (blast->flags & JOSTLE_BLAST_IGNORE_MASS ? 1 : agent->mass);
    const double length = hypot(hypot(outward[0], outward[1]), outward[2]);
    assert_near(event->strength, strength, 1e-5);
    assert_near(event->impulse / agent->mass, fabs(speed), scene->tolerance);
    assert_near(capsule_gap(scene->sim, agent, agent->position, event->point, middle), 0, scene->tolerance);
    for (uint32_t axis = 0; axis < 3; axis++) {
        assert_near(event->normal[axis], -outward[axis] / length, 1e-5);
        velocity[axis] -= speed * outward[axis] / length;
    }
    return YES;
}

static void blasts_push_and_report_those_whom_nothing_shields(void **state) {
    (void)state;
    uint32_t counts[YES + 1] = {0};
    for (uint64_t seed = 1; seed <= scaled_count(12); seed++) {
        struct combat_scene scene = combat_scene_new(seed, AGENTS);
        struct sim *sim = scene.sim;
        stop_obstacles(&scene);
        while (sim->blast_count < BLASTS) add_random_blast(&scene);
        sim_solve(sim);
        assert_ordered(sim);
        for (uint32_t i = 0; i < AGENTS; i++) {
            const jostle_agent *agent = &sim->agents[i];
            double velocity[3] = {agent->velocity[0], agent->velocity[1], agent->velocity[2]};
            for (uint32_t blast = 0; blast < BLASTS; blast++)
                counts[check_blast_on(&scene, &sim->blasts[blast], agent, velocity)]++;
            for (uint32_t axis = 0; axis < 3; axis++)
                assert_near(sim->results[i].velocity[axis], velocity[axis], 10 * scene.tolerance);
        }
        assert_same_in_any_order(sim);
        combat_scene_free(&scene);
    }
    print_message("# %u hit, %u shielded\n", counts[YES], counts[NO]);
    assert_true(counts[YES] > 50 * scaled_count(12) && counts[NO] > 20 * scaled_count(12));
}

/* ---- Sensors */

struct passage {
    const struct combat_scene *scene;
    const jostle_obstacle *sensor;
    uint32_t agent;
    double share; /* of the frame */
};

static double gap_at_height(const void *context, double at) {
    const struct passage *passage = context;
    const struct sim *sim = passage->scene->sim;
    const jostle_agent *agent = &sim->agents[passage->agent];
    jostle_obstacle sensor = *passage->sensor;
    double feet[3], point[3];
    for (uint32_t axis = 0; axis < 3; axis++) {
        sensor.velocity[axis] *= (float)passage->share;
        sensor.angular_velocity[axis] *= (float)passage->share;
        feet[axis] = agent->position[axis] +
                     passage->share * (sim->results[passage->agent].position[axis] - agent->position[axis]);
    }
    spine_point(passage->scene, agent, feet, (at + 1) / 2, point);
    return part_distance(&(struct oracle_part){.obstacle = &sensor, .up = passage->scene->up}, point) -
           agent->radius;
}

static double gap_at(struct passage passage, double share) {
    passage.share = share;
    return convex_minimum(gap_at_height, &passage, 22);
}

/* The solver's samples are a radius apart, so it must notice an overlap that is deeper than half of that. */
static enum verdict passes_through(struct passage passage) {
    double least = HUGE_VAL;
    for (uint32_t i = 1; i < 40; i++) least = fmin(least, gap_at(passage, i / 40.0));
    return least < -0.6 * passage.scene->sim->agents[passage.agent].radius ? YES
           : least > 0.3 * passage.scene->metre                            ? NO
                                                                           : UNSURE;
}

enum { ENTERED, LEFT, PASSED, OUTCOME_COUNT };

static void check_passage(struct passage passage, uint32_t counts[OUTCOME_COUNT]) {
    const struct combat_scene *scene = passage.scene;
    const jostle_agent *agent = &scene->sim->agents[passage.agent];
    const bool enters = find_event(scene->sim, agent->id, JOSTLE_KIND_SENSOR_ENTERED, passage.sensor->id),
               leaves = find_event(scene->sim, agent->id, JOSTLE_KIND_SENSOR_LEFT, passage.sensor->id);
    if (!(passage.sensor->layer & scene->sim->profiles[agent->profile].mask) ||
        gap_at_height(&passage, 0) > 12 * scene->metre) {
        assert_false(enters || leaves);
        return;
    }
    const enum verdict before = is_below(gap_at(passage, 0), 0, 10 * scene->tolerance),
                       after = is_below(gap_at(passage, 1), 0, 10 * scene->tolerance);
    const enum verdict passes = before == NO && after == NO ? passes_through(passage) : NO;
    if (before == UNSURE || after == UNSURE || passes == UNSURE) return;
    assert_int_equal(enters, before == YES ? (passage.sensor->flags & JOSTLE_OBSTACLE_STARTS_EMPTY) != 0
                                           : after == YES || passes == YES);
    assert_int_equal(leaves, after == NO && (before == YES || passes == YES));
    if (enters || leaves) counts[passes == YES ? PASSED : enters ? ENTERED : LEFT]++;
}

static void sensors_report_who_enters_leaves_and_passes_through(void **state) {
    (void)state;
    enum { SENSORS = 30 };
    uint32_t counts[OUTCOME_COUNT] = {0};
    for (uint64_t seed = 1; seed <= scaled_count(12); seed++) {
        struct combat_scene scene = combat_scene_new(seed, AGENTS);
        struct sim *sim = scene.sim;
        sim->level = NULL;
        sim->setup.settings.flags |= JOSTLE_WORLD_NO_FLOOR;
        sim->profiles[0].mask = 4 | 8;
        sim->profiles[1].mask = 8;
        sim->obstacle_count = 0;
        struct sim *unwatched = sim_copy(sim);
        for (jostle_obstacle *sensor = sim->obstacles; sim->obstacle_count < SENSORS; sensor++) {
            sensor->id = ++sim->obstacle_count;
            sensor->layer = sensor->id % 3 ? 8 : 4;
            sensor->flags = JOSTLE_OBSTACLE_SENSOR | (sensor->id % 5 ? 0 : JOSTLE_OBSTACLE_STARTS_EMPTY);
        }
        sim_solve(sim);
        sim_solve(unwatched);
        assert_int_equal(sim_digest(sim), sim_digest(unwatched));
        assert_ordered(sim);
        for (uint32_t agent = 0; agent < AGENTS; agent++)
            for (uint32_t i = 0; i < SENSORS; i++)
                check_passage((struct passage){&scene, &sim->obstacles[i], agent, 0}, counts);
        assert_same_in_any_order(sim);
        sim_free(unwatched);
        combat_scene_free(&scene);
    }
    print_message("# %u entered, %u left, %u passed\n", counts[ENTERED], counts[LEFT], counts[PASSED]);
    assert_true(counts[ENTERED] > 5 * scaled_count(12) && counts[LEFT] > 5 * scaled_count(12) &&
                counts[PASSED] >= scaled_count(12) / 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blasts_push_and_report_those_whom_nothing_shields),
        cmocka_unit_test(sensors_report_who_enters_leaves_and_passes_through),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
