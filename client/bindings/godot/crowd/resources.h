/* The resources that describe a kind of agent, of blast and of query. */
#pragma once
#include "client/bindings/godot/gdextension/class_registry.h"
#include "jostle.h"

struct profile_settings {
    jostle_profile profile;
    float radius, height, mass, speed, acceleration, turn_speed;
    uint32_t agent_flags;
};

struct profile_resource {
    struct instance instance;
    struct profile_settings settings;
};

struct profile_settings default_profile_settings(void);

struct blast_resource {
    struct instance instance;
    jostle_blast blast;
};

enum query_targets { TARGETS_USUAL, TARGETS_AGENTS, TARGETS_BODIES, TARGETS_BOTH };

struct query_resource {
    struct instance instance;
    jostle_query query; /* without a position or a direction */
    uint32_t targets;   /* an enum query_targets */
    vector3 offset, box_size;
};

/* Refuses properties that do not go together. */
bool check_query_resource(const struct query_resource *resource, struct error *error);

/* The query that a resource asks at a position. A path's direction leads to its end. */
jostle_query query_of(const struct query_resource *resource, const double position[3], vector3 direction);

extern const struct class_info profile_class, blast_class, query_class;
