/* Commits changes to the schema, and rewrites the chunks that a change affects. */
#include "daemon/store/txn/schema_change.h"

#include <float.h>

#include "daemon/store/txn/reader.h"
#include "daemon/store/txn/saver.h"
#include "shm/protocol/component_type.h"

/* ---- Defining a component */

struct definition {
    const jostle_component *component;
    uint32_t index;
};

static bool plan_definition(void *context, struct store_header *header, struct error *error) {
    struct definition *definition = context;
    return schema_define(&header->schema, definition->component, &definition->index, error);
}

/* Giving a type to an existing untyped component needs a commit. If the store is refusing commits, the call
 * succeeds without one, so that the game can still use the component. */
bool store_define(const struct store_handle *handle, const jostle_component *component, uint32_t *index,
                  struct error *error) {
    struct store *store = handle->store;
    struct error unused;
    pthread_mutex_lock(&store->lock);
    struct schema schema = store->header.schema;
    const bool is_valid = schema_define(&schema, component, index, error);
    const bool needs_no_commit =
        schema_equals(&schema, &store->header.schema) ||
        (schema.count == store->header.schema.count && !store_check_writable(store, &unused));
    pthread_mutex_unlock(&store->lock);
    if (!is_valid || needs_no_commit) return is_valid;
    struct definition definition = {.component = component};
    const bool is_committed = saver_commit_write_through(
        store, &(struct write_through_commit){.plan = plan_definition, .context = &definition}, error);
    *index = definition.index;
    return is_committed;
}

/* ---- Converting one value, by way of a long double, which holds every number of every type exactly */

_Static_assert(LDBL_MANT_DIG >= 64, "converting needs a long double that holds any 64-bit integer");

struct alter_job {
    const struct store_handle *handle;
    const struct store_alter *request;
    struct store_header before;
    uint32_t index; /* of the component, in `before` */
    uint64_t changed_count, seen_count, growth_bytes;
    struct array bytes; /* the new contents of the current chunk */
};

static long double read_number(const unsigned char *value, struct value_type type) {
    uint64_t bits = 0;
    memcpy(&bits, value, type.size_bytes);
    if (type.kind == VALUE_UNSIGNED) return (long double)bits;
    if (type.kind == VALUE_SIGNED) return (long double)read_signed(value, type.size_bytes);
    return type.size_bytes == sizeof(float) ? (long double)get_f32(value) : (long double)get_f64(value);
}

/* Converting between floating-point types rounds to nearest. Any other loss of information, and overflow,
 * make this return false. */
static bool write_number(long double number, bool was_real, struct value_type type, unsigned char *value) {
    if (type.kind == VALUE_REAL) {
        if (type.size_bytes == sizeof(float))
            put_f32(value, (float)number);
        else
            put_f64(value, (double)number);
        const long double stored = read_number(value, type);
        return was_real ? !isfinite(number) || isfinite(stored) : stored == number;
    }
    const bool is_signed = type.kind == VALUE_SIGNED;
    const long double end = ldexpl(1, 8 * (int)type.size_bytes - is_signed);
    if (!(number < end && number >= (is_signed ? -end : 0)) || truncl(number) != number) return false;
    const uint64_t bits = number < 0 ? (uint64_t)(int64_t)number : (uint64_t)number;
    memcpy(value, &bits, type.size_bytes);
    return true;
}

/* An untyped value is truncated or padded with zeros. */
static bool resize_value(const struct alter_job *job, uint64_t id, const unsigned char *old_value,
                         unsigned char *value, struct error *error) {
    const jostle_component *old = &job->before.schema.components[job->index], *wanted = &job->request->wanted;
    if (old->type == JOSTLE_TYPE_BYTES || wanted->type == JOSTLE_TYPE_BYTES || old->type == wanted->type) {
        memset(value, 0, wanted->size_bytes);
        memcpy(value, old_value, old->size_bytes < wanted->size_bytes ? old->size_bytes : wanted->size_bytes);
        return true;
    }
    const struct value_type old_type = component_value_type(old);
    const long double number = read_number(old_value, old_type);
    return write_number(number, old_type.kind == VALUE_REAL, component_value_type(wanted), value) ||
           error_set(error, "entity %" PRIu64 " has the value %.20Lg, which %s cannot hold", id, number,
                     component_type_name(wanted).text);
}

/* ---- Rewriting records and chunks */

/* When a component is dropped, the tags of the later components decrease by one. */
static bool rewrite_record(struct alter_job *job, struct record_body body, struct error *error) {
    const bool drops = job->request->alteration == ALTER_DROP;
    const size_t start = job->bytes.count;
    unsigned char *record =
        array_add_bytes(&job->bytes, LENGTH_BYTES + body.size_bytes + JOSTLE_MAX_COMPONENT_BYTES);
    if (!record) return error_no_memory(error);
    unsigned char *out = record + LENGTH_BYTES;
    size_t at = record_components_offset(body), size_bytes = at;
    memcpy(out, body.bytes, at);
    while (at < body.size_bytes) {
        const uint32_t index = body.bytes[at] - 1U,
                       value_bytes = job->before.schema.components[index].size_bytes;
        if (index != job->index) {
            memcpy(out + size_bytes, body.bytes + at, 1 + value_bytes);
            if (drops && index > job->index) out[size_bytes]--;
            size_bytes += 1 + value_bytes;
        } else if (!drops) {
            out[size_bytes] = body.bytes[at];
            if (!resize_value(job, record_id(body), body.bytes + at + 1, out + size_bytes + 1, error))
                return false;
            size_bytes += 1 + job->request->wanted.size_bytes;
        }
        job->changed_count += index == job->index;
        at += 1 + value_bytes;
    }
    put_u16(record, (uint16_t)size_bytes);
    job->bytes.count = start + LENGTH_BYTES + size_bytes;
    return true;
}

static bool rewrite_chunk(struct alter_job *job, struct store_db *db, uint64_t key, uint64_t commit,
                          struct error *error) {
    const struct chunk_grid grid = header_grid(&job->before);
    struct array *bytes = &job->bytes;
    struct stored_chunk chunk;
    if (!db_read_chunk(db, &job->before, key, &chunk, error)) return false;
    const unsigned char *cursor = chunk.bytes;
    bytes->count = 0;
    for (uint32_t i = 0; i < chunk.entity_count; i++)
        if (!rewrite_record(job, record_from_bytes(&cursor), error) ||
            !chunk_check_size(&grid, key, bytes->count, error))
            return false;
    job->seen_count += chunk.entity_count;
    if (bytes->count == chunk.size_bytes &&
        (bytes->count == 0 || memcmp(bytes->items, chunk.bytes, bytes->count) == 0))
        return true;
    if (bytes->count > chunk.size_bytes) job->growth_bytes += bytes->count - chunk.size_bytes;
    return store_check_growth(job->handle, job->growth_bytes, error) &&
           db_write_chunk(db, key, commit, bytes->items, bytes->count, error);
}

/* ---- The callbacks of the write-through commit */

static bool plan_commit(void *context, struct store_header *header, struct error *error) {
    struct alter_job *job = context;
    job->before = *header;
    return schema_alter(&job->before.schema, job->request, &header->schema, &job->index, error);
}

static bool write_commit(void *context, struct store_db *db, struct store_header *header,
                         struct error *error) {
    struct alter_job *job = context;
    job->changed_count = job->seen_count = job->growth_bytes = 0;
    for (uint64_t key = 0; job->request->alteration != ALTER_RENAME;) {
        if (!db_next_key(db, key + 1, &key, error)) return false;
        if (key == 0) break;
        if (!rewrite_chunk(job, db, key, header->commit, error) ||
            !report_progress(&job->handle->progress, job->seen_count, header->entity_count, error))
            return false;
    }
    return true;
}

static void publish_commit(void *context) {
    cache_evict_all(&((const struct alter_job *)context)->handle->store->cache);
}

bool alter_component(const struct store_handle *handle, const struct store_alter *request,
                     uint64_t *changed_count, struct error *error) {
    struct alter_job job = {.handle = handle, .request = request};
    const struct write_through_commit commit = {plan_commit, write_commit, publish_commit, &job};
    const bool is_committed = saver_commit_write_through(handle->store, &commit, error);
    array_free(&job.bytes);
    *changed_count = job.changed_count;
    return is_committed;
}

/* ---- The dry run */

static bool try_chunk(struct alter_job *job, const struct chain *chain, struct error *error) {
    unsigned char scratch[MAX_RECORD_BYTES];
    struct chain_reader reader = chain_reader_of(chain);
    job->bytes.count = 0;
    for (uint32_t i = 0; i < chain_count(chain); i++)
        if (!rewrite_record(job, record_from_chain(&reader, scratch), error)) return false;
    return report_progress(&job->handle->progress, 0, 1, error);
}

static bool try_every_value(struct alter_job *job, struct error *error) {
    struct snapshot snapshot;
    struct chunk_ref chunk = {.key = UINT64_MAX};
    pthread_mutex_lock(&job->handle->store->lock);
    bool fits = snapshot_take_all(&snapshot, job->handle, error);
    pthread_mutex_unlock(&job->handle->store->lock);
    job->before = snapshot.header;
    while (fits && chunk.key != 0) {
        fits = snapshot_next(&snapshot, &chunk, error) && try_chunk(job, chunk.chain, error);
        chain_release(chunk.chain);
        chunk.chain = NULL;
    }
    snapshot_release(&snapshot);
    array_free(&job->bytes);
    return fits;
}

bool alter_check(const struct store_handle *handle, const struct store_alter *request, struct error *error) {
    struct schema altered;
    struct alter_job job = {.handle = handle, .request = request};
    pthread_mutex_lock(&handle->store->lock);
    const bool is_valid = schema_alter(&handle->store->header.schema, request, &altered, &job.index, error) &&
                          store_check_writable(handle->store, error);
    pthread_mutex_unlock(&handle->store->lock);
    return is_valid && (request->alteration != ALTER_RESIZE || try_every_value(&job, error));
}
