/* The benchmark's driver for Detour and DetourCrowd, which are single-threaded. It speaks detour_protocol.h.
 */
#include <cstdio>
#include <recastnavigation/DetourCommon.h>
#include <recastnavigation/DetourCrowd.h>
#include <sys/socket.h>
#include <unistd.h>
#include <vector>

#include "shm/base/clock.h"
#include "tests/bench/peers/recast_navmesh.h"

/* These are the most that Detour's search and DetourCrowd's corridors allow. */
enum { MAX_SEARCH_NODES = 65535, MAX_PATH_POLYGONS = 255 };

/* This is the cheapest of the four avoidance presets of Recast's demo. */
enum { SAMPLE_DIVISIONS = 5, SAMPLE_RINGS = 2, SAMPLE_DEPTH = 1 };
static const float VELOCITY_BIAS = 0.5f, NEIGHBOUR_RANGE_M = 3.0f;

/* A navmesh stops a radius short of each wall and edge, so a place is looked up this far around. */
static const float LOOKUP_RADII = 2.0f, LOOKUP_HEIGHT_M = 0.5f;

struct path {
    dtPolyRef polygons[MAX_PATH_POLYGONS], goal_polygon;
    int count;
    float goal[3];
    bool reaches_goal; /* even if only its first polygons fit */
};

struct world {
    detour_setup setup;
    std::vector<float> corners;
    std::vector<detour_agent> agents;
    dtNavMesh navmesh;
    dtNavMeshQuery query;
    dtQueryFilter filter;
    dtCrowd crowd;
};

static bool receive(void *bytes, size_t size) {
    return recv(STDOUT_FILENO, bytes, size, MSG_WAITALL) == static_cast<ssize_t>(size);
}

static bool reply(const void *bytes, size_t size) {
    return fwrite(bytes, size, 1, stdout) == 1 && fflush(stdout) == 0;
}

static bool receive_scene(world &world) {
    if (!receive(&world.setup, sizeof world.setup)) return false;
    world.corners.resize(9 * static_cast<size_t>(world.setup.triangle_count));
    world.agents.resize(world.setup.agent_count);
    return receive(world.corners.data(), world.corners.size() * sizeof(float)) &&
           receive(world.agents.data(), world.agents.size() * sizeof(detour_agent));
}

static path find_path(const world &world, const float start[3], const float goal[3]) {
    const float reach = LOOKUP_RADII * world.setup.radius, extents[3] = {reach, LOOKUP_HEIGHT_M, reach};
    path path = {};
    dtPolyRef start_polygon = 0;
    float nearest[3];
    world.query.findNearestPoly(start, extents, &world.filter, &start_polygon, nearest);
    world.query.findNearestPoly(goal, extents, &world.filter, &path.goal_polygon, path.goal);
    if (!start_polygon || !path.goal_polygon) return path;
    const dtStatus status =
        world.query.findPath(start_polygon, path.goal_polygon, nearest, path.goal, &world.filter,
                             path.polygons, &path.count, MAX_PATH_POLYGONS);
    path.reaches_goal = dtStatusSucceed(status) && !dtStatusDetail(status, DT_PARTIAL_RESULT);
    return path;
}

static bool init_crowd(world &world) {
    if (!world.crowd.init(static_cast<int>(world.agents.size()), world.setup.radius, &world.navmesh))
        return false;
    dtObstacleAvoidanceParams avoidance = *world.crowd.getObstacleAvoidanceParams(0);
    avoidance.velBias = VELOCITY_BIAS;
    avoidance.adaptiveDivs = SAMPLE_DIVISIONS;
    avoidance.adaptiveRings = SAMPLE_RINGS;
    avoidance.adaptiveDepth = SAMPLE_DEPTH;
    world.crowd.setObstacleAvoidanceParams(0, &avoidance);
    return true;
}

static dtCrowdAgent *add_agent(world &world, const detour_agent &agent) {
    dtCrowdAgentParams parameters = {};
    parameters.radius = agent.radius;
    parameters.height = world.setup.height;
    parameters.maxAcceleration = world.setup.max_acceleration;
    parameters.maxSpeed = world.setup.speed;
    parameters.collisionQueryRange = NEIGHBOUR_RANGE_M;
    parameters.updateFlags = DT_CROWD_OBSTACLE_AVOIDANCE;
    return world.crowd.getEditableAgent(world.crowd.addAgent(agent.start, &parameters));
}

/* DetourCrowd's own queue searches 100 polygons in a frame for the whole crowd, so nearly all of a large
 * crowd would wait for a path throughout the run. This leaves an agent as a finished request does. */
static void give_path(const world &world, const path &path, dtCrowdAgent &agent) {
    if (path.count == 0) return;
    float end[3];
    world.query.closestPointOnPoly(path.polygons[path.count - 1], path.goal, end, nullptr);
    agent.corridor.setCorridor(end, path.polygons, path.count);
    agent.partial = path.polygons[path.count - 1] != path.goal_polygon;
    agent.targetRef = path.goal_polygon;
    dtVcopy(agent.targetPos, path.goal);
    agent.targetState = DT_CROWDAGENT_TARGET_VALID;
}

static std::vector<uint8_t> find_paths(world &world, uint64_t &search_ns) {
    std::vector<uint8_t> has_path;
    for (const detour_agent &agent : world.agents) {
        dtCrowdAgent *member = world.setup.has_crowd ? add_agent(world, agent) : nullptr;
        const uint64_t start_ns = monotonic_ns();
        const path path = find_path(world, member ? member->npos : agent.start, agent.goal);
        search_ns += monotonic_ns() - start_ns;
        if (member) give_path(world, path, *member);
        has_path.push_back(path.reaches_goal);
    }
    return has_path;
}

static void describe(const detour_setup &setup, char *text, size_t size) {
    char crowd[128] = "";
    if (setup.has_crowd)
        (void)snprintf(
            crowd, sizeof crowd, "; %d neighbours within %g m, %d by %d samples at depth %d, 1 thread",
            DT_CROWDAGENT_MAX_NEIGHBOURS, NEIGHBOUR_RANGE_M, SAMPLE_DIVISIONS, SAMPLE_RINGS, SAMPLE_DEPTH);
    (void)snprintf(text, size, "cells of %g by %g m, in tiles of %d%s", setup.cell_size, setup.cell_height,
                   NAVMESH_TILE_CELLS, crowd);
}

static bool prepare(world &world) {
    detour_report report = {};
    describe(world.setup, report.description, sizeof report.description);
    const uint64_t start_ns = monotonic_ns();
    if (!navmesh_build(world.setup, world.corners, world.navmesh, report.polygon_count)) return false;
    report.navmesh_ns = monotonic_ns() - start_ns;
    if (dtStatusFailed(world.query.init(&world.navmesh, MAX_SEARCH_NODES)) ||
        (world.setup.has_crowd && !init_crowd(world)))
        return false;
    const std::vector<uint8_t> has_path = find_paths(world, report.paths_ns);
    return reply(&report, sizeof report) && reply(has_path.data(), has_path.size());
}

/* Each agent's `start` holds its position before the frame. */
static detour_frame play_frame(world &world) {
    const int count = static_cast<int>(world.agents.size());
    for (int i = 0; i < count; i++) dtVcopy(world.agents[i].start, world.crowd.getAgent(i)->npos);
    const uint64_t start_ns = monotonic_ns();
    world.crowd.update(world.setup.dt, nullptr);
    detour_frame frame = {monotonic_ns() - start_ns, 0};
    for (int i = 0; i < count; i++)
        frame.mean_speed += dtVdist2D(world.agents[i].start, world.crowd.getAgent(i)->npos);
    frame.mean_speed /= static_cast<double>(world.setup.dt) * count;
    return frame;
}

int main(int /*argc*/, char **argv) {
    world world;
    if (!receive_scene(world)) {
        (void)fprintf(stderr, "%s: no scene on standard output's socket (make bench runs this)\n", argv[0]);
        return 2;
    }
    if (!prepare(world)) {
        (void)fprintf(stderr, "%s: cannot build the navmesh; the level may be too large\n", argv[0]);
        return 1;
    }
    for (char go; world.setup.has_crowd && receive(&go, 1);) {
        const detour_frame frame = play_frame(world);
        if (!reply(&frame, sizeof frame)) return 1;
    }
    return 0;
}
