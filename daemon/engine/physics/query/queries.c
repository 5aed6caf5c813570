/* The query pass. It copies the queries, and builds the targets (targets.h). It then answers the queries in
 * the targets' order, so that consecutive queries read the same agents. Last it writes the answers in the
 * game's order, which is cheaper than scattering writes over the game's small pages. agent_search.h defines
 * packets and steps. */
#include "daemon/engine/physics/query/queries.h"

#include <string.h>

#include "daemon/engine/navigation/path_queries.h"
#include "daemon/engine/physics/bump_allocator.h"
#include "daemon/engine/physics/query/agent_search.h"
#include "daemon/engine/physics/query/shape_cast.h"
#include "daemon/engine/physics/simd/isa.h"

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

/* ---- Answering ---- */

static inline uint32_t hits_wanted(const jostle_query *query) {
    return query->max_hits ? query->max_hits : 1;
}

static inline bool fits_packet(const struct targets *targets, const struct query_job *job) {
    return job->query->kind == JOSTLE_QUERY_NEAREST && job->query->max_hits <= 1 && job->capacity == 1 &&
           targets->count > 0;
}

enum { STACK_CANDIDATES = 256, MAX_GEOMETRY_HITS = 1024, STEPS_PER_CAST_STEP = 32 };

/* A search's initial range, in multiples of the main tier's max_reach, and the factor by which it grows. */
#define INITIAL_SPHERE_REACHES 20.0f
#define INITIAL_SWEEP_REACHES 160.0f
#define UNRESOLVED_REACHES 3.2f /* a packet has already searched its nearest neighbours */
#define RADIUS_GROWTH 4.0f

struct geometry_hits {
    uint32_t count;
    bool truncated;
    uint64_t steps;
    struct shape_cast_hit hits[MAX_GEOMETRY_HITS];
};

static void cast_at_geometry(const struct agent_search *search, struct geometry_hits *geometry) {
    const struct prepared_query *query = &search->query;
    const struct shape_cast cast = {.from = {query->from[0], query->from[1], query->from[2]},
                                    .direction = dvec_rounded(query->direction),
                                    .distance = query->distance,
                                    .radius = query->radius,
                                    .mask = query->filter.mask,
                                    .steps_taken = &geometry->steps};
    const uint32_t wanted = search->list.capacity + search->list.reports_overflow;
    const uint32_t capacity = min_u32(wanted, MAX_GEOMETRY_HITS);
    geometry->count = cast_against_geometry(&search->crowd->geometry, &search->crowd->params, &cast,
                                            geometry->hits, capacity, &geometry->truncated);
    if (capacity < wanted && geometry->count == capacity) geometry->truncated = true;
}

INLINE void restart_hit_list(struct agent_search *search, const struct geometry_hits *geometry, float limit) {
    hit_list_restart(&search->list, limit);
    for (uint32_t i = 0; i < geometry->count; i++)
        hit_list_add(&search->list, (struct hit_candidate){geometry->hits[i].id, geometry->hits[i].distance,
                                                           SOURCE_GEOMETRY | i});
}

/* Chooses the initial range. The k nearest agents are usually within about sqrt(k) reaches. */
static float initial_reaches(const struct agent_search *search, const struct query_job *job) {
    if (search->query.kind == JOSTLE_QUERY_SWEEP) return INITIAL_SWEEP_REACHES;
    if (search->list.reports_overflow) return INITIAL_SPHERE_REACHES;
    if (starts_among_rejected(search->targets, job, &search->query.filter)) return INITIAL_SPHERE_REACHES;
    if (fits_packet(search->targets, job)) return UNRESOLVED_REACHES;
    return 0.6f + 1.25f * sqrtf((float)search->list.capacity);
}

/* Repeats the search with a growing range until the hit list closes. So a query's cost depends on how far
 * away its hits are, and not on its maximum distance. */
static void search_with_growing_radius(struct agent_search *search, const struct geometry_hits *geometry,
                                       float reaches) {
    const struct crowd *crowd = search->crowd;
    const struct tier *tier = &search->targets->grid.tiers[search->targets->main_tier];
    const float distance = search->query.distance;
    float limit = reaches * tier->max_reach * crowd->params.fixed_unit * (float)(1 << COARSE_SHIFT);
    const int64_t steps = search->steps_left;
    for (;;) {
        /* Once the cost approaches that of testing every agent, go straight to the full distance. */
        if (2.0f * limit > distance || steps - search->steps_left > tier->count / 2) limit = distance;
        restart_hit_list(search, geometry, limit);
        crowd->kernels->search_agents(search);
        if (limit == distance || search->list.closed || search->steps_left < 0) return;
        limit *= RADIUS_GROWTH;
    }
}

INLINE void write_contact(const struct step_params *params, const struct hit_candidate *candidate,
                          const double point[3], dvec3 normal, jostle_hit *hit) {
    hit->id = candidate->id;
    hit->distance = candidate->distance;
    hit->point[0] = point[0];
    hit->point[params->y_axis] = point[1];
    hit->point[params->z_axis] = point[2];
    hit->normal[0] = (float)normal.x;
    hit->normal[params->y_axis] = (float)normal.y;
    hit->normal[params->z_axis] = (float)normal.z;
}

static void write_hit(const struct agent_search *search, const struct geometry_hits *geometry,
                      const struct hit_candidate *candidate, jostle_hit *hit) {
    if (!(candidate->source & SOURCE_GEOMETRY)) {
        const struct target *target = target_in(search->targets, candidate->source);
        double point[3];
        dvec3 normal;
        query_contact(&search->query, &target->body, point, &normal);
        write_contact(&search->crowd->params, candidate, point, normal, hit);
        hit->kind = JOSTLE_KIND_AGENT;
        hit->index = hit_index(search->crowd, target);
        return;
    }
    const struct shape_cast_hit *found = &geometry->hits[candidate->source - SOURCE_GEOMETRY];
    write_contact(&search->crowd->params, candidate, found->point, dvec_from(found->normal), hit);
    hit->kind = JOSTLE_KIND_GEOMETRY;
    hit->index = UINT32_MAX;
}

/* Retries a truncated query as a packet of one. Its answer then cannot depend on how it was packed. */
static bool answer_exhaustively(const struct agent_search *search, const struct query_job *job) {
    if (!fits_packet(search->targets, job)) return false;
    struct query_packet packet = {search->crowd, search->targets, .count = 1, .exhaustive = true,
                                  .jobs = job};
    search->crowd->kernels->find_nearest(&packet);
    return packet.resolved;
}

/* Answers a query of any kind, and returns the work done, in steps. `candidates` is scratch memory for long
 * hit lists, with an element for each hit in the game's array. */
static uint64_t answer_query(const struct crowd *crowd, const struct targets *targets,
                             const struct query_job *job, struct hit_candidate *candidates) {
    const jostle_query *query = job->query;
    const uint32_t sweep_flags =
        query->kind == JOSTLE_QUERY_SWEEP ? query->flags : JOSTLE_QUERY_SKIP_GEOMETRY;
    const bool wants_all = query->kind != JOSTLE_QUERY_NEAREST && !(sweep_flags & JOSTLE_QUERY_FIRST_HITS);
    struct hit_candidate stack_candidates[STACK_CANDIDATES];
    struct agent_search search;
    search.crowd = crowd;
    search.targets = targets;
    const int64_t steps = search.steps_left = QUERY_STEPS + (int64_t)STEPS_PER_HIT * job->capacity;
    search.list = (struct hit_list){
        .candidates = job->capacity <= STACK_CANDIDATES ? stack_candidates : candidates + job->first_hit,
        .capacity = job->capacity,
        .reports_overflow = wants_all || job->capacity < hits_wanted(query)};
    query_prepare(&crowd->params, query, &search.query);

    struct geometry_hits geometry;
    geometry.count = 0;
    geometry.truncated = false;
    geometry.steps = 0;
    if (!(sweep_flags & JOSTLE_QUERY_SKIP_GEOMETRY)) cast_at_geometry(&search, &geometry);
    if (targets->count > 0 && !(sweep_flags & JOSTLE_QUERY_SKIP_AGENTS))
        search_with_growing_radius(&search, &geometry, initial_reaches(&search, job));
    else
        restart_hit_list(&search, &geometry, search.query.distance);

    if (search.steps_left < 0 && answer_exhaustively(&search, job)) return (uint64_t)steps;

    hit_list_sort(&search.list);
    struct query_output *output = job->output;
    jostle_hit *hits =
        search.list.count > 1 ? &crowd->queries.request.hits[job->first_hit] : &output->single_hit;
    for (uint32_t i = 0; i < search.list.count; i++)
        write_hit(&search, &geometry, &search.list.candidates[i], &hits[i]);
    const bool truncated =
        (search.list.has_more && search.list.reports_overflow) || search.steps_left < 0 || geometry.truncated;
    output->answer =
        (jostle_answer){job->first_hit, search.list.count, truncated ? JOSTLE_ANSWER_TRUNCATED : 0, 0};
    return (uint64_t)(steps - search.steps_left) + STEPS_PER_CAST_STEP * geometry.steps;
}

/* ---- The pass ---- */

enum query_stage {
    QUERY_STAGE_COPY,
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
    struct partition partition; /* an entry's id is its hits_before */
    uint64_t *chunk_hits;       /* the hits wanted by each chunk, and later their exclusive prefix sum */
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
    queries->partition.chunk_agents = CHUNK_QUERIES;
    queries->partition.chunk_count = chunks_for(crowd->queries.request.query_count);
    targets_begin(&queries->targets, crowd, has_many_queries(crowd));
    return queries->partition.chunk_count;
}

static void copy_chunk(struct crowd *crowd, uint32_t chunk) {
    struct queries *queries = crowd->queries.work;
    const uint32_t first = chunk * CHUNK_QUERIES, count = chunk_size(crowd, chunk);
    const bool covers = !has_many_queries(crowd);
    uint64_t wanted = 0;
    for (uint32_t i = first; i < first + count; i++) {
        jostle_query *query = &queries->buffers[i].query;
        PREFETCH(&crowd->queries.request.queries[i] + PREFETCH_COPIES);
        PREFETCH_TO_WRITE(query + PREFETCH_COPIES);
        *query = crowd->queries.request.queries[i];
        compiler_barrier();
        if (!query_is_valid(&crowd->params, query)) *query = (jostle_query){.kind = 0};
        queries->places[i] =
            (struct query_place){wanted, to_coarse(to_fixed(&crowd->params, query->position[0])),
                                 to_coarse(to_fixed(&crowd->params, query->position[crowd->params.y_axis]))};
        if (query->kind == 0) continue;
        wanted += hits_wanted(query);
        if (covers) targets_cover(&queries->targets, &crowd->params, query);
    }
    queries->chunk_hits[chunk] = wanted;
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
        const uint32_t task_count = queries->stage == QUERY_STAGE_COPY
                                        ? plan_targets(crowd)
                                        : targets_plan_next_step(&queries->targets, crowd);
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
    return (struct query_job){&buffer->query, &buffer->output, entry->key, first,
                              wanted < left ? wanted : left};
}

static uint64_t answer_single(const struct crowd *crowd, const struct query_job *job) {
    if (job->query->kind != 0 && job->query->kind != JOSTLE_QUERY_PATH)
        return answer_query(crowd, &crowd->queries.work->targets, job, crowd->queries.work->candidates);
    /* A later pass replaces the answer of a path query, unless it names no agent of the frame. */
    if (job->query->kind == JOSTLE_QUERY_PATH && crowd->navigation)
        path_queries_add(crowd, job->query,
                         (uint32_t)((const union query_buffer *)job->query - crowd->queries.work->buffers),
                         job->first_hit, job->capacity);
    job->output->answer = (jostle_answer){.first_hit = job->first_hit, .flags = JOSTLE_ANSWER_REJECTED};
    return 0;
}

INLINE void prefetch_query(const struct queries *queries, const struct sort_entry *entry) {
    const jostle_query *query = &queries->buffers[entry->index].query;
    PREFETCH_FAR(query->position);
    PREFETCH_FAR(&query->reserved);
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
    crowd->kernels->find_nearest(&packet);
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
