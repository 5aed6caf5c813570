#include "client/ctl/recording/compare.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "shm/recording/history.h"

/* A record's place in the order in which both sides are walked. */
struct entry {
    uint64_t id;
    bool is_ghost;
    uint32_t index, record_bytes;
    const void *record;
};

struct pairing {
    const struct entry *at[2], *end[2];
};

static int compare_entries(const void *first, const void *second) {
    const struct entry *a = first, *b = second;
    if (a->id != b->id) return a->id < b->id ? -1 : 1;
    if (a->is_ghost != b->is_ghost) return a->is_ghost - b->is_ghost;
    const int order = memcmp(a->record, b->record, a->record_bytes);
    return order ? order : (a->index > b->index) - (a->index < b->index);
}

static uint64_t id_of(const struct recording_frame *frame, enum frame_array array, uint32_t index) {
    return array == ARRAY_AGENTS      ? frame->agents[index].id
           : array == ARRAY_OBSTACLES ? frame->obstacles[index].id
           : array == ARRAY_PUSHES    ? frame->pushes[index].id
                                      : 0;
}

/* Leaves out disabled agents, and ghosts whose real agent is there. Gives the end. */
static const struct entry *put_in_order(const struct recording_frame *frame, enum frame_array array,
                                        struct entry *entries) {
    const struct array_view view = frame_array(frame, array);
    size_t count = 0, kept = 0;
    for (uint32_t i = 0; i < view.count; i++) {
        const unsigned flags = array == ARRAY_AGENTS ? frame->agents[i].flags : 0;
        if (flags & JOSTLE_AGENT_DISABLED) continue;
        entries[count++] =
            (struct entry){id_of(frame, array, i), flags & JOSTLE_AGENT_GHOST, i, view.record_bytes,
                           (const char *)view.records + (size_t)i * view.record_bytes};
    }
    qsort(entries, count, sizeof *entries, compare_entries);
    for (size_t i = 0; i < count; i++) {
        const struct entry *last = kept > 0 ? &entries[kept - 1] : NULL;
        if (!entries[i].is_ghost || !last || last->is_ghost || last->id != entries[i].id)
            entries[kept++] = entries[i];
    }
    return entries + kept;
}

static struct pairing pair_up(const struct comparison *comparison,
                              const struct recording_frame *const frames[2], enum frame_array array) {
    struct pairing pairing;
    for (int side = 0; side < 2; side++) {
        struct entry *entries = (void *)comparison->orders[side].bytes;
        pairing.at[side] = entries;
        pairing.end[side] = put_in_order(frames[side], array, entries);
    }
    return pairing;
}

/* One of the pair is NULL where that side lacks the id. False at the end. */
static bool next_pair(struct pairing *pairing, const struct entry *pair[2]) {
    for (int side = 0; side < 2; side++)
        pair[side] = pairing->at[side] < pairing->end[side] ? pairing->at[side] : NULL;
    if (pair[0] && pair[1] && pair[0]->id != pair[1]->id) pair[pair[0]->id < pair[1]->id] = NULL;
    for (int side = 0; side < 2; side++) pairing->at[side] += pair[side] != NULL;
    return pair[0] || pair[1];
}

static void note_words(struct difference *difference, const char *first, const char *second) {
    difference->field[0] = '\0';
    (void)snprintf(difference->values[0], sizeof *difference->values, "%s", first);
    (void)snprintf(difference->values[1], sizeof *difference->values, "%s", second);
}

static bool one_is_absent(const struct entry *const pair[2], struct difference *difference) {
    if (pair[0] && pair[1]) return false;
    note_words(difference, pair[0] ? "present" : "absent", pair[1] ? "present" : "absent");
    return true;
}

static void name_subject(struct difference *difference, const char *kind, const struct entry *const pair[2]) {
    const struct entry *entry = pair[0] ? pair[0] : pair[1];
    (void)snprintf(difference->subject, sizeof difference->subject, "%s %" PRIu64, kind,
                   entry ? entry->id : 0);
}

static bool is_whole(const struct recording_frame *const frames[2]) {
    return !((frames[0]->head.flags | frames[1]->head.flags) & FRAME_RESULTS_ONLY);
}

static bool are_identical(const struct recording_frame *const frames[2], enum frame_array array) {
    const struct array_view a = frame_array(frames[0], array), b = frame_array(frames[1], array);
    return a.count == b.count &&
           (a.count == 0 || memcmp(a.records, b.records, (size_t)a.count * a.record_bytes) == 0);
}

/* ---- Agents */

struct agent_input {
    jostle_agent agent;
    jostle_handoff handoff;
    jostle_profile profile;
};

static struct agent_input input_of(const struct recording_frame *frame, uint32_t index, bool whole,
                                   float units_per_metre) {
    struct agent_input input = {.agent = frame->agents[index]};
    const uint16_t number = input.agent.profile;
    const bool has_profile = number < frame->head.profile_count;
    if (has_profile || number == 0 || !whole) input.agent.profile = 0;
    if (!whole) return input;
    input.profile = has_profile ? frame->profiles[number] : jostle_default_profile(units_per_metre);
    if (!(input.agent.flags & JOSTLE_AGENT_GHOST)) input.handoff = frame->handoffs[index];
    if (!(input.agent.flags & JOSTLE_AGENT_OWN_FLOOR)) input.handoff.floor_height = 0;
    return input;
}

static bool part_differs(const char *part, const struct field_rule *rules, const void *a, const void *b,
                         struct difference *difference) {
    if (!fields_differ(rules, a, b, difference)) return false;
    const struct difference bare = *difference;
    (void)snprintf(difference->field, sizeof difference->field, "%s.%.30s", part, bare.field);
    return true;
}

static bool agent_differs(const struct comparison *comparison, const struct recording_frame *const frames[2],
                          const struct entry *const pair[2], enum finding kind,
                          struct difference *difference) {
    if (one_is_absent(pair, difference)) return true;
    if (kind == FINDING_RESULT)
        return part_differs("result", result_rules, &frames[0]->results[pair[0]->index],
                            &frames[1]->results[pair[1]->index], difference);
    const struct agent_input a = input_of(frames[0], pair[0]->index, is_whole(frames),
                                          comparison->units_per_metre),
                             b = input_of(frames[1], pair[1]->index, is_whole(frames),
                                          comparison->units_per_metre);
    return fields_differ(agent_rules, &a.agent, &b.agent, difference) ||
           part_differs("handoff", handoff_rules, &a.handoff, &b.handoff, difference) ||
           part_differs("profile", profile_rules, &a.profile, &b.profile, difference);
}

static bool agents_differ(struct comparison *comparison, const struct recording_frame *const frames[2],
                          enum finding kind) {
    if (are_identical(frames, ARRAY_AGENTS) &&
        (kind == FINDING_RESULT
             ? are_identical(frames, ARRAY_RESULTS)
             : are_identical(frames, ARRAY_HANDOFFS) && are_identical(frames, ARRAY_PROFILES)))
        return false;
    struct pairing pairing = pair_up(comparison, frames, ARRAY_AGENTS);
    struct difference later = {0};
    for (const struct entry *pair[2]; next_pair(&pairing, pair);) {
        struct difference *difference = comparison->agent_count == 0 ? &comparison->difference : &later;
        if (!agent_differs(comparison, frames, pair, kind, difference)) continue;
        name_subject(difference, "agent", pair);
        comparison->agent_count++;
    }
    return comparison->agent_count > 0;
}

/* ---- The rest */

static bool records_differ(struct comparison *comparison, const struct recording_frame *const frames[2],
                           enum frame_array array) {
    static const struct {
        const struct field_rule *rules;
        const char *name;
        bool has_id;
    } kinds[ARRAY_COUNT] = {[ARRAY_OBSTACLES] = {obstacle_rules, "obstacle", true},
                            [ARRAY_PUSHES] = {push_rules, "a push of agent", true},
                            [ARRAY_BLASTS] = {blast_rules, "a blast", false},
                            [ARRAY_QUERIES] = {query_rules, "a query", false}};
    if (are_identical(frames, array) || (array != ARRAY_OBSTACLES && !is_whole(frames))) return false;
    struct difference *difference = &comparison->difference;
    struct pairing pairing = pair_up(comparison, frames, array);
    /* Records without ids cannot be told apart, so one more would pair all the rest wrongly. */
    const bool is_uneven =
        !kinds[array].has_id && frame_array(frames[0], array).count != frame_array(frames[1], array).count;
    for (const struct entry *pair[2]; next_pair(&pairing, pair);) {
        if (!one_is_absent(pair, difference) &&
            !fields_differ(kinds[array].rules, pair[0]->record, pair[1]->record, difference))
            continue;
        name_subject(difference, kinds[array].name, pair);
        if (!kinds[array].has_id)
            (void)snprintf(difference->subject, sizeof difference->subject, "%s", kinds[array].name);
        const bool first_has_more = frame_array(frames[0], array).count > frame_array(frames[1], array).count;
        if (is_uneven)
            note_words(difference, first_has_more ? "present" : "absent",
                       first_has_more ? "absent" : "present");
        return true;
    }
    return false;
}

static bool heads_differ(struct comparison *comparison, const struct recording_frame *const frames[2],
                         const struct field_rule *rules) {
    struct difference *difference = &comparison->difference;
    const uint32_t a = frames[0]->head.flags & FRAME_REFUSED, b = frames[1]->head.flags & FRAME_REFUSED;
    (void)snprintf(difference->subject, sizeof difference->subject, "the frame");
    if (a != b) note_words(difference, a ? "refused" : "solved", b ? "refused" : "solved");
    return a != b || fields_differ(rules, &frames[0]->head, &frames[1]->head, difference);
}

static bool reserve_orders(struct comparison *comparison, const struct recording_frame *const frames[2]) {
    for (int side = 0; side < 2; side++)
        for (enum frame_array array = 0; array < ARRAY_COUNT; array++)
            if (!buffer_reserve(&comparison->orders[side],
                                (uint64_t)frame_array(frames[side], array).count * sizeof(struct entry)))
                return false;
    return true;
}

enum finding compare_frames(struct comparison *comparison, const struct recording_frame *const frames[2]) {
    comparison->agent_count = 0;
    if (!reserve_orders(comparison, frames)) return FINDING_NO_MEMORY;
    if (heads_differ(comparison, frames, frame_input_rules) ||
        agents_differ(comparison, frames, FINDING_INPUT) ||
        records_differ(comparison, frames, ARRAY_OBSTACLES) ||
        records_differ(comparison, frames, ARRAY_PUSHES) || records_differ(comparison, frames, ARRAY_BLASTS))
        return FINDING_INPUT;
    if (agents_differ(comparison, frames, FINDING_RESULT) ||
        heads_differ(comparison, frames, frame_result_rules))
        return FINDING_RESULT;
    return records_differ(comparison, frames, ARRAY_QUERIES) ? FINDING_QUERY : FINDING_NONE;
}

void comparison_free(struct comparison *comparison) {
    for (int side = 0; side < 2; side++) free(comparison->orders[side].bytes);
}
