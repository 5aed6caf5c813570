#include "client/bindings/godot/crowd/resources.h"

#include <float.h>
#include <math.h>

#include "shm/validate/ranges.h"

/* The inspector, and any script that shares the resource, listen for this. */
static void emit_changed(void *self) { CALL(object_of(self), "emit_changed"); }

/* Each class below defines OFFSET for its own struct. */
#define FIELD(name, type, member, ...) \
    { name, type, OFFSET(member), .on_change = emit_changed, __VA_ARGS__ }
#define NUMBER(name, member, low, high, range, ...)                                                         \
    FIELD(name, FIELD_FLOAT, member, .min = (low), .max = (high), .hint = HINT_RANGE, .hint_text = (range), \
          __VA_ARGS__)
#define FLAG(name, member, bit, ...) FIELD(name, FIELD_FLAG, member, .flag = (bit), __VA_ARGS__)
#define LAYERS(name, member, low, ...) \
    FIELD(name, FIELD_U32, member, .min = (low), .max = UINT32_MAX, .hint = HINT_PHYSICS_LAYERS, __VA_ARGS__)
#define CHOICE(name, type, member, low, high, choices, enumeration)                                   \
    FIELD(name, type, member, .min = (low), .max = (high), .hint = HINT_ENUM, .hint_text = (choices), \
          .enum_name = (enumeration))

/* jostle reads a mask of 0 as every layer, where Godot reads it as none, so 0 is refused. */
#define FILTER(team, team_rule, agent_mask, body_mask)                                            \
    FIELD("team", FIELD_U16, team, .max = UINT16_MAX, .hint = HINT_RANGE, .hint_text = "0,65535", \
          .group = "Filter"),                                                                     \
        CHOICE("team_rule", FIELD_U16, team_rule, JOSTLE_TEAM_ANY, JOSTLE_TEAM_HOSTILE,           \
               "Any,Allies,Enemies,Hostile", "JostleQuery.TeamRule"),                             \
        LAYERS("agent_mask", agent_mask, 1), LAYERS("body_mask", body_mask, 1)

/* ---- JostleProfile */

struct profile_settings default_profile_settings(void) {
    struct profile_settings settings = {
        jostle_default_profile(1), .radius = 0.4f,  .height = 1.8f, .mass = 80, .speed = 3.5f,
        .acceleration = 10,        .turn_speed = 10};
    settings.profile.layer = settings.profile.mask = 1;
    settings.profile.flags = JOSTLE_PROFILE_AVOIDS;
    return settings;
}

static void init_profile(void *self) {
    ((struct profile_resource *)self)->settings = default_profile_settings();
}

#define OFFSET(member) offsetof(struct profile_resource, settings.member)
static const struct property profile_properties[] = {
    NUMBER("radius", radius, MIN_RADIUS_M, MAX_RADIUS_M, "0.01,5,0.01,or_greater,suffix:m"),
    NUMBER("height", height, 0, MAX_HEIGHT_M, "0,10,0.01,or_greater,suffix:m"),
    NUMBER("mass", mass, MIN_MASS_KG, MAX_MASS_KG, "0.01,1000,0.01,or_greater,exp,suffix:kg"),
    NUMBER("speed", speed, 0, MAX_SPEED, "0,20,0.01,or_greater,suffix:m/s", .group = "Movement"),
    NUMBER("acceleration", acceleration, 0, MAX_ACCELERATION, "0,100,0.01,or_greater,suffix:m/s²"),
    NUMBER("turn_speed", turn_speed, 0, 1e4, "0,3600,0.1,radians_as_degrees,or_greater,suffix:°/s"),
    FLAG("avoidance_enabled", profile.flags, JOSTLE_PROFILE_AVOIDS),
    FLAG("flying", agent_flags, JOSTLE_AGENT_FLYING),
    NUMBER("air_control", profile.air_control, 0, 1, "0,1,0.01"),
    NUMBER("gravity_scale", profile.gravity_scale, -MAX_GRAVITY_SCALE, MAX_GRAVITY_SCALE,
           "-8,8,0.001,or_less,or_greater"),
    NUMBER("max_speed", profile.max_speed, 0, MAX_SPEED, "0,1000,0.01,suffix:m/s"),
    NUMBER("step_height", profile.step_height, 0, MAX_STEP_HEIGHT_M, "0,2,0.01,or_greater,suffix:m",
           .group = "Ground"),
    NUMBER("max_slope", profile.max_slope, 0, M_PI_2, "0,90,0.1,radians_as_degrees"),
    FLAG("stays_on_ground", profile.flags, JOSTLE_PROFILE_STAYS_ON_GROUND),
    NUMBER("ground_friction", profile.ground_friction, 0, MAX_FRICTION, "0,2,0.01,or_greater"),
    LAYERS("collision_layer", profile.layer, 1, .group = "Collision"),
    LAYERS("collision_mask", profile.mask, 0),
    NUMBER("friction", profile.friction, 0, MAX_FRICTION, "0,1,0.01,or_greater"),
    NUMBER("bounce", profile.restitution, 0, 1, "0,1,0.01"),
    NUMBER("push_resistance", profile.push_resistance, MIN_PUSH_RESISTANCE, MAX_PUSH_RESISTANCE,
           "0.01,100,0.01,or_greater,exp"),
    NUMBER("ally_softness", profile.ally_softness, 0, 1, "0,1,0.01"),
    FLAG("stacks", profile.flags, JOSTLE_PROFILE_STACKS),
    FLAG("contact_monitor", profile.flags, JOSTLE_PROFILE_EVENTS),
    NUMBER("min_contact_impulse", profile.event_impulse, 0, FLT_MAX, "0,1000,0.1,or_greater,suffix:N·s"),
    {0}};
#undef OFFSET

const struct class_info profile_class = {"JostleProfile", "Resource", sizeof(struct profile_resource),
                                         profile_properties, .init = init_profile};

/* ---- JostleBlast */

static void init_blast(void *self) {
    ((struct blast_resource *)self)->blast =
        (jostle_blast){.radius = 5,
                       .impulse = 600,
                       .lift = 300,
                       .flags = JOSTLE_BLAST_SHIELDED | JOSTLE_BLAST_REPORTS,
                       .filter.mask = UINT32_MAX,
                       .geometry_mask = UINT32_MAX};
}

#define OFFSET(member) offsetof(struct blast_resource, member)
static const struct property blast_properties[] = {
    NUMBER("radius", blast.radius, MIN_BLAST_RADIUS_M, MAX_BLAST_RADIUS_M,
           "0.01,50,0.01,or_greater,suffix:m"),
    NUMBER("impulse", blast.impulse, -MAX_IMPULSE, MAX_IMPULSE,
           "-5000,5000,0.1,or_less,or_greater,suffix:N·s"),
    NUMBER("lift", blast.lift, -MAX_IMPULSE, MAX_IMPULSE, "-5000,5000,0.1,or_less,or_greater,suffix:N·s"),
    FLAG("no_falloff", blast.flags, JOSTLE_BLAST_NO_FALLOFF),
    FLAG("ignores_mass", blast.flags, JOSTLE_BLAST_IGNORE_MASS),
    FLAG("shielded", blast.flags, JOSTLE_BLAST_SHIELDED),
    FILTER(blast.filter.team, blast.filter.team_rule, blast.filter.mask, blast.geometry_mask),
    {0}};
#undef OFFSET

const struct class_info blast_class = {"JostleBlast", "Resource", sizeof(struct blast_resource),
                                       blast_properties, .init = init_blast};

/* ---- JostleQuery */

static void init_query(void *self) {
    struct query_resource *resource = self;
    resource->query = (jostle_query){.kind = JOSTLE_QUERY_NEAREST,
                                     .distance = 10,
                                     .half_angle = (float)M_PI_4,
                                     .max_hits = 1,
                                     .filter.mask = UINT32_MAX,
                                     .geometry_mask = UINT32_MAX};
    resource->box_size = (vector3){1, 1, 1};
}

bool check_query_resource(const struct query_resource *resource, struct error *error) {
    const uint32_t kind = resource->query.kind;
    const vector3 size = resource->box_size;
    if (resource->query.flags & JOSTLE_QUERY_IN_SIGHT &&
        (kind == JOSTLE_QUERY_SWEEP || kind == JOSTLE_QUERY_PATH || kind == JOSTLE_QUERY_GROUND))
        return error_set(error, "a sweep, a path or a ground query cannot have in_sight");
    if (kind == JOSTLE_QUERY_SECTOR && resource->targets > TARGETS_AGENTS)
        return error_set(error, "a sector finds only agents, so its targets cannot include bodies");
    return kind != JOSTLE_QUERY_BOX || (size.x > 0 && size.y > 0 && size.z > 0) ||
           error_set(error, "box_size must be above 0 along each axis");
}

static uint32_t target_flags(uint32_t kind, enum query_targets targets) {
    const bool usually_finds_bodies = kind == JOSTLE_QUERY_SWEEP || kind == JOSTLE_QUERY_BOX;
    if (targets == TARGETS_USUAL || kind == JOSTLE_QUERY_PATH || kind == JOSTLE_QUERY_GROUND) return 0;
    if (targets == TARGETS_AGENTS) return usually_finds_bodies ? JOSTLE_QUERY_SKIP_GEOMETRY : 0;
    return (usually_finds_bodies ? 0 : JOSTLE_QUERY_FIND_GEOMETRY) |
           (targets == TARGETS_BODIES ? JOSTLE_QUERY_SKIP_AGENTS : 0);
}

/* A box's direction leads from its centre to the middle of its front. */
static void set_box(vector3 size, jostle_query *query) {
    const float length =
        sqrtf(query->direction[0] * query->direction[0] + query->direction[2] * query->direction[2]);
    const float scale = length > 0 ? size.z / 2 / length : 0;
    query->direction[0] *= scale;
    query->direction[1] = 0;
    query->direction[2] *= scale;
    query->radius = size.x / 2;
    query->distance = size.y / 2;
}

jostle_query query_of(const struct query_resource *resource, const double position[3], vector3 direction) {
    jostle_query query = resource->query;
    const float offset[3] = {resource->offset.x, resource->offset.y, resource->offset.z};
    for (int axis = 0; axis < 3; axis++) query.position[axis] = position[axis] + offset[axis];
    memcpy(query.direction, &direction, sizeof direction);
    query.flags |= target_flags(query.kind, resource->targets);
    if (query.kind == JOSTLE_QUERY_SWEEP) query.flags |= JOSTLE_QUERY_FIRST_HITS;
    if (query.kind == JOSTLE_QUERY_BOX) set_box(resource->box_size, &query);
    for (int axis = 0; axis < 3 && query.kind == JOSTLE_QUERY_PATH; axis++)
        query.direction[axis] -= offset[axis];
    return query;
}

#define OFFSET(member) offsetof(struct query_resource, member)
static const struct property query_properties[] = {
    CHOICE("kind", FIELD_U32, query.kind, JOSTLE_QUERY_SPHERE, JOSTLE_QUERY_GROUND,
           "Sphere:1,Sector,Nearest,Sweep,Path,Box,Ground", "JostleQuery.Kind"),
    NUMBER("distance", query.distance, 0, FLT_MAX, "0,100,0.01,or_greater,suffix:m"),
    NUMBER("radius", query.radius, 0, MAX_RADIUS_M, "0,5,0.01,or_greater,suffix:m"),
    NUMBER("half_angle", query.half_angle, 0, M_PI, "0,180,0.1,radians_as_degrees"),
    FIELD("box_size", FIELD_VECTOR3, box_size, .hint_text = "suffix:m"),
    FIELD("offset", FIELD_VECTOR3, offset, .hint_text = "suffix:m"),
    FIELD("max_hits", FIELD_U32, query.max_hits, .min = 1, .max = MAX_HITS, .hint = HINT_RANGE,
          .hint_text = "1,256,1,or_greater"),
    CHOICE("targets", FIELD_U32, targets, TARGETS_USUAL, TARGETS_BOTH, "Usual,Agents,Bodies,Both",
           "JostleQuery.Targets"),
    FLAG("in_sight", query.flags, JOSTLE_QUERY_IN_SIGHT),
    FILTER(query.filter.team, query.filter.team_rule, query.filter.mask, query.geometry_mask),
    {0}};
#undef OFFSET

static const struct constant query_constants[] = {{"KIND_SPHERE", "Kind", .value = JOSTLE_QUERY_SPHERE},
                                                  {"KIND_SECTOR", "Kind", .value = JOSTLE_QUERY_SECTOR},
                                                  {"KIND_NEAREST", "Kind", .value = JOSTLE_QUERY_NEAREST},
                                                  {"KIND_SWEEP", "Kind", .value = JOSTLE_QUERY_SWEEP},
                                                  {"KIND_PATH", "Kind", .value = JOSTLE_QUERY_PATH},
                                                  {"KIND_BOX", "Kind", .value = JOSTLE_QUERY_BOX},
                                                  {"KIND_GROUND", "Kind", .value = JOSTLE_QUERY_GROUND},
                                                  {"TARGETS_USUAL", "Targets", .value = TARGETS_USUAL},
                                                  {"TARGETS_AGENTS", "Targets", .value = TARGETS_AGENTS},
                                                  {"TARGETS_BODIES", "Targets", .value = TARGETS_BODIES},
                                                  {"TARGETS_BOTH", "Targets", .value = TARGETS_BOTH},
                                                  {"TEAM_ANY", "TeamRule", .value = JOSTLE_TEAM_ANY},
                                                  {"TEAM_ALLIES", "TeamRule", .value = JOSTLE_TEAM_ALLIES},
                                                  {"TEAM_ENEMIES", "TeamRule", .value = JOSTLE_TEAM_ENEMIES},
                                                  {"TEAM_HOSTILE", "TeamRule", .value = JOSTLE_TEAM_HOSTILE},
                                                  {0}};

const struct class_info query_class = {"JostleQuery",
                                       "Resource",
                                       sizeof(struct query_resource),
                                       query_properties,
                                       .constants = query_constants,
                                       .init = init_query};
