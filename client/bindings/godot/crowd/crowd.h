/* The state of a JostleCrowd, which the files of its methods and of its step share.
 *
 * Threads: the one that processes the node. */
#pragma once
#include "client/bindings/godot/crowd/agents.h"
#include "client/bindings/godot/scene/static_levels.h"

#define SETTING_USE_DAEMON "jostle/solver/use_daemon"
#define SETTING_SOCKET "jostle/solver/socket"
#define SETTING_THREADS "jostle/solver/threads"

enum backend { BACKEND_PROJECT_SETTING, BACKEND_IN_PROCESS, BACKEND_DAEMON };

enum { CROWD_AUTO_STEP = 1 << 0, CROWD_ENDLESS_FLOOR = 1 << 1 };

/* What the inspector shows. */
struct crowd_settings {
    variant default_profile;
    uint32_t flags;   /* CROWD_* */
    uint32_t backend; /* an enum backend */
    uint32_t solver, substeps, reserved_agents, reserved_queries;
};

/* The solver's side. */
struct crowd_world {
    const struct library *library;
    jostle_world *world;    /* NULL while it is closed */
    jostle_options options; /* with the capacities, which only grow */
    struct static_levels levels;
};

/* Records that one call has added for the next step. */
struct batch {
    variant object; /* its JostleBlast or JostleAnswers */
    size_t first;
};

struct requests {
    struct array blasts, queries;              /* of jostle's records */
    struct array blast_batches, query_batches; /* of struct batch; a blast's id is its batch's index */
    size_t hit_count;                          /* that the queries reserve */
};

struct crowd {
    struct instance instance;
    struct crowd_settings settings;
    struct agents agents;
    struct array hostilities, areas; /* of jostle's records */
    struct requests requests;
    struct bodies bodies;
    bool is_tracking_bodies;
    struct array obstacles, characters; /* of the step that is being solved */
    struct crowd_world world;
    bool has_failed;

    /* Of the last step. */
    uint64_t hash, solve_ns;
    int64_t physics_frame; /* -1 unless it ran in one */
};

/* For the tables of methods and signals. */
#define METHOD(function, ...) \
    { #function, function, .parameters = __VA_ARGS__ }
#define PARAMETER(name, type_name) \
    { name, .type = TYPE(type_name) }
#define OPTIONAL(name, type_name, number) \
    { name, TYPE(type_name), .is_optional = true, .default_number = (number) }
#define OBJECT_PARAMETER(name, class) \
    { name, TYPE(OBJECT), .class_name = (class) }
#define OPTIONAL_PROFILE \
    { "profile", TYPE(OBJECT), "JostleProfile", .is_optional = true }
#define IDS PARAMETER("ids", PACKED_INT64_ARRAY)
#define RETURNS(type_name) .result.type = TYPE(type_name)
