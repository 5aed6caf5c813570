/* Converts a frame's agents, obstacles and goals to the columns that the scripts in page/ read by name. */
#include "client/ctl/view/page_data.h"

#include "client/ctl/view/geometry_data.h"

float histogram_quantile(const struct histogram *histogram, double fraction) {
    uint64_t total = 0, cumulative = 0;
    for (uint32_t bin = 1; bin <= MAX_FINITE_BFLOAT16; bin++) total += histogram->counts[bin];
    uint32_t bin = 0;
    while ((double)cumulative < fraction * (double)total) cumulative += histogram->counts[++bin];
    const uint32_t bits = bin << 16;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static const jostle_agent *agent_at(const struct agent_list *list, size_t i) {
    return &list->frame->agents[list->keys[i].index];
}

static const jostle_result *result_at(const struct agent_list *list, size_t i) {
    return &list->frame->results[list->keys[i].index];
}

static int compare_keys(const void *left, const void *right) {
    const struct agent_key *a = left, *b = right;
    return a->id != b->id ? ORDER_OF(a->id, b->id) : ORDER_OF(a->index, b->index);
}

static struct agent_list list_agents(const struct recording_frame *frame, const struct map_axes *axes,
                                     struct agent_key *keys) {
    struct agent_list list = {.frame = frame, .keys = keys};
    bool is_sorted = true;
    for (uint32_t i = 0; i < frame->head.agent_count; i++) {
        if (frame->agents[i].flags & JOSTLE_AGENT_DISABLED) continue;
        if (!is_on_map(&frame->results[i], axes)) {
            list.off_map_count++;
            continue;
        }
        if (list.count > 0 && frame->agents[i].id < keys[list.count - 1].id) is_sorted = false;
        keys[list.count++] = (struct agent_key){.id = frame->agents[i].id, .index = i};
    }
    if (!is_sorted) qsort(keys, list.count, sizeof *keys, compare_keys);
    return list;
}

static void extend_heights(struct height_span *range, int32_t up_mm) {
    if (!range->is_set || up_mm < range->low_mm) range->low_mm = up_mm;
    if (!range->is_set || up_mm > range->high_mm) range->high_mm = up_mm;
    range->is_set = true;
}

static void update_scales(struct snapshot *snapshot, const struct agent_list *list,
                          const struct map_axes *axes) {
    for (size_t i = 0; i < list->count; i++) {
        const jostle_result *result = result_at(list, i);
        if (result->flags & JOSTLE_RESULT_REJECTED) continue;
        const float *v = result->velocity;
        snapshot->speeds.counts[to_bfloat16(metres(axes, sqrtf(v[0] * v[0] + v[1] * v[1] + v[2] * v[2])))]++;
        snapshot->pressures.counts[to_bfloat16(metres(axes, result->pressure))]++;
        const bool is_supported =
            result->flags & JOSTLE_RESULT_GROUNDED || agent_at(list, i)->flags & JOSTLE_AGENT_FLYING;
        extend_heights(is_supported ? &snapshot->supported_heights : &snapshot->airborne_heights,
                       millimetres(axes, result->position[axes->up]));
    }
}

static bool pack_attributes(struct section *section, const struct agent_list *list) {
    const size_t count = list->count;
    section_clear(section);
    ADD_UINTS(section, "idHigh", count, (uint32_t)(list->keys[i].id >> 32));
    ADD_UINTS(section, "idLow", count, (uint32_t)list->keys[i].id);
    ADD_FLOATS(section, "radiusUnits", count, agent_at(list, i)->radius);
    ADD_FLOATS(section, "heightUnits", count, agent_at(list, i)->height);
    ADD_FLOATS(section, "mass", count, agent_at(list, i)->mass);
    ADD_INTS(section, "team", count, agent_at(list, i)->team);
    ADD_INTS(section, "profile", count, agent_at(list, i)->profile);
    ADD_INTS(section, "flags", count, agent_at(list, i)->flags);
    return section_compress(section);
}

/* Each member of a shared world has its own goal ids. The decoder has checked that the counts add up. */
static void add_goals(struct section *section, const struct recording_frame *frame,
                      const struct map_axes *axes) {
    const jostle_goal *goals = frame->goals;
    const size_t count = frame->head.goal_count;
    ADD_UINTS(section, "goalId", count, goals[i].id);
    ADD_INTS(section, "goalX", count, millimetres(axes, goals[i].position[0]));
    ADD_INTS(section, "goalY", count, millimetres(axes, goals[i].position[axes->y]));
    ADD_INTS(section, "goalUp", count, millimetres(axes, goals[i].position[axes->up]));
    ADD_INTS(section, "goalRadius", count, millimetres(axes, goals[i].radius));
    ADD_UINTS(section, "memberGoals", frame->head.member_count, frame->members[i].goal_count);
}

/* Returns the layers that have a cost and that block no profile. A shape in only those layers marks out an
 * area, and is not drawn as a solid. A results-only recording has neither profiles nor areas. */
static uint32_t area_layers(const struct recording_frame *frame) {
    if (!frame->areas || !frame->profiles || frame->head.profile_count == 0) return 0;
    uint32_t layers = 0;
    for (uint32_t i = 0; i < frame->head.area_count; i++) layers |= frame->areas[i].layer;
    for (uint32_t i = 0; i < frame->head.profile_count; i++) layers &= ~frame->profiles[i].mask;
    return layers;
}

static bool pack_motion(struct section *section, const struct agent_list *list, const struct map_axes *axes) {
    const size_t count = list->count;
    section_clear(section);
    ADD_INTS(section, "x", count, millimetres(axes, result_at(list, i)->position[0]));
    ADD_INTS(section, "y", count, millimetres(axes, result_at(list, i)->position[axes->y]));
    ADD_INTS(section, "up", count, millimetres(axes, result_at(list, i)->position[axes->up]));
    ADD_INTS(section, "vx", count, centimetres(axes, result_at(list, i)->velocity[0]));
    ADD_INTS(section, "vy", count, centimetres(axes, result_at(list, i)->velocity[axes->y]));
    ADD_INTS(section, "vUp", count, centimetres(axes, result_at(list, i)->velocity[axes->up]));
    ADD_BFLOAT16S(section, "pressure", count, to_bfloat16(metres(axes, result_at(list, i)->pressure)));
    ADD_UINTS(section, "resultFlags", count, result_at(list, i)->flags);
    section_add_number(section, "offMapCount", (double)list->off_map_count);
    add_shapes(section, list->frame->obstacles, list->frame->head.obstacle_count, axes);
    add_goals(section, list->frame, axes);
    section_add_number(section, "areaLayers", area_layers(list->frame));
    return section_compress(section);
}

/* A results-only recording has no handoffs or orders, and a frame without goals has no orders. Their columns
 * are then empty. */
static bool pack_detail(struct section *section, const struct agent_list *list,
                        const struct frame_orders *frame_orders, const struct map_axes *axes) {
    const struct agent_key *keys = list->keys;
    const size_t count = list->count, handoff_count = list->frame->handoffs ? count : 0;
    section_clear(section);
    ADD_INTS(section, "contacts", count, result_at(list, i)->contacts);
    ADD_UINTS(section, "groundId", count, result_at(list, i)->ground_id);
    ADD_INTS(section, "desiredX", handoff_count, centimetres(axes, keys[i].desired_velocity[0]));
    ADD_INTS(section, "desiredY", handoff_count, centimetres(axes, keys[i].desired_velocity[axes->y]));
    ADD_INTS(section, "desiredUp", handoff_count, centimetres(axes, keys[i].desired_velocity[axes->up]));
    const jostle_order *orders = list->frame->orders;
    const size_t order_count = frame_orders->frame ? count : 0;
    ADD_UINTS(section, "orderGoal", order_count, orders[keys[i].index].goal);
    ADD_INTS(section, "orderSpeed", order_count, centimetres(axes, orders[keys[i].index].speed));
    ADD_UINTS(section, "orderMember", order_count, member_of_agent(&frame_orders->goals, keys[i].index));
    return section_compress(section);
}

bool snapshot_pack(struct snapshot *snapshot, const struct recording_frame *frame,
                   const struct frame_orders *orders, const struct map_axes *axes) {
    if (!array_reserve(&snapshot->keys, frame->head.agent_count, sizeof(struct agent_key))) return false;
    struct agent_key *keys = snapshot->keys.items;
    const struct agent_list *list = &snapshot->agents;
    snapshot->agents = list_agents(frame, axes, keys);
    for (size_t i = 0; frame->handoffs && i < list->count; i++)
        find_desired_velocity(orders, frame, keys[i].index, keys[i].desired_velocity);
    update_scales(snapshot, list, axes);
    snapshot->has_seen_goals |= frame->head.goal_count > 0;
    return pack_attributes(&snapshot->attributes, list) && pack_motion(&snapshot->motion, list, axes) &&
           pack_detail(&snapshot->detail, list, orders, axes);
}

void snapshot_free(struct snapshot *snapshot) {
    section_free(&snapshot->attributes);
    section_free(&snapshot->motion);
    section_free(&snapshot->detail);
    array_free(&snapshot->keys);
}
