#include "client/ctl/recording/fields.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "shm/recording/format.h"

#define RULE(record, member, kind, length) \
    { #member, offsetof(record, member), FIELD_##kind, length }
#define FILTER_RULES(record)                                                   \
    RULE(record, filter.ignore_id, U64, 1), RULE(record, filter.mask, U32, 1), \
        RULE(record, filter.team, U16, 1), RULE(record, filter.team_rule, U16, 1)

const struct field_rule agent_rules[] = {
    RULE(jostle_agent, position, DOUBLE, 3), RULE(jostle_agent, velocity, FLOAT, 3),
    RULE(jostle_agent, radius, FLOAT, 1),    RULE(jostle_agent, height, FLOAT, 1),
    RULE(jostle_agent, mass, FLOAT, 1),      RULE(jostle_agent, profile, U16, 1),
    RULE(jostle_agent, team, U16, 1),        RULE(jostle_agent, flags, U16, 1),
    RULE(jostle_agent, carry, U16, 1),       {0}};

const struct field_rule handoff_rules[] = {RULE(jostle_handoff, desired_velocity, FLOAT, 3),
                                           RULE(jostle_handoff, max_acceleration, FLOAT, 1),
                                           RULE(jostle_handoff, impulse, FLOAT, 3),
                                           RULE(jostle_handoff, floor_height, FLOAT, 1),
                                           {0}};

const struct field_rule result_rules[] = {RULE(jostle_result, position, DOUBLE, 3),
                                          RULE(jostle_result, velocity, FLOAT, 3),
                                          RULE(jostle_result, ground_normal, FLOAT, 3),
                                          RULE(jostle_result, pressure, FLOAT, 1),
                                          RULE(jostle_result, ground_id, U32, 1),
                                          RULE(jostle_result, flags, U32, 1),
                                          RULE(jostle_result, contacts, U16, 1),
                                          RULE(jostle_result, carry, U16, 1),
                                          {0}};

const struct field_rule profile_rules[] = {RULE(jostle_profile, layer, U32, 1),
                                           RULE(jostle_profile, mask, U32, 1),
                                           RULE(jostle_profile, max_speed, FLOAT, 1),
                                           RULE(jostle_profile, gravity_scale, FLOAT, 1),
                                           RULE(jostle_profile, air_control, FLOAT, 1),
                                           RULE(jostle_profile, friction, FLOAT, 1),
                                           RULE(jostle_profile, restitution, FLOAT, 1),
                                           RULE(jostle_profile, step_height, FLOAT, 1),
                                           RULE(jostle_profile, max_slope, FLOAT, 1),
                                           RULE(jostle_profile, push_resistance, FLOAT, 1),
                                           RULE(jostle_profile, ally_softness, FLOAT, 1),
                                           RULE(jostle_profile, flags, U32, 1),
                                           RULE(jostle_profile, event_impulse, FLOAT, 1),
                                           RULE(jostle_profile, reserved, U32, 4),
                                           {0}};

const struct field_rule obstacle_rules[] = {RULE(jostle_obstacle, position, DOUBLE, 3),
                                            RULE(jostle_obstacle, rotation, FLOAT, 4),
                                            RULE(jostle_obstacle, half_extents, FLOAT, 3),
                                            RULE(jostle_obstacle, velocity, FLOAT, 3),
                                            RULE(jostle_obstacle, angular_velocity, FLOAT, 3),
                                            RULE(jostle_obstacle, shape, U32, 1),
                                            RULE(jostle_obstacle, layer, U32, 1),
                                            RULE(jostle_obstacle, flags, U32, 1),
                                            RULE(jostle_obstacle, reserved, U32, 1),
                                            {0}};

const struct field_rule push_rules[] = {
    RULE(jostle_push, impulse, FLOAT, 3), RULE(jostle_push, reserved, U32, 1), {0}};

const struct field_rule blast_rules[] = {
    RULE(jostle_blast, position, DOUBLE, 3), RULE(jostle_blast, radius, FLOAT, 1),
    RULE(jostle_blast, impulse, FLOAT, 1),   RULE(jostle_blast, lift, FLOAT, 1),
    RULE(jostle_blast, flags, U32, 1),       FILTER_RULES(jostle_blast),
    RULE(jostle_blast, reserved, U32, 2),    {0}};

const struct field_rule query_rules[] = {RULE(jostle_query, position, DOUBLE, 3),
                                         RULE(jostle_query, direction, FLOAT, 3),
                                         RULE(jostle_query, distance, FLOAT, 1),
                                         RULE(jostle_query, radius, FLOAT, 1),
                                         RULE(jostle_query, half_angle, FLOAT, 1),
                                         FILTER_RULES(jostle_query),
                                         RULE(jostle_query, kind, U32, 1),
                                         RULE(jostle_query, flags, U32, 1),
                                         RULE(jostle_query, max_hits, U32, 1),
                                         RULE(jostle_query, reserved, U32, 1),
                                         {0}};

const struct field_rule settings_rules[] = {RULE(struct world_settings, substeps, SUBSTEPS, 1),
                                            RULE(struct world_settings, solver, U32, 1),
                                            RULE(struct world_settings, units_per_metre, FLOAT, 1),
                                            RULE(struct world_settings, up_axis, U32, 1),
                                            RULE(struct world_settings, flags, U32, 1),
                                            RULE(struct world_settings, gravity, FLOAT, 1),
                                            RULE(struct world_settings, avbd.sweeps, U32, 1),
                                            RULE(struct world_settings, avbd.penalty, FLOAT, 1),
                                            RULE(struct world_settings, avbd.alpha, FLOAT, 1),
                                            RULE(struct world_settings, avbd.beta, FLOAT, 1),
                                            {0}};

const struct field_rule frame_input_rules[] = {
    RULE(struct recorded_frame, dt, FLOAT, 1), RULE(struct recorded_frame, level_hash, HASH, 1), {0}};

const struct field_rule frame_result_rules[] = {RULE(struct recorded_frame, hash, HASH, 1), {0}};

static size_t size_of(enum field_type type) {
    return type == FIELD_U16 ? 2 : type == FIELD_U32 || type == FIELD_SUBSTEPS || type == FIELD_FLOAT ? 4 : 8;
}

/* With enough digits that different bits never read the same. */
static void show(enum field_type type, const unsigned char *bytes, char *text, size_t text_bytes) {
    union {
        uint64_t bits;
        float single;
        double wide;
    } value = {0};
    memcpy(&value, bytes, size_of(type));
    const double real = type == FIELD_FLOAT ? (double)value.single : value.wide;
    if (type == FIELD_SUBSTEPS)
        (void)snprintf(text, text_bytes, "%s", substeps_format((uint32_t)value.bits).text);
    else if (type < FIELD_FLOAT)
        (void)snprintf(text, text_bytes, type == FIELD_HASH ? "%016" PRIx64 : "%" PRIu64, value.bits);
    else if (isnan(real))
        (void)snprintf(text, text_bytes, "NaN (0x%" PRIx64 ")", value.bits);
    else
        (void)snprintf(text, text_bytes, "%.*g", type == FIELD_FLOAT ? 9 : 17, real);
}

bool fields_differ(const struct field_rule *rules, const void *a, const void *b,
                   struct difference *difference) {
    const unsigned char *const sides[2] = {a, b};
    for (const struct field_rule *rule = rules; rule->name; rule++)
        for (unsigned i = 0; i < rule->count; i++) {
            const size_t at = rule->offset + i * size_of(rule->type);
            if (memcmp(sides[0] + at, sides[1] + at, size_of(rule->type)) == 0) continue;
            if (rule->count > 1)
                (void)snprintf(difference->field, sizeof difference->field, "%s[%u]", rule->name, i);
            else
                (void)snprintf(difference->field, sizeof difference->field, "%s", rule->name);
            for (int side = 0; side < 2; side++)
                show(rule->type, sides[side] + at, difference->values[side], sizeof *difference->values);
            return true;
        }
    return false;
}

void difference_print(const struct difference *difference, const char *const labels[2]) {
    printf("  %s%s%s\n", difference->subject, *difference->field ? ": " : "", difference->field);
    for (int side = 0; side < 2; side++) printf("    %s  %s\n", labels[side], difference->values[side]);
}
