#include "client/bindings/godot/crowd/arguments.h"

#include "shm/validate/ranges.h"

static bool check_floats(struct packed_items values, struct value_rule rule, struct error *error) {
    const float *floats = values.items;
    for (size_t i = 0; i < values.count * rule.floats; i++)
        if (!(fabsf(floats[i]) <= rule.max) && !(rule.presence == MAY_BE_NOWHERE && floats[i] == INFINITY))
            return error_set(error, "%s[%zu] has the component %g; it must be from %g to %g", rule.name,
                             i / rule.floats, (double)floats[i], -rule.max, rule.max);
    return true;
}

bool read_values(variant packed, size_t item_count, struct value_rule rule, struct broadcast *values,
                 struct error *error) {
    const struct packed_items given = items_of(packed);
    *values = (struct broadcast){given.items, given.count > 1 ? rule.floats * sizeof(float) : 0};
    if (given.count != item_count && given.count != 1 && (given.count > 0 || rule.presence != MAY_BE_EMPTY))
        return error_set(error, "%s has %zu items; it must have %zu, or one for all", rule.name, given.count,
                         item_count);
    return check_floats(given, rule, error);
}

bool check_positions(const char *name, struct packed_items positions, struct error *error) {
    return check_floats(positions, (struct value_rule){name, 3, MAX_COORDINATE_M, REQUIRED}, error);
}

bool check_team(variant team, int64_t min, struct error *error) {
    return check_field("team", to_float(team), (double)min, UINT16_MAX, error);
}

struct agent_cursor cursor_over(const struct agents *agents, variant ids) {
    return (struct agent_cursor){.agents = agents, .ids = items_of(ids)};
}

bool cursor_next(struct agent_cursor *cursor) {
    while (cursor->next < cursor->ids.count) {
        cursor->item = cursor->next++;
        cursor->index = agents_find(cursor->agents, ((const int64_t *)cursor->ids.items)[cursor->item]);
        if (cursor->index != NO_AGENT) return true;
    }
    return false;
}
