#include "daemon/store/alter.h"

#include <float.h>
#include <inttypes.h>

#include "daemon/store/saver.h"
#include "daemon/store/snapshot.h"
#include "shm/protocol/component_type.h"

struct altering {
    const struct store_handle *handle;
    const struct store_alter *request;
    struct store_header before;
    uint32_t index;
    uint64_t changed_count, seen_count, growth_bytes;
    struct array bytes; /* of the chunk that is being rewritten */
};

/* ---- One value. A long double holds every number of every type exactly. */

_Static_assert(LDBL_MANT_DIG >= 64, "converting needs a long double that holds any 64-bit integer");

static long double read_number(const unsigned char *value, struct value_type type) {
    uint64_t bits = 0;
    memcpy(&bits, value, type.size_bytes);
    if (type.kind == VALUE_UNSIGNED) return (long double)bits;
    if (type.kind == VALUE_SIGNED) return (long double)read_signed(value, type.size_bytes);
    return type.size_bytes == sizeof(float) ? (long double)get_f32(value) : (long double)get_f64(value);
}

/* A real is rounded to the nearest that the type has. Any other loss is refused. */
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

static bool resize_value(const struct altering *altering, uint64_t id, const unsigned char *old_value,
                         unsigned char *value, struct failure *failure) {
    const jostle_component *old = &altering->before.schema.components[altering->index],
                           *wanted = &altering->request->wanted;
    if (old->type == JOSTLE_TYPE_BYTES || wanted->type == JOSTLE_TYPE_BYTES || old->type == wanted->type) {
        memset(value, 0, wanted->size_bytes);
        memcpy(value, old_value, old->size_bytes < wanted->size_bytes ? old->size_bytes : wanted->size_bytes);
        return true;
    }
    const struct value_type old_type = component_value_type(old);
    const long double number = read_number(old_value, old_type);
    return write_number(number, old_type.kind == VALUE_REAL, component_value_type(wanted), value) ||
           failed(failure, JOSTLE_E_INVALID, "entity %" PRIu64 " has the value %.20Lg, which %s cannot hold",
                  id, number, component_type_name(wanted).text);
}

/* ---- Records and chunks */

/* The components after one that is dropped move down by one. */
static bool rewrite_record(struct altering *altering, struct body body, struct failure *failure) {
    const bool drops = altering->request->alteration == ALTER_DROP;
    const size_t start = altering->bytes.count;
    unsigned char *record =
        array_add_bytes(&altering->bytes, LENGTH_BYTES + body.size_bytes + JOSTLE_MAX_COMPONENT_BYTES);
    if (!record) return failed_for_memory(failure);
    unsigned char *out = record + LENGTH_BYTES;
    size_t at = body_components_at(body), size_bytes = at;
    memcpy(out, body.bytes, at);
    while (at < body.size_bytes) {
        const uint32_t index = body.bytes[at] - 1U,
                       value_bytes = altering->before.schema.components[index].size_bytes;
        if (index != altering->index) {
            memcpy(out + size_bytes, body.bytes + at, 1 + value_bytes);
            if (drops && index > altering->index) out[size_bytes]--;
            size_bytes += 1 + value_bytes;
        } else if (!drops) {
            out[size_bytes] = body.bytes[at];
            if (!resize_value(altering, body_id(body), body.bytes + at + 1, out + size_bytes + 1, failure))
                return false;
            size_bytes += 1 + altering->request->wanted.size_bytes;
        }
        altering->changed_count += index == altering->index;
        at += 1 + value_bytes;
    }
    put_u16(record, (uint16_t)size_bytes);
    altering->bytes.count = start + LENGTH_BYTES + size_bytes;
    return true;
}

static bool rewrite_chunk(struct altering *altering, struct store_file *file, uint64_t key, uint64_t commit,
                          struct failure *failure) {
    const struct tiling tiling = header_tiling(&altering->before);
    struct array *bytes = &altering->bytes;
    struct stored_chunk chunk;
    if (!file_read_chunk(file, &altering->before, key, &chunk, failure)) return false;
    const unsigned char *cursor = chunk.bytes;
    bytes->count = 0;
    for (uint32_t i = 0; i < chunk.entity_count; i++)
        if (!rewrite_record(altering, body_from_bytes(&cursor), failure) ||
            !packed_check_size(&tiling, key, bytes->count, failure))
            return false;
    altering->seen_count += chunk.entity_count;
    if (bytes->count == chunk.size_bytes &&
        (bytes->count == 0 || memcmp(bytes->items, chunk.bytes, bytes->count) == 0))
        return true;
    if (bytes->count > chunk.size_bytes) altering->growth_bytes += bytes->count - chunk.size_bytes;
    return store_check_growth(altering->handle, altering->growth_bytes, failure) &&
           file_write_chunk(file, key, commit, bytes->items, bytes->count, failure);
}

/* ---- The commit */

static bool plan_commit(void *context, struct store_header *header, struct failure *failure) {
    struct altering *altering = context;
    altering->before = *header;
    return schema_alter(&altering->before.schema, altering->request, &header->schema, &altering->index,
                        failure);
}

static bool write_commit(void *context, struct store_file *file, struct store_header *header,
                         struct failure *failure) {
    struct altering *altering = context;
    altering->changed_count = altering->seen_count = altering->growth_bytes = 0;
    for (uint64_t key = 0; altering->request->alteration != ALTER_RENAME;) {
        if (!file_next_key(file, key + 1, &key, failure)) return false;
        if (key == 0) break;
        if (!rewrite_chunk(altering, file, key, header->commit, failure) ||
            !may_go_on(&altering->handle->onlooker, altering->seen_count, header->entity_count, failure))
            return false;
    }
    return true;
}

static void publish_commit(void *context) {
    cache_evict_all(&((const struct altering *)context)->handle->store->cache);
}

/* ---- Checking beforehand */

static bool try_chunk(struct altering *altering, const struct chain *chain, struct failure *failure) {
    unsigned char scratch[MAX_RECORD_BYTES];
    struct chain_reader reader = chain_read(chain);
    altering->bytes.count = 0;
    for (uint32_t i = 0; i < chain_count(chain); i++)
        if (!rewrite_record(altering, body_from_chain(&reader, scratch), failure)) return false;
    return may_go_on(&altering->handle->onlooker, 0, 1, failure);
}

static bool try_every_value(struct altering *altering, struct failure *failure) {
    struct snapshot snapshot;
    struct held_chunk chunk = {.key = UINT64_MAX};
    pthread_mutex_lock(&altering->handle->store->lock);
    bool fits = snapshot_take_all(&snapshot, altering->handle, failure);
    pthread_mutex_unlock(&altering->handle->store->lock);
    altering->before = snapshot.header;
    while (fits && chunk.key != 0) {
        fits = snapshot_next(&snapshot, &chunk, failure) && try_chunk(altering, chunk.chain, failure);
        chain_release(chunk.chain);
        chunk.chain = NULL;
    }
    snapshot_release(&snapshot);
    array_free(&altering->bytes);
    return fits;
}

bool alter_check(const struct store_handle *handle, const struct store_alter *request,
                 struct failure *failure) {
    struct schema altered;
    struct altering altering = {.handle = handle, .request = request};
    pthread_mutex_lock(&handle->store->lock);
    const bool is_valid =
        schema_alter(&handle->store->header.schema, request, &altered, &altering.index, failure) &&
        store_check_writable(handle->store, failure);
    pthread_mutex_unlock(&handle->store->lock);
    return is_valid && (request->alteration != ALTER_RESIZE || try_every_value(&altering, failure));
}

bool alter_component(const struct store_handle *handle, const struct store_alter *request,
                     uint64_t *changed_count, struct failure *failure) {
    struct altering altering = {.handle = handle, .request = request};
    const struct direct_commit commit = {plan_commit, write_commit, publish_commit, &altering};
    const bool is_committed = saver_commit(handle->store, &commit, failure);
    array_free(&altering.bytes);
    *changed_count = altering.changed_count;
    return is_committed;
}
