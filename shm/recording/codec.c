#include "shm/recording/codec.h"

#include <string.h>

/* ---- What a frame stores */

struct record_counts recorded_counts(const struct recorded_frame *head) {
    struct record_counts counts = {.events = head->event_capacity};
#define READ_COUNT(id, name, record, access, ...) IF_INPUT_##access(counts.name = head->record##_count;)
    COUNTED_ARRAYS(READ_COUNT)
    return counts;
}

void recorded_set_counts(struct recorded_frame *head, const struct record_counts *counts) {
    head->event_capacity = counts->events;
#define WRITE_COUNT(id, name, record, access, ...) IF_INPUT_##access(head->record##_count = counts->name;)
    COUNTED_ARRAYS(WRITE_COUNT)
}

bool is_array_recorded(enum frame_array array, uint32_t flags) {
    if (array == ARRAY_OBSTACLES || array == ARRAY_GOALS || array == ARRAY_AGENTS || array == ARRAY_RESULTS)
        return true;
    return (array_is_input(array) || array == ARRAY_NEXT_ORDERS) && !(flags & FRAME_RESULTS_ONLY);
}

uint32_t recorded_length(const struct recorded_frame *head, enum frame_array array) {
    const struct record_counts counts = recorded_counts(head);
    return is_array_recorded(array, head->flags) ? array_length(&counts, array) : 0;
}

static uint32_t coded_length(const struct recorded_frame *head, int array) {
    return array == CODED_MEMBERS ? head->member_count : recorded_length(head, (enum frame_array)array);
}

static uint32_t coded_record_bytes(int array) {
    return array == CODED_MEMBERS ? sizeof(struct recorded_member)
                                  : array_info((enum frame_array)array)->record_bytes;
}

uint64_t frame_body_bound(const struct recorded_frame *head) {
    uint64_t bytes = 0;
    for (int array = 0; array < CODED_ARRAY_COUNT; array++) {
        const uint64_t count = coded_length(head, array), record_bytes = coded_record_bytes(array);
        const uint64_t group_count = (count + CODED_GROUP_RECORDS - 1) / CODED_GROUP_RECORDS;
        bytes += count * record_bytes + group_count * record_bytes / 8;
    }
    return bytes;
}

/* ---- One group */

/* Up to CODED_GROUP_RECORDS records of one array. */
struct coded_group {
    int array;
    uint32_t first, count, record_bytes;
    unsigned char *records; /* the prediction, which coding replaces with the actual records */
};

/* Planes are made by transposing tiles of eight bytes from each of eight records. */
enum { TILE = 8, LINE_WORDS = 8 };

static uint64_t load(const unsigned char *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static inline void exchange(uint64_t *low, uint64_t *high, int bits, uint64_t mask) {
    const uint64_t moved = (*low >> bits ^ *high) & mask;
    *low ^= moved << bits;
    *high ^= moved;
}

static inline void transpose(uint64_t tile[TILE]) {
    const uint64_t halves = UINT32_MAX, pairs = UINT64_C(0x0000FFFF0000FFFF),
                   bytes = UINT64_C(0x00FF00FF00FF00FF);
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) exchange(&tile[i], &tile[i + 4], 32, halves);
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) exchange(&tile[i + (i & 2)], &tile[i + (i & 2) + 2], 16, pairs);
#pragma GCC unroll 4
    for (int i = 0; i < TILE; i += 2) exchange(&tile[i], &tile[i + 1], 8, bytes);
}

/* Returns a bit for each byte of the word that is not zero. */
static unsigned char mask_of(uint64_t word) {
    unsigned mask = 0;
    for (int byte = 0; byte < TILE; byte++) mask |= (word >> 8 * byte & 0xFF ? 1U : 0U) << byte;
    return (unsigned char)mask;
}

/* Sets the bit of each byte that differs in some record. Agents, handoffs and results fit evenly into a cache
 * line, so for them it is one linear pass, which the compiler vectorises. */
static void find_differences(const struct coded_group *group, const unsigned char *actual,
                             unsigned char *masks) {
    const size_t stride = group->record_bytes, end = group->count * stride, word_count = stride / TILE;
    const unsigned char *predicted = group->records;
    uint64_t line[LINE_WORDS] = {0};
    size_t at = 0;
    for (; sizeof line % stride == 0 && at + sizeof line <= end; at += sizeof line) {
#pragma GCC unroll 8
        for (size_t i = 0; i < LINE_WORDS; i++)
            line[i] |= load(predicted + at + i * TILE) ^ load(actual + at + i * TILE);
    }
    memset(masks, 0, word_count);
    for (size_t i = 0; i < LINE_WORDS; i++) masks[i % word_count] |= mask_of(line[i]);
    for (size_t word = 0; word < word_count; word++) {
        uint64_t any = 0;
        for (size_t rest = at + word * TILE; rest < end; rest += stride)
            any |= load(predicted + rest) ^ load(actual + rest);
        masks[word] |= mask_of(any);
    }
}

static unsigned char *encode_word(const struct coded_group *group, const unsigned char *actual, size_t offset,
                                  unsigned mask, unsigned char *out) {
    const size_t stride = group->record_bytes, count = group->count;
    unsigned char *predicted = group->records + offset, planes[TILE][CODED_GROUP_RECORDS];
    actual += offset;
    for (size_t first = 0; first < count; first += TILE) {
        uint64_t tile[TILE] = {0};
#pragma GCC unroll 8
        for (size_t i = 0; i < TILE; i++) {
            if (first + i == count) break;
            const size_t at = (first + i) * stride;
            const uint64_t word = load(actual + at);
            tile[i] = load(predicted + at) ^ word;
            memcpy(predicted + at, &word, sizeof word);
        }
        transpose(tile);
#pragma GCC unroll 8
        for (int byte = 0; byte < TILE; byte++) memcpy(&planes[byte][first], &tile[byte], TILE);
    }
    for (int byte = 0; byte < TILE; byte++) {
        if (!(mask >> byte & 1)) continue;
        memcpy(out, planes[byte], count);
        out += count;
    }
    return out;
}

/* Leaves the actual records in the group, and returns the end of the output. */
static unsigned char *planes_encode(const struct coded_group *group, const unsigned char *actual,
                                    unsigned char *out) {
    const size_t word_count = group->record_bytes / TILE;
    unsigned char *masks = out;
    out += word_count;
    find_differences(group, actual, masks);
    for (size_t word = 0; word < word_count; word++)
        if (masks[word]) out = encode_word(group, actual, word * TILE, masks[word], out);
    return out;
}

/* Returns the end of the input that it read, or NULL if that would pass `end`. */
static const unsigned char *planes_decode(const struct coded_group *group, const unsigned char *in,
                                          const unsigned char *end) {
    const size_t stride = group->record_bytes, count = group->count;
    const unsigned char *masks = in;
    if ((size_t)(end - in) < stride / TILE) return NULL;
    in += stride / TILE;
    for (size_t byte = 0; byte < stride; byte++) {
        if (!(masks[byte / TILE] >> byte % TILE & 1)) continue;
        if ((size_t)(end - in) < count) return NULL;
        unsigned char *column = group->records + byte;
        for (size_t i = 0; i < count; i++) column[i * stride] ^= in[i];
        in += count;
    }
    return in;
}

/* ---- A whole frame */

bool history_prepare(struct frame_history *history, const struct recorded_frame *head) {
    for (int array = 0; array < CODED_ARRAY_COUNT; array++) {
        struct array *records = &history->arrays[array];
        const size_t count = coded_length(head, array), record_bytes = coded_record_bytes(array);
        const size_t known = head->flags & FRAME_KEY ? 0 : records->count;
        if (!array_reserve(records, count, record_bytes)) return false;
        if (known < count)
            memset((char *)records->items + known * record_bytes, 0, (count - known) * record_bytes);
        records->count = count;
    }
    return true;
}

/* Encodes from `frame` to `out` if there is a frame, and otherwise decodes from `in`. */
struct coder {
    const struct frame_history *history;
    const struct recording_frame *frame;
    unsigned char *out;
    const unsigned char *in, *in_end; /* `in` becomes NULL if the body is too short */
};

static struct coded_group group_at(const struct coder *coder, int array, uint32_t first) {
    const struct array *records = &coder->history->arrays[array];
    const uint32_t record_bytes = coded_record_bytes(array), left = (uint32_t)records->count - first;
    return (struct coded_group){array, first, left < CODED_GROUP_RECORDS ? left : CODED_GROUP_RECORDS,
                                record_bytes, (unsigned char *)records->items + (size_t)first * record_bytes};
}

static void code_group(struct coder *coder, struct coded_group group) {
    const struct recording_frame *frame = coder->frame;
    if (frame) {
        const unsigned char *actual =
            group.array == CODED_MEMBERS ? (const void *)frame->members : frame->arrays[group.array];
        coder->out = planes_encode(&group, actual + (size_t)group.first * group.record_bytes, coder->out);
    } else if (coder->in) {
        coder->in = planes_decode(&group, coder->in, coder->in_end);
    }
}

static void code_array(struct coder *coder, int array) {
    for (uint32_t first = 0; first < coder->history->arrays[array].count; first += CODED_GROUP_RECORDS)
        code_group(coder, group_at(coder, array, first));
}

/* This does not call jostle_apply, which may copy more in a later release, while the format cannot change. */
#define COPY_MOTION(to, from)                                     \
    (memcpy((to).position, (from).position, sizeof(to).position), \
     memcpy((to).velocity, (from).velocity, sizeof(to).velocity), (to).carry = (from).carry)

/* An agent is predicted to start where its previous result ended, and its result to equal its start. */
static void code_agents(struct coder *coder, uint32_t first) {
    const struct coded_group agent_group = group_at(coder, ARRAY_AGENTS, first),
                             result_group = group_at(coder, ARRAY_RESULTS, first);
    jostle_agent *agents = (void *)agent_group.records;
    jostle_result *results = (void *)result_group.records;
    for (uint32_t i = 0; i < agent_group.count; i++) COPY_MOTION(agents[i], results[i]);
    code_group(coder, agent_group);
    if (coder->history->arrays[ARRAY_HANDOFFS].count > 0)
        code_group(coder, group_at(coder, ARRAY_HANDOFFS, first));
    for (uint32_t i = 0; i < agent_group.count; i++) COPY_MOTION(results[i], agents[i]);
    code_group(coder, result_group);
}

/* An order is predicted to equal its previous output, and its output to equal the order. */
static void code_orders(struct coder *coder, uint32_t first) {
    const struct coded_group given = group_at(coder, ARRAY_ORDERS, first),
                             next = group_at(coder, ARRAY_NEXT_ORDERS, first);
    memcpy(given.records, next.records, given.count * sizeof(jostle_order));
    code_group(coder, given);
    memcpy(next.records, given.records, given.count * sizeof(jostle_order));
    code_group(coder, next);
}

static void code_frame(struct coder *coder) {
    code_array(coder, CODED_MEMBERS);
    code_array(coder, ARRAY_PROFILES);
    for (int array = 0; array < OPTIONAL_ARRAY_COUNT; array++) code_array(coder, array);
    for (uint32_t first = 0; first < coder->history->arrays[ARRAY_AGENTS].count; first += CODED_GROUP_RECORDS)
        code_agents(coder, first);
    for (uint32_t first = 0; first < coder->history->arrays[ARRAY_ORDERS].count; first += CODED_GROUP_RECORDS)
        code_orders(coder, first);
}

size_t history_encode(struct frame_history *history, const struct recording_frame *frame,
                      unsigned char *body) {
    struct coder coder = {.history = history, .frame = frame};
    coder.out = body;
    code_frame(&coder);
    return (size_t)(coder.out - body);
}

bool history_decode(struct frame_history *history, const unsigned char *body, size_t body_bytes) {
    struct coder coder = {.history = history, .in = body, .in_end = body + body_bytes};
    code_frame(&coder);
    return coder.in == coder.in_end;
}

void history_free(struct frame_history *history) {
    for (int array = 0; array < CODED_ARRAY_COUNT; array++) array_free(&history->arrays[array]);
}

/* ---- Checksums */

#define PRIME_1 UINT64_C(0x9E3779B185EBCA87)
#define PRIME_2 UINT64_C(0xC2B2AE3D27D4EB4F)
#define PRIME_3 UINT64_C(0x165667B19E3779F9)
#define PRIME_4 UINT64_C(0x85EBCA77C2B2AE63)
#define PRIME_5 UINT64_C(0x27D4EB2F165667C5)

enum { STRIPE_BYTES = 32 };

static uint64_t rotate(uint64_t word, int bits) { return word << bits | word >> (64 - bits); }

static uint64_t load_bytes(const unsigned char *bytes, size_t size_bytes) {
    uint64_t word = 0;
    memcpy(&word, bytes, size_bytes);
    return word;
}

static uint64_t xxh_round(uint64_t lane, uint64_t word) {
    return rotate(lane + word * PRIME_2, 31) * PRIME_1;
}

static uint64_t xxh_merge(uint64_t sum, uint64_t lane) {
    return (sum ^ xxh_round(0, lane)) * PRIME_1 + PRIME_4;
}

static uint64_t sum_stripes(const unsigned char *at, size_t count) {
    uint64_t a = PRIME_1 + PRIME_2, b = PRIME_2, c = 0, d = 0 - PRIME_1;
    for (; count > 0; count--, at += STRIPE_BYTES) {
        a = xxh_round(a, load_bytes(at, 8));
        b = xxh_round(b, load_bytes(at + 8, 8));
        c = xxh_round(c, load_bytes(at + 16, 8));
        d = xxh_round(d, load_bytes(at + 24, 8));
    }
    return xxh_merge(
        xxh_merge(xxh_merge(xxh_merge(rotate(a, 1) + rotate(b, 7) + rotate(c, 12) + rotate(d, 18), a), b), c),
        d);
}

uint64_t checksum_of(const void *bytes, size_t size_bytes) {
    const unsigned char *start = bytes;
    size_t at = size_bytes / STRIPE_BYTES * STRIPE_BYTES;
    uint64_t sum = (at > 0 ? sum_stripes(start, at / STRIPE_BYTES) : PRIME_5) + size_bytes;
    for (; size_bytes - at >= 8; at += 8)
        sum = rotate(sum ^ xxh_round(0, load_bytes(start + at, 8)), 27) * PRIME_1 + PRIME_4;
    for (; size_bytes - at >= 4; at += 4)
        sum = rotate(sum ^ load_bytes(start + at, 4) * PRIME_1, 23) * PRIME_2 + PRIME_3;
    for (; at < size_bytes; at++) sum = rotate(sum ^ start[at] * PRIME_5, 11) * PRIME_1;
    sum = (sum ^ sum >> 33) * PRIME_2;
    sum = (sum ^ sum >> 29) * PRIME_3;
    return sum ^ sum >> 32;
}
