/* The narrow phase for a block's simple pairs, which need only a 2D circle test. It gives the same bits as
 * the full test of narrow_phase_simd.h. crowd.h defines the terms.
 *
 * A row's work is one long chain of dependent operations. So several rows go through each step together,
 * which lets the processor overlap them. */
#pragma once
#include "daemon/engine/physics/events/record_contacts_simd.h"

enum { STEP_ROWS = 12 };

struct simple_pair {
    lanes delta[2], approach[2], distance, radius, share; /* as in struct pair_geometry */
    lanes softness, friction; /* only with materials; the friction is the sum of both agents' coefficients */
    lanes normal[2], push;    /* set once the contact has been added */
};

INLINE void load_simple_pair(const struct block_context *context, const uint32_t *row, bool has_materials,
                             struct simple_pair *pair) {
    const struct slots *slots = &context->crowd->slots;
    struct bodies other = load_bodies(slots, 0, row, context->version);
    words is_movable = words_splat(UINT32_MAX);
    if (has_materials) {
        lanes own[4], material[4];
        LOAD_ROWS4(&slots->materials[context->slot], NULL, own);
        LOAD_ROWS4(slots->materials, row, material);
        other.radius = material[0];
        other.mass = material[1];
        is_movable = lanes_under(lanes_min(own[1], other.mass), KINEMATIC_MASS);
        const words allies = words_lack(lanes_bits(own[3]) ^ lanes_bits(material[3]), ~(uint32_t)UINT16_MAX);
        const words steps = words_min(lanes_bits(own[3]), lanes_bits(material[3])) & (uint32_t)UINT16_MAX;
        pair->softness = words_int_to_float(allies & steps) * SOFTNESS_STEP;
        pair->friction = own[2] + material[2];
    }
    const struct pair_geometry geometry = pair_geometry_of(context, &other);
    pair->delta[0] = geometry.delta.x;
    pair->delta[1] = geometry.delta.y;
    pair->approach[0] = geometry.approach.x;
    pair->approach[1] = geometry.approach.y;
    pair->distance = geometry.distance;
    pair->radius = geometry.radius;
    pair->share = lanes_where(is_movable, geometry.share);
}

INLINE lanes3 horizontal(const lanes vector[2]) { return (lanes3){vector[0], vector[1], lanes_zero()}; }

INLINE struct contact simple_contact(const struct block_context *context, const uint32_t *row,
                                     bool has_materials, const struct simple_pair *pair) {
    const struct pair_geometry geometry = {
        horizontal(pair->delta), horizontal(pair->approach), pair->distance,
        has_materials ? pair->radius * (1.0f - pair->softness) : pair->radius, pair->share};
    return side_contact(context, row, &geometry);
}

INLINE void add_simple_contact(const struct block_context *context, const uint32_t *row, bool has_materials,
                               struct simple_pair *pair, struct contact_sums *sums) {
    const struct contact contact = simple_contact(context, row, has_materials, pair);
    pair->normal[0] = contact.normal.x;
    pair->normal[1] = contact.normal.y;
    pair->push = add_contact(context, row, &contact, true, sums);
}

INLINE void add_materials(const struct block_context *context, const struct simple_pair *first,
                          const struct simple_pair *end, struct contact_sums *sums) {
    const struct step_params *params = context->params;
    for (const struct simple_pair *pair = first; pair < end && context->crowd->has.friction; pair++)
        add_friction(params, horizontal(pair->normal), pair->share, true, words_splat(UINT32_MAX),
                     scale3(horizontal(pair->approach), lanes_splat(params->h)),
                     pair->push * pair->friction * 0.5f, sums);
    for (const struct simple_pair *pair = first; pair < end && context->crowd->has.soft_allies; pair++)
        add_ally_shift(params, lanes_where(lanes_over(pair->softness, 0.0f), pair->radius - pair->distance),
                       pair->radius, pair->share, horizontal(pair->normal), sums);
}

/* Without materials or events the chain is short enough to be software-pipelined in registers: the next row's
 * loads and square root start before this row is finished. */
INLINE void add_plain_pairs(const struct block_context *context, struct contact_sums *sums) {
    const uint32_t *row = context->pairs->first_simple, *end = context->pairs->end;
    if (row == end) return;
    struct simple_pair pair, next;
    load_simple_pair(context, row, false, &pair);
    for (; row + LANE_COUNT < end; row += LANE_COUNT) {
        load_simple_pair(context, row + LANE_COUNT, false, &next);
        add_simple_contact(context, row, false, &pair, sums);
        pair = next;
    }
    add_simple_contact(context, row, false, &pair, sums);
}

/* `has_materials` is a constant wherever this is inlined. */
INLINE void add_simple_pairs(const struct block_context *context, bool has_materials, bool has_events,
                             struct contact_sums *sums) {
    if (!has_materials && !has_events) {
        add_plain_pairs(context, sums);
        return;
    }
    const uint32_t *first = context->pairs->first_simple, *end = context->pairs->end;
    for (; first < end; first += (size_t)STEP_ROWS * LANE_COUNT) {
        const size_t count = min_u32((uint32_t)(end - first) / LANE_COUNT, STEP_ROWS);
        struct simple_pair pairs[STEP_ROWS];
        for (size_t i = 0; i < count; i++)
            load_simple_pair(context, first + i * LANE_COUNT, has_materials, &pairs[i]);
        for (size_t i = 0; i < count; i++) {
            if (has_events) prefetch_side_row(context, first + i * LANE_COUNT);
            add_simple_contact(context, first + i * LANE_COUNT, has_materials, &pairs[i], sums);
        }
        if (has_materials) add_materials(context, pairs, pairs + count, sums);
        if (!has_events) continue;
        const struct side_recorder recorder = side_recorder_of(context);
        for (size_t i = 0; i < count; i++)
            record_side_contact(&recorder, first + i * LANE_COUNT, horizontal(pairs[i].normal),
                                pairs[i].push);
    }
}
