#include "shm/validate/gameplay_check.h"

#include <stddef.h>

#include "shm/validate/ranges.h"

_Static_assert(sizeof(jostle_push) == 24 && sizeof(jostle_filter) == 16, "push or filter layout moved");
_Static_assert(sizeof(jostle_blast) == 64 && offsetof(jostle_blast, filter) == 40, "blast layout moved");
_Static_assert(sizeof(jostle_event) == 64 && offsetof(jostle_event, impulse) == 52, "event layout moved");
_Static_assert(sizeof(jostle_query) == 80 && offsetof(jostle_query, filter) == 48, "query layout moved");
_Static_assert(sizeof(jostle_answer) == 16 && sizeof(jostle_hit) == 56, "answer or hit layout moved");

bool check_push(const jostle_push *push, float units_per_metre, struct error *error) {
    const double most = MAX_IMPULSE * units_per_metre;
    if (push->reserved) return error_set(error, "reserved is %u; it must be 0", push->reserved);
    return check_field("impulse[0]", push->impulse[0], -most, most, error) &&
           check_field("impulse[1]", push->impulse[1], -most, most, error) &&
           check_field("impulse[2]", push->impulse[2], -most, most, error);
}

bool check_blast(const jostle_blast *blast, float units_per_metre, struct error *error) {
    const uint32_t unknown_flags =
        blast->flags & ~(uint32_t)(JOSTLE_BLAST_NO_FALLOFF | JOSTLE_BLAST_IGNORE_MASS);
    if (unknown_flags) return error_set(error, "flags has the unknown bits 0x%x", unknown_flags);
    if (blast->filter.team_rule > JOSTLE_TEAM_ENEMIES)
        return error_set(error, "filter.team_rule is %u; it must be one of JOSTLE_TEAM_*",
                         (unsigned)blast->filter.team_rule);
    for (uint32_t i = 0; i < 2; i++)
        if (blast->reserved[i])
            return error_set(error, "reserved[%u] is %u; it must be 0", i, blast->reserved[i]);

    const double edge = MAX_COORDINATE_M * (double)units_per_metre, most = MAX_IMPULSE * units_per_metre;
    return check_field("position[0]", blast->position[0], -edge, edge, error) &&
           check_field("position[1]", blast->position[1], -edge, edge, error) &&
           check_field("position[2]", blast->position[2], -edge, edge, error) &&
           check_field("radius", blast->radius, MIN_BLAST_RADIUS_M * units_per_metre,
                       MAX_BLAST_RADIUS_M * units_per_metre, error) &&
           check_field("impulse", blast->impulse, -most, most, error) &&
           check_field("lift", blast->lift, -most, most, error);
}
