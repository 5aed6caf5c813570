/* The places that agents have been sent to. Orders to the same place share a goal id, and so one flow field
 * and one gathering crowd. A destination is forgotten once no agent is going there. */
#pragma once
#include "client/bindings/godot/gdextension/variant.h"
#include "jostle.h"

struct destination_request {
    const vector3 *points;
    size_t point_count;
    float radius;
    GDObjectInstanceID followed; /* a Node3D whose position replaces the one point, or 0 */
};

/* A zeroed one is empty. */
struct destinations {
    struct array list;     /* the destination whose id is one more than its index */
    struct array by_key;   /* the ids, sorted by a hash of their requests */
    struct array free_ids; /* of uint32_t */
    size_t goal_count;     /* the points of all of them */
};

/* Returns the id for a request, and counts the caller as one of its users. */
uint32_t destinations_acquire(struct destinations *destinations, const struct destination_request *request);

/* These accept 0, for no destination. */
void destinations_add_user(struct destinations *destinations, uint32_t id);
void destinations_release(struct destinations *destinations, uint32_t id);

/* Writes goal_count goals. One whose node has left the tree stays where the node last was. */
void destinations_write(struct destinations *destinations, jostle_goal *goals);

void destinations_free(struct destinations *destinations);
