/* The protocol between the benchmark and the driver of Recast and Detour. Units are metres, with y up.
 *
 * The driver receives a detour_setup, then nine floats for each triangle, then a detour_agent for each agent.
 * It builds a navmesh and finds each agent's path. It sends a detour_report, and then a byte for each agent,
 * which is 1 if the path reaches the goal. With a crowd, it then answers each byte by playing a frame and
 * sending a detour_frame, until the socket closes. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

struct detour_setup {
    uint32_t triangle_count, agent_count;
    float radius, height, step_height, max_slope; /* for the navmesh; the radius is the largest agent's */
    float cell_size, cell_height;
    /* The triangles are only the free ground, so that their edges are the feet of walls rather
     * than ledges. */
    bool ends_at_walls;
    bool has_crowd;
    float speed, max_acceleration, dt; /* of the crowd */
};

struct detour_agent {
    float start[3], goal[3], radius;
};

struct detour_report {
    char description[256]; /* the settings */
    uint32_t polygon_count;
    uint64_t navmesh_ns, paths_ns;
};

struct detour_frame {
    uint64_t duration_ns;
    double mean_speed; /* from the agents' horizontal displacement */
};
