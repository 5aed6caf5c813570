/* The first pass copies the queries, and sets up the agents as targets. The second answers the queries band
 * by band of the grid, so that those which follow each other look at the same agents. The third hands the
 * replies over in the game's order, which costs less than scattering them over its small pages would. */
#include "daemon/engine/physics/queries.h"

#include "daemon/engine/physics/answer.h"
#include "daemon/engine/physics/kernels.h"
#include "daemon/engine/physics/party.h"
#include "daemon/engine/physics/query_order.h"

enum step { STEP_PREPARE, STEP_ANSWER, STEP_DELIVER };
enum { CHUNK_QUERIES = 2048, TASK_DONE = UINT16_MAX };
enum { PARTY_BUCKETS = 48 }; /* over which a party's starts may spread */
/* After so many steps a task yields, and its pass is offered again. */
enum { SLICE_STEPS = 1 << 18 };
enum { PREFETCH_QUERIES = 2 * PARTY_QUERIES, PREFETCH_COPIES = 16 };

union sheet {
    jostle_query query; /* all zero if it is rejected */
    struct reply reply;
};
_Static_assert(sizeof(union sheet) == sizeof(jostle_query), "queries are copied in bulk");

/* How far a task has come among its entries. Those that a party left over may each take a slice. */
struct task_progress {
    uint16_t next, left_count;
    uint16_t left_over[PARTY_QUERIES];
};

struct queries {
    alignas(64) struct targets targets;
    union sheet *sheets;
    struct pick *picks;
    struct partition partition; /* an entry's id is how many hits the queries before it in its chunk want */
    uint64_t *chunk_hits;       /* how many each chunk wants; for answering, how many those before it want */
    struct query_order order;
    enum step step;
    struct task_progress *answered; /* by each task so far */
};

static uint32_t chunks_for(uint32_t query_count) { return (query_count + CHUNK_QUERIES - 1) / CHUNK_QUERIES; }

static uint32_t chunk_size(const struct crowd *crowd, uint32_t chunk) {
    const uint32_t left = crowd->inquiry.query_count - chunk * CHUNK_QUERIES;
    return left < CHUNK_QUERIES ? left : CHUNK_QUERIES;
}

static size_t lay_out(struct queries *queries, char *memory, uint32_t batch_count, uint32_t query_count,
                      uint32_t hit_room) {
    struct carver carver = {memory, sizeof *queries};
    const size_t chunks = chunks_for(query_count);
    targets_carve(&queries->targets, &carver, batch_count);
    queries->sheets = carve(&carver, query_count, sizeof *queries->sheets);
    queries->partition.entries = carve(&carver, query_count, sizeof(struct entry));
    queries->partition.starts = carve(&carver, chunks * (QUERY_BANDS + 1), sizeof(uint16_t));
    queries->chunk_hits = carve(&carver, chunks, sizeof *queries->chunk_hits);
    queries->answered = carve(&carver, query_count / LEAST_TASK_QUERIES + 1, sizeof *queries->answered);
    queries->picks = carve(&carver, hit_room, sizeof *queries->picks);
    return carver.used_bytes;
}

size_t queries_bytes(const struct solver_setup *setup) {
    if (setup->room.queries == 0) return 0;
    struct queries unused;
    const uint32_t tiers = setup->max_agents < MAX_TIERS ? setup->max_agents : MAX_TIERS;
    return lay_out(&unused, NULL, setup->max_agents / TASK_SLOTS + tiers, setup->room.queries,
                   setup->room.hits);
}

static uint32_t plan_prepare(struct crowd *crowd) {
    struct queries *queries = crowd->queries;
    struct partition *partition = &queries->partition;
    (void)lay_out(queries, (char *)queries, crowd->batch_count, crowd->inquiry.query_count,
                  crowd->inquiry.hit_room);
    queries->step = STEP_PREPARE;
    if (!crowd->has_targets) targets_plan(&queries->targets, crowd);
    partition->chunk_agents = CHUNK_QUERIES;
    partition->chunk_count = chunks_for(crowd->inquiry.query_count);

    const uint32_t last_key =
        crowd->batch_count > 0 ? crowd->grid.tiers[queries->targets.main_tier].bucket_count - 1 : 0;
    partition->band_shift = 0;
    while (last_key >> partition->band_shift >= QUERY_BANDS) partition->band_shift++;
    partition->band_count = (last_key >> partition->band_shift) + 1;
    return partition->chunk_count + (crowd->has_targets ? 0 : crowd->batch_count);
}

/* The bucket of the main tier that a sound query starts in. */
static uint32_t key_of(const struct crowd *crowd, const jostle_query *query) {
    if (crowd->batch_count == 0) return 0;
    const struct grid *grid = &crowd->grid;
    const struct tier *tier = &grid->tiers[crowd->queries->targets.main_tier];
    const uint32_t column = map_cell(grid, tier, 0, to_map(crowd, 0, query->position[0]));
    const uint32_t row = map_cell(grid, tier, 1, to_map(crowd, 1, query->position[crowd->rules.y_axis]));
    return tier_bucket(tier, column, row) - tier->first_bucket;
}

static void copy_chunk(struct crowd *crowd, uint32_t chunk) {
    struct queries *queries = crowd->queries;
    const uint32_t first = chunk * CHUNK_QUERIES, count = chunk_size(crowd, chunk);
    struct entry entries[CHUNK_QUERIES];
    uint64_t wanted = 0;
    for (uint32_t i = 0; i < count; i++) {
        jostle_query *query = &queries->sheets[first + i].query;
        if (i + PREFETCH_COPIES < count) {
            PREFETCH(&crowd->inquiry.queries[first + i + PREFETCH_COPIES]);
            PREFETCH(query + PREFETCH_COPIES);
        }
        *query = crowd->inquiry.queries[first + i];
        /* The compiler must not go back to the game's memory in place of the copy. */
        atomic_signal_fence(memory_order_seq_cst);
        PREFETCH(&queries->partition.entries[first + i]); /* the partition scatters into these */
        const bool sound = query_is_sound(&crowd->rules, query);
        entries[i] = (struct entry){wanted, sound ? key_of(crowd, query) : 0, first + i};
        if (sound)
            wanted += hits_wanted(query);
        else
            *query = (jostle_query){.kind = 0};
    }
    queries->chunk_hits[chunk] = wanted;
    partition_chunk(&queries->partition, chunk, entries, count);
}

static uint32_t plan_answers(struct crowd *crowd) {
    struct queries *queries = crowd->queries;
    const struct partition *partition = &queries->partition;
    if (!crowd->has_targets) targets_finish(&queries->targets, crowd);
    crowd->has_targets = true;
    uint64_t wanted = 0;
    for (uint32_t chunk = 0; chunk < partition->chunk_count; chunk++) {
        const uint64_t own = queries->chunk_hits[chunk];
        queries->chunk_hits[chunk] = wanted;
        wanted += own;
    }
    query_order_plan(&queries->order, partition, crowd->inquiry.query_count);
    const uint32_t task_count = queries->order.task_count;
    memset(queries->answered, 0, task_count * sizeof *queries->answered);
    queries->step = STEP_ANSWER;
    return task_count;
}

uint32_t queries_plan_pass(struct crowd *crowd, uint32_t pass) {
    struct queries *queries = crowd->queries;
    if (pass == 0) return plan_prepare(crowd);
    if (queries->step == STEP_PREPARE) return plan_answers(crowd);
    if (queries->step == STEP_DELIVER) return 0;
    if (atomic_exchange(&crowd->unfinished, false)) return queries->order.task_count;
    queries->step = STEP_DELIVER;
    return queries->partition.chunk_count;
}

static uint32_t first_hit_of(const struct crowd *crowd, const struct entry *entry) {
    const uint64_t first = crowd->queries->chunk_hits[entry->index / CHUNK_QUERIES] + entry->id;
    return first < crowd->inquiry.hit_room ? (uint32_t)first : crowd->inquiry.hit_room;
}

INLINE struct assignment assignment_for(const struct crowd *crowd, const struct entry *entry) {
    union sheet *sheet = &crowd->queries->sheets[entry->index];
    const uint32_t first = first_hit_of(crowd, entry), left = crowd->inquiry.hit_room - first;
    const uint32_t wanted = hits_wanted(&sheet->query);
    return (struct assignment){&sheet->query, &sheet->reply, entry->key, first,
                               wanted < left ? wanted : left};
}

static uint64_t answer_alone(const struct crowd *crowd, const struct assignment *assignment) {
    if (assignment->query->kind != 0)
        return answer_query(crowd, &crowd->queries->targets, assignment, crowd->queries->picks);
    assignment->reply->answer =
        (jostle_answer){.first_hit = assignment->first_hit, .flags = JOSTLE_ANSWER_REJECTED};
    return 0;
}

INLINE void prefetch_query(const struct queries *queries, const struct entry *entry) {
    const jostle_query *query = &queries->sheets[entry->index].query;
    PREFETCH_FAR(query->position);
    PREFETCH_FAR(&query->reserved);
}

/* Whether a bucket is near another, and in its row. Places are ordered only nearly. */
INLINE bool is_beside(uint32_t columns, uint32_t row_start, uint32_t leader, uint32_t bucket) {
    return bucket + PARTY_BUCKETS / 4 - leader < PARTY_BUCKETS && bucket - row_start < columns;
}

/* Takes the next entries, up to a party's worth. None may be left over from the last. */
static void answer_some(const struct crowd *crowd, const struct entry *entries, uint32_t count,
                        struct task_progress *progress, uint64_t *steps) {
    const struct targets *targets = &crowd->queries->targets;
    const uint32_t columns = crowd->batch_count > 0 ? crowd->grid.tiers[targets->main_tier].tile_columns : 1;
    const uint32_t leader = entries[progress->next].key, row_start = leader - leader % columns;
    struct assignment party[PARTY_QUERIES];
    uint32_t taken = progress->next, joined = 0;
    for (; taken < count && joined < PARTY_QUERIES && *steps < SLICE_STEPS &&
           is_beside(columns, row_start, leader, entries[taken].key);
         taken++) {
        if (taken + PREFETCH_QUERIES < count)
            prefetch_query(crowd->queries, &entries[taken + PREFETCH_QUERIES]);
        party[joined] = assignment_for(crowd, &entries[taken]);
        if (suits_a_party(crowd, &party[joined]))
            progress->left_over[joined++] = (uint16_t)taken;
        else
            *steps += answer_alone(crowd, &party[joined]);
    }
    progress->next = (uint16_t)taken;
    const uint32_t settled = joined > 0 ? answer_party(crowd, targets, party, joined, steps) : 0;
    for (uint32_t i = 0; i < joined; i++)
        if (!(settled >> i & 1U)) progress->left_over[progress->left_count++] = progress->left_over[i];
}

static void answer_task(struct crowd *crowd, uint32_t task) {
    struct queries *queries = crowd->queries;
    struct task_progress progress = queries->answered[task];
    if (progress.next == TASK_DONE) return;
    struct entry entries[TASK_ROOM];
    const uint32_t count = query_order_list(&queries->order, task, entries);
    for (uint32_t i = progress.next; i < count && i - progress.next < PREFETCH_QUERIES; i++)
        prefetch_query(queries, &entries[i]);
    for (uint64_t steps = 0; progress.next != TASK_DONE && steps < SLICE_STEPS;) {
        if (progress.left_count > 0) {
            const struct entry *entry = &entries[progress.left_over[--progress.left_count]];
            const struct assignment assignment = assignment_for(crowd, entry);
            steps += answer_alone(crowd, &assignment);
        } else if (progress.next < count) {
            answer_some(crowd, entries, count, &progress, &steps);
        } else {
            progress.next = TASK_DONE;
        }
    }
    queries->answered[task] = progress;
    if (progress.next != TASK_DONE) atomic_store_explicit(&crowd->unfinished, true, memory_order_relaxed);
}

static void deliver_chunk(const struct crowd *crowd, uint32_t chunk) {
    const uint32_t first = chunk * CHUNK_QUERIES, end = first + chunk_size(crowd, chunk);
    for (uint32_t i = first; i < end; i++) {
        const struct reply *reply = &crowd->queries->sheets[i].reply;
        crowd->inquiry.answers[i] = reply->answer;
        if (reply->answer.hit_count == 1) crowd->inquiry.hits[reply->answer.first_hit] = reply->lone_hit;
    }
}

void queries_run_task(struct crowd *crowd, uint32_t task) {
    const uint32_t chunk_count = crowd->queries->partition.chunk_count;
    if (crowd->queries->step == STEP_ANSWER)
        answer_task(crowd, task);
    else if (crowd->queries->step == STEP_DELIVER)
        deliver_chunk(crowd, task);
    else if (task < chunk_count)
        copy_chunk(crowd, task);
    else
        isa_kernels(crowd->setup.isa)->map_batch(crowd, &crowd->queries->targets, task - chunk_count);
}
