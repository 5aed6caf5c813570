/* The query pass. It copies the queries, finds the agents that they name, and builds the targets (targets.h).
 * It then answers the queries in the targets' order, so that consecutive queries read the same agents. Last
 * it writes the answers in the game's order, which is cheaper than scattering writes over the game's small
 * pages. agent_search.h defines packets and steps. */
#include "daemon/engine/physics/query/queries.h"

#include <string.h>

#include "daemon/engine/navigation/path_queries.h"
#include "daemon/engine/physics/bump_allocator.h"
#include "daemon/engine/physics/query/answer.h"
#include "daemon/engine/physics/query/named_agents.h"
#include "shm/validate/queries.h"

/* ---- Ordering the queries ----
 * A query's sort key is the grid bucket in which it starts. Each chunk of consecutive queries is partitioned
 * into bands, which are ranges of keys. A task then collects its bands from every chunk, and sorts them. */

enum { QUERY_BANDS = 256 };

/* A task's start moves back to a band's start by up to twice its nominal size, so its size can triple. */
enum { MIN_TASK_QUERIES = 256, MAX_TASK_QUERIES = 4096, TASK_CAPACITY = 3 * MAX_TASK_QUERIES };

struct query_order {
    const struct partition *partition;
    uint32_t query_count, task_count;
    uint32_t band_firsts[QUERY_BANDS + 1];
};

static uint32_t task_queries(uint32_t query_count) {
    return min_u32(max_u32(query_count / QUERY_BANDS, MIN_TASK_QUERIES), MAX_TASK_QUERIES);
}

/* Sums the bands' sizes over the chunks, which must all have been partitioned. */
static void query_order_plan(struct query_order *order, const struct partition *partition,
                             uint32_t query_count) {
    const uint32_t per_task = task_queries(query_count);
    *order = (struct query_order){.partition = partition,
                                  .query_count = query_count,
                                  .task_count = (query_count + per_task - 1) / per_task};
    for (uint32_t chunk = 0; chunk < partition->chunk_count; chunk++) {
        const uint16_t *starts = partition->starts + (size_t)chunk * (partition->band_count + 1);
        for (uint32_t band = 0; band <= partition->band_count; band++)
            order->band_firsts[band] += starts[band];
    }
}

/* Where a task starts: an index among all the entries in band order, and the band that contains it. */
struct task_start {
    uint32_t band, entry;
};

static struct task_start start_of_task(const struct query_order *order, uint32_t task) {
    const uint32_t *firsts = order->band_firsts, count = order->query_count;
    const uint32_t per_task = task_queries(count), entry = task * per_task;
    if (entry >= count) return (struct task_start){0, count};
    uint32_t band = 0;
    while (firsts[band + 1] <= entry) band++;
    return (struct task_start){band, entry - firsts[band] < 2 * per_task ? firsts[band] : entry};
}

/* Copies a task's entries from all the chunks, and returns their count. */
static uint32_t collect_entries(const struct query_order *order, uint32_t task, struct sort_entry *entries) {
    const struct partition *partition = order->partition;
    const struct task_start start = start_of_task(order, task);
    const uint32_t wanted = start_of_task(order, task + 1).entry - start.entry;
    uint32_t skipped = start.entry - order->band_firsts[start.band], count = 0;
    for (uint32_t band = start.band; count < wanted; band++) {
        if (order->band_firsts[band] == order->band_firsts[band + 1]) continue;
        for (uint32_t chunk = 0; chunk < partition->chunk_count && count < wanted; chunk++) {
            const struct entry_run run = partition_run(partition, chunk, band);
            PREFETCH(run.end + 4); /* for the next band */
            const uint32_t length = (uint32_t)(run.end - run.begin), passed = min_u32(skipped, length);
            skipped -= passed;
            for (uint32_t i = passed; i < length && count < wanted; i++) entries[count++] = run.begin[i];
        }
    }
    return count;
}

/* A counting sort on the keys' high bits. Queries then move along grid rows, which prefetches well. */
static void order_entries(const struct sort_entry *entries, uint32_t count, struct sort_entry *ordered) {
    uint32_t low = UINT32_MAX, high = 0, shift = 0;
    for (uint32_t i = 0; i < count; i++) {
        low = min_u32(entries[i].key, low);
        high = entries[i].key > high ? entries[i].key : high;
    }
    while ((high - low) >> shift >= count) shift++;
    const uint32_t bin_count = ((high - low) >> shift) + 1;
    uint16_t cursors[TASK_CAPACITY + 1];
    memset(cursors, 0, (bin_count + 1) * sizeof *cursors);
    for (uint32_t i = 0; i < count; i++) cursors[((entries[i].key - low) >> shift) + 1]++;
    for (uint32_t i = 0; i < bin_count; i++) cursors[i + 1] += cursors[i];
    for (uint32_t i = 0; i < count; i++) ordered[cursors[(entries[i].key - low) >> shift]++] = entries[i];
}

/* Lists a task's entries, approximately sorted by key, and returns their count. */
static uint32_t query_order_list(const struct query_order *order, uint32_t task,
                                 struct sort_entry entries[TASK_CAPACITY]) {
    struct sort_entry collected[TASK_CAPACITY];
    const uint32_t count = collect_entries(order, task, collected);
    if (count > 0) order_entries(collected, count, entries);
    return count;
}

/* ---- The pass ---- */

enum query_stage {
    QUERY_STAGE_COPY,
    QUERY_STAGE_CLEAR_NAMES, /* these four run only if some query names an agent */
    QUERY_STAGE_ADD_NAMES,
    QUERY_STAGE_FIND_NAMED,
    QUERY_STAGE_USE_NAMED,
    QUERY_STAGE_TARGETS,
    QUERY_STAGE_PARTITION,
    QUERY_STAGE_ANSWER,
    QUERY_STAGE_DELIVER
};
enum { CHUNK_QUERIES = 2048, TASK_DONE = UINT16_MAX };
enum { PACKET_BUCKETS = 48 }; /* how many buckets the queries of one packet may span */
/* A task yields after this many steps of work, and the stage is repeated until every task has finished. */
enum { YIELD_STEPS = 1 << 18 };
enum { PREFETCH_QUERIES = 2 * PACKET_QUERIES, PREFETCH_COPIES = 32 };

union query_buffer {
    jostle_query query; /* all zero if it is invalid */
    struct query_output output;
};
_Static_assert(sizeof(union query_buffer) == sizeof(jostle_query), "queries are copied in bulk");

/* Where a task resumes after yielding. `unresolved` lists the entries that its last packet left. */
struct task_progress {
    uint16_t next, unresolved_count;
    uint16_t unresolved[PACKET_QUERIES];
};

struct query_place {
    uint64_t hits_before; /* the hits wanted before it in its chunk */
    int32_t x, y;         /* where it starts, in coarse units */
};

struct queries {
    alignas(64) struct targets targets;
    union query_buffer *buffers;
    struct query_place *places;
    struct hit_candidate *candidates;
    struct named_agents named;
    _Atomic uint32_t naming_count; /* of the queries that name an agent */
    float *eye_heights;            /* only for the queries from an agent */
    struct partition partition;    /* an entry's id is its hits_before */
    uint64_t *chunk_hits;          /* the hits wanted by each chunk, and later their exclusive prefix sum */
    struct query_order order;
    enum query_stage stage;
    struct task_progress *progress; /* one for each task that answers */
};

static uint32_t chunks_for(uint32_t query_count) { return (query_count + CHUNK_QUERIES - 1) / CHUNK_QUERIES; }

static uint32_t chunk_size(const struct crowd *crowd, uint32_t chunk) {
    return min_u32(crowd->queries.request.query_count - chunk * CHUNK_QUERIES, CHUNK_QUERIES);
}

static size_t lay_out(struct queries *queries, char *memory, uint32_t agent_count, uint32_t query_count,
                      uint32_t hit_capacity) {
    struct bump_allocator allocator = bump_after_header(memory, sizeof *queries);
    const size_t chunks = chunks_for(query_count);
    targets_allocate(&queries->targets, &allocator, agent_count);
    BUMP_ARRAY(&allocator, queries->buffers, query_count);
    BUMP_ARRAY(&allocator, queries->places, query_count);
    BUMP_ARRAY(&allocator, queries->partition.entries, query_count);
    BUMP_ARRAY(&allocator, queries->partition.starts, chunks * (QUERY_BANDS + 1));
    BUMP_ARRAY(&allocator, queries->chunk_hits, chunks);
    BUMP_ARRAY(&allocator, queries->progress, query_count / MIN_TASK_QUERIES + 1);
    BUMP_ARRAY(&allocator, queries->candidates, hit_capacity);
    BUMP_ARRAY(&allocator, queries->eye_heights, query_count);
    named_agents_allocate(&queries->named, &allocator, query_count);
    return allocator.used_bytes;
}

size_t queries_bytes(const struct solver_setup *setup) {
    if (setup->capacity.queries == 0) return 0;
    struct queries unused;
    return lay_out(&unused, NULL, setup->capacity.agents, setup->capacity.queries, setup->capacity.hits);
}

/* With this many queries, finding which agents they come near would not pay. */
static bool has_many_queries(const struct crowd *crowd) {
    return crowd->queries.request.query_count > crowd->frame.counts.agents / 2;
}

static uint32_t plan_copy(struct crowd *crowd) {
    struct queries *queries = crowd->queries.work;
    (void)lay_out(queries, (char *)queries, crowd->frame.counts.agents, crowd->queries.request.query_count,
                  crowd->queries.request.hit_capacity);
    queries->stage = QUERY_STAGE_COPY;
    atomic_init(&queries->naming_count, 0);
    queries->partition.chunk_agents = CHUNK_QUERIES;
    queries->partition.chunk_count = chunks_for(crowd->queries.request.query_count);
    targets_begin(&queries->targets, crowd, has_many_queries(crowd));
    return queries->partition.chunk_count;
}

INLINE bool names_agent(const jostle_query *query) {
    return query->flags & JOSTLE_QUERY_FROM_AGENT ||
           (query->kind == JOSTLE_QUERY_PATH && query->filter.ignore_id != 0);
}

INLINE void validate_query(const struct crowd *crowd, jostle_query *query) {
    struct error unused;
    if (!check_query(query, crowd->params.metre, crowd->params.z_axis, &unused))
        *query = (jostle_query){.kind = 0};
}

/* Notes where a query starts, and which agents it needs. */
INLINE void place_query(const struct crowd *crowd, uint32_t index, bool covers) {
    struct queries *queries = crowd->queries.work;
    const jostle_query *query = &queries->buffers[index].query;
    queries->places[index].x = to_coarse(to_fixed(&crowd->params, query->position[0]));
    queries->places[index].y = to_coarse(to_fixed(&crowd->params, query->position[crowd->params.y_axis]));
    if (covers && query->kind != 0) targets_cover(&queries->targets, &crowd->params, query);
}

static void copy_chunk(struct crowd *crowd, uint32_t chunk) {
    struct queries *queries = crowd->queries.work;
    const uint32_t first = chunk * CHUNK_QUERIES, count = chunk_size(crowd, chunk);
    const bool covers = !has_many_queries(crowd);
    uint64_t wanted = 0;
    uint32_t naming_count = 0;
    for (uint32_t i = first; i < first + count; i++) {
        jostle_query *query = &queries->buffers[i].query;
        PREFETCH(&crowd->queries.request.queries[i] + PREFETCH_COPIES);
        PREFETCH_TO_WRITE(query + PREFETCH_COPIES);
        *query = crowd->queries.request.queries[i];
        compiler_barrier();
        validate_query(crowd, query);
        queries->places[i].hits_before = wanted;
        if (query->kind != 0) wanted += hits_wanted(query);
        if (RARELY(names_agent(query)))
            naming_count++;
        else
            place_query(crowd, i, covers);
    }
    queries->chunk_hits[chunk] = wanted;
    if (naming_count > 0) atomic_fetch_add(&queries->naming_count, naming_count);
}

/* Rejects the query if its agent is absent, or else moves it to where that agent is. */
static void use_named_agent(const struct crowd *crowd, uint32_t index) {
    struct queries *queries = crowd->queries.work;
    jostle_query *query = &queries->buffers[index].query;
    const struct named_agent *agent = named_agents_get(&queries->named, query->filter.ignore_id);
    if (agent->index == NO_AGENT) {
        *query = (jostle_query){.kind = 0};
    } else if (query->flags & JOSTLE_QUERY_FROM_AGENT) {
        double *height = &query->position[crowd->params.z_axis];
        queries->eye_heights[index] = (float)dmax((double)agent->head_height - *height, 0.0);
        query->position[0] += agent->feet[0];
        query->position[crowd->params.y_axis] += agent->feet[1];
        *height += agent->feet[2];
        if (query->filter.team == 0) query->filter.team = crowd->input.staged[agent->index].agent.team;
        validate_query(crowd, query);
    }
    place_query(crowd, index, !has_many_queries(crowd));
}

/* Runs QUERY_STAGE_ADD_NAMES or QUERY_STAGE_USE_NAMED. */
static void visit_naming_queries(const struct crowd *crowd, uint32_t chunk) {
    const struct queries *queries = crowd->queries.work;
    const uint32_t first = chunk * CHUNK_QUERIES, end = first + chunk_size(crowd, chunk);
    for (uint32_t i = first; i < end; i++) {
        if (i + PREFETCH_COPIES < end)
            PREFETCH(named_agent_home(&queries->named,
                                      queries->buffers[i + PREFETCH_COPIES].query.filter.ignore_id));
        if (!names_agent(&queries->buffers[i].query)) continue;
        if (queries->stage == QUERY_STAGE_ADD_NAMES)
            named_agents_add(&queries->named, queries->buffers[i].query.filter.ignore_id);
        else
            use_named_agent(crowd, i);
    }
}

/* Returns 0 once the named agents have been found, or if there are none. */
static uint32_t plan_naming(struct crowd *crowd) {
    struct queries *queries = crowd->queries.work;
    const uint32_t naming_count = atomic_load(&queries->naming_count);
    if (naming_count == 0 || queries->stage == QUERY_STAGE_USE_NAMED) return 0;
    queries->stage++;
    if (queries->stage == QUERY_STAGE_CLEAR_NAMES)
        return named_agents_begin(&queries->named, naming_count, crowd->setup.hash_seed);
    if (queries->stage != QUERY_STAGE_FIND_NAMED) return queries->partition.chunk_count;
    if (final_agent_tasks(crowd) > 0) return final_agent_tasks(crowd);
    queries->stage = QUERY_STAGE_USE_NAMED;
    return queries->partition.chunk_count;
}

/* Another member's targets serve only if both need all the agents, so that no answer depends on other
 * members. */
static uint32_t plan_targets(struct crowd *crowd) {
    struct targets *targets = &crowd->queries.work->targets;
    const bool covers_all = atomic_load(&targets->covers_all),
               is_built = covers_all && crowd->queries.has_all_targets;
    crowd->queries.has_all_targets = covers_all;
    crowd->queries.work->stage = QUERY_STAGE_TARGETS;
    return is_built ? 0 : targets_plan_first_step(targets, crowd);
}

static uint32_t plan_partition(struct crowd *crowd) {
    struct queries *queries = crowd->queries.work;
    const struct targets *targets = &queries->targets;
    struct partition *partition = &queries->partition;
    const uint32_t last_key =
        targets->count > 0 ? targets->grid.tiers[targets->main_tier].bucket_count - 1 : 0;
    partition->band_shift = 0;
    while (last_key >> partition->band_shift >= QUERY_BANDS) partition->band_shift++;
    partition->band_count = (last_key >> partition->band_shift) + 1;
    queries->stage = QUERY_STAGE_PARTITION;
    return partition->chunk_count;
}

static int32_t nearest_in_grid(const struct grid *grid, uint32_t axis, int32_t coarse) {
    const int32_t high = (int32_t)((uint32_t)grid->low[axis] + grid->span[axis]);
    return coarse < grid->low[axis] ? grid->low[axis] : coarse < high ? coarse : high;
}

/* Returns a query's sort key: the bucket that it starts in, counted from the main tier's first. */
static uint32_t key_of(const struct targets *targets, const struct query_place *place) {
    if (targets->count == 0) return 0;
    const struct grid *grid = &targets->grid;
    const struct tier *tier = &grid->tiers[targets->main_tier];
    return grid_bucket_at(grid, tier, nearest_in_grid(grid, 0, place->x),
                          nearest_in_grid(grid, 1, place->y)) -
           tier->first_bucket;
}

static void partition_queries(const struct crowd *crowd, uint32_t chunk) {
    const struct queries *queries = crowd->queries.work;
    const uint32_t first = chunk * CHUNK_QUERIES, count = chunk_size(crowd, chunk);
    struct sort_entry entries[CHUNK_QUERIES];
    for (uint32_t i = 0; i < count; i++) {
        const struct query_place *place = &queries->places[first + i];
        PREFETCH_TO_WRITE(&queries->partition.entries[first + i]); /* partition_chunk writes here */
        entries[i] = (struct sort_entry){place->hits_before, key_of(&queries->targets, place), first + i};
    }
    partition_chunk(&queries->partition, chunk, entries, count);
}

static uint32_t plan_answers(struct crowd *crowd) {
    struct queries *queries = crowd->queries.work;
    const struct partition *partition = &queries->partition;
    uint64_t wanted = 0;
    for (uint32_t chunk = 0; chunk < partition->chunk_count; chunk++) {
        const uint64_t in_chunk = queries->chunk_hits[chunk];
        queries->chunk_hits[chunk] = wanted;
        wanted += in_chunk;
    }
    query_order_plan(&queries->order, partition, crowd->queries.request.query_count);
    const uint32_t task_count = queries->order.task_count;
    memset(queries->progress, 0, task_count * sizeof *queries->progress);
    queries->stage = QUERY_STAGE_ANSWER;
    return task_count;
}

uint32_t queries_plan_stage(struct crowd *crowd) {
    struct queries *queries = crowd->queries.work;
    if (crowd->queries.request.query_count == 0) return 0;
    if (crowd->stage == 0) return plan_copy(crowd);
    if (queries->stage <= QUERY_STAGE_TARGETS) {
        uint32_t task_count = queries->stage == QUERY_STAGE_TARGETS
                                  ? targets_plan_next_step(&queries->targets, crowd)
                                  : plan_naming(crowd);
        if (task_count == 0 && queries->stage != QUERY_STAGE_TARGETS) task_count = plan_targets(crowd);
        return task_count > 0 ? task_count : plan_partition(crowd);
    }
    if (queries->stage == QUERY_STAGE_PARTITION) return plan_answers(crowd);
    if (queries->stage == QUERY_STAGE_DELIVER) return 0;
    if (atomic_exchange(&crowd->flags.unfinished, false)) return queries->order.task_count;
    queries->stage = QUERY_STAGE_DELIVER;
    return queries->partition.chunk_count;
}

static uint32_t first_hit_of(const struct crowd *crowd, const struct sort_entry *entry) {
    const uint64_t first = crowd->queries.work->chunk_hits[entry->index / CHUNK_QUERIES] + entry->id;
    return first < crowd->queries.request.hit_capacity ? (uint32_t)first
                                                       : crowd->queries.request.hit_capacity;
}

INLINE struct query_job job_for(const struct crowd *crowd, const struct sort_entry *entry) {
    union query_buffer *buffer = &crowd->queries.work->buffers[entry->index];
    const uint32_t first = first_hit_of(crowd, entry), left = crowd->queries.request.hit_capacity - first;
    const uint32_t wanted = hits_wanted(&buffer->query);
    return (struct query_job){&buffer->query,
                              &buffer->output,
                              entry->key,
                              first,
                              wanted < left ? wanted : left,
                              buffer->query.flags & JOSTLE_QUERY_FROM_AGENT
                                  ? crowd->queries.work->eye_heights[entry->index]
                                  : 0.0f};
}

static void defer_path(const struct crowd *crowd, const struct query_job *job) {
    const struct queries *queries = crowd->queries.work;
    const uint64_t id = job->query->filter.ignore_id;
    path_queries_add(
        crowd, &(struct path_query){*job->query,
                                    (uint32_t)((const union query_buffer *)job->query - queries->buffers),
                                    job->first_hit, job->capacity,
                                    id ? named_agents_get(&queries->named, id)->index : NO_AGENT});
}

static uint64_t answer_single(const struct crowd *crowd, const struct query_job *job) {
    if (job->query->kind != 0 && job->query->kind != JOSTLE_QUERY_PATH)
        return answer_query(crowd, &crowd->queries.work->targets, job, crowd->queries.work->candidates);
    /* A later pass replaces the answer of a path query. */
    if (job->query->kind == JOSTLE_QUERY_PATH && crowd->navigation) defer_path(crowd, job);
    job->output->answer = (jostle_answer){.first_hit = job->first_hit, .flags = JOSTLE_ANSWER_REJECTED};
    return 0;
}

INLINE void prefetch_query(const struct queries *queries, const struct sort_entry *entry) {
    const jostle_query *query = &queries->buffers[entry->index].query;
    PREFETCH_FAR(query->position);
    PREFETCH_FAR(&query->geometry_mask);
}

/* Whether `bucket` is near first_bucket in the same row. It may be lower, as the sort is inexact. */
INLINE bool is_near_in_row(uint32_t columns, uint32_t row_start, uint32_t first_bucket, uint32_t bucket) {
    return bucket + PACKET_BUCKETS / 4 - first_bucket < PACKET_BUCKETS && bucket - row_start < columns;
}

/* Answers the next entries, until it has filled and run one packet. progress->unresolved must be empty. */
static void answer_next_packet(const struct crowd *crowd, const struct sort_entry *entries, uint32_t count,
                               struct task_progress *progress, uint64_t *steps) {
    const struct targets *targets = &crowd->queries.work->targets;
    const uint32_t columns = targets->count > 0 ? targets->grid.tiers[targets->main_tier].tile_columns : 1;
    const uint32_t first_bucket = entries[progress->next].key,
                   row_start = first_bucket - first_bucket % columns;
    struct query_job jobs[PACKET_QUERIES];
    uint32_t taken = progress->next, packed = 0;
    for (; taken < count && packed < PACKET_QUERIES && *steps < YIELD_STEPS &&
           is_near_in_row(columns, row_start, first_bucket, entries[taken].key);
         taken++) {
        if (taken + PREFETCH_QUERIES < count)
            prefetch_query(crowd->queries.work, &entries[taken + PREFETCH_QUERIES]);
        jobs[packed] = job_for(crowd, &entries[taken]);
        if (fits_packet(targets, &jobs[packed]))
            progress->unresolved[packed++] = (uint16_t)taken;
        else
            *steps += answer_single(crowd, &jobs[packed]);
    }
    progress->next = (uint16_t)taken;
    struct query_packet packet = {crowd, targets, .count = packed, .jobs = jobs};
    answer_packet(&packet);
    *steps += packet.steps;
    for (uint32_t i = 0; i < packed; i++)
        if (!(packet.resolved >> i & 1U))
            progress->unresolved[progress->unresolved_count++] = progress->unresolved[i];
}

static void answer_task(struct crowd *crowd, uint32_t task) {
    struct queries *queries = crowd->queries.work;
    struct task_progress progress = queries->progress[task];
    if (progress.next == TASK_DONE) return;
    struct sort_entry entries[TASK_CAPACITY];
    const uint32_t count = query_order_list(&queries->order, task, entries);
    for (uint32_t i = progress.next; i < count && i - progress.next < PREFETCH_QUERIES; i++)
        prefetch_query(queries, &entries[i]);
    for (uint64_t steps = 0; progress.next != TASK_DONE && steps < YIELD_STEPS;) {
        if (progress.unresolved_count > 0) {
            const struct sort_entry *entry = &entries[progress.unresolved[--progress.unresolved_count]];
            const struct query_job job = job_for(crowd, entry);
            steps += answer_single(crowd, &job);
        } else if (progress.next < count) {
            answer_next_packet(crowd, entries, count, &progress, &steps);
        } else {
            progress.next = TASK_DONE;
        }
    }
    queries->progress[task] = progress;
    if (progress.next != TASK_DONE) raise_flag(&crowd->flags.unfinished);
}

static void deliver_chunk(const struct crowd *crowd, uint32_t chunk) {
    const uint32_t first = chunk * CHUNK_QUERIES, end = first + chunk_size(crowd, chunk);
    for (uint32_t i = first; i < end; i++) {
        const struct query_output *output = &crowd->queries.work->buffers[i].output;
        PREFETCH(&crowd->queries.work->buffers[i] + 2 * PREFETCH_COPIES);
        crowd->queries.request.answers[i] = output->answer;

        if (output->answer.hit_count == 1)
            crowd->queries.request.hits[output->answer.first_hit] = output->single_hit;
    }
}

void queries_run_task(struct crowd *crowd, uint32_t task) {
    struct queries *queries = crowd->queries.work;
    switch (queries->stage) {
    case QUERY_STAGE_COPY:
        copy_chunk(crowd, task);
        break;
    case QUERY_STAGE_CLEAR_NAMES:
        named_agents_clear(&queries->named, task);
        break;
    case QUERY_STAGE_ADD_NAMES:
    case QUERY_STAGE_USE_NAMED:
        visit_naming_queries(crowd, task);
        break;
    case QUERY_STAGE_FIND_NAMED:
        named_agents_find(&queries->named, crowd, task);
        break;
    case QUERY_STAGE_TARGETS:
        targets_run_task(&queries->targets, crowd, task);
        break;
    case QUERY_STAGE_PARTITION:
        partition_queries(crowd, task);
        break;
    case QUERY_STAGE_ANSWER:
        answer_task(crowd, task);
        break;
    case QUERY_STAGE_DELIVER:
        deliver_chunk(crowd, task);
        break;
    }
}
