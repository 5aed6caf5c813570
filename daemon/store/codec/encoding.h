/* A store's data format, which docs/internals/store-format.md defines: its schema, which is the list of its
 * components; its header, which is everything else that describes it; and the byte encodings of the header
 * and of entities. An entity has the same encoding in memory and on disk, so saving a chunk is a plain copy.
 *
 * The functions that touch single records are inline, because they are most of the cost of a region. */
#pragma once
#include <endian.h>
#include <stdint.h>
#include <string.h>

#include "daemon/store/chunk_memory.h"
#include "daemon/store/codec/chunk_grid.h"
#include "shm/base/error.h"
#include "shm/base/integer_hash.h"
#include "shm/protocol/store_protocol.h"

/* ---- The schema. Component names that are passed in may come from a client, and need not be terminated. */

struct schema {
    uint32_t count;
    jostle_component components[JOSTLE_MAX_COMPONENTS];
};

/* Validates a component and appends it. Unlike schema_define, this accepts a name that differs from another
 * only in case, because files of format 1 may contain such names. */
bool schema_append(struct schema *schema, const jostle_component *component, struct error *error);

/* Finds the component, or validates and appends it if it is new. An existing component that has no type
 * adopts the given type. */
bool schema_define(struct schema *schema, const jostle_component *component, uint32_t *index,
                   struct error *error);

/* Computes the schema that results from dropping, renaming or resizing a component. `index` receives the
 * component's index in the old schema. */
bool schema_alter(const struct schema *schema, const struct store_alter *request, struct schema *altered,
                  uint32_t *index, struct error *error);

bool schema_equals(const struct schema *a, const struct schema *b);

/* ---- The header */

/* The store assigns ids from this range. If a game supplies an id in the range, next_id moves past it. */
#define FIRST_AUTO_ID (UINT64_C(1) << 32)
#define AUTO_IDS_END (UINT64_C(1) << 48)

enum {
    /* An import has committed, and the rows of the staging tables override those of the main tables. */
    HEADER_HAS_COMMITTED_IMPORT = 1 << 0,
    /* The store was created for an import that has not committed, and is deleted if that import fails. */
    HEADER_IS_TENTATIVE = 1 << 1,
    HEADER_FLAGS = HEADER_HAS_COMMITTED_IMPORT | HEADER_IS_TENTATIVE
};

struct store_header {
    uint32_t owner, up_axis, flags;
    float chunk_size, units_per_metre;
    uint64_t commit, entity_count, chunk_count;
    uint64_t next_id;
    uint64_t highest_id; /* ever stored; a higher id is known to be new without a look-up */
    struct schema schema;
};

/* Skips the unused component slots, which make up most of the struct. */
static inline void header_copy(struct store_header *to, const struct store_header *from) {
    memcpy(to, from,
           offsetof(struct store_header, schema.components) + from->schema.count * sizeof(jostle_component));
}

static inline struct chunk_grid header_grid(const struct store_header *header) {
    return grid_make(header->chunk_size, header->units_per_metre, header->up_axis);
}

/* Validates the chunk size, the units and the up axis. */
bool header_check_grid(const struct store_header *header, struct error *error);

/* Updates highest_id and next_id for an id that is being stored. */
void header_track_id(struct store_header *header, uint64_t id);

/* Fails if `more` further entities would exceed the limit. */
bool header_check_capacity(const struct store_header *header, uint64_t more, uint64_t limit,
                           struct error *error);

/* ---- Little-endian numbers at unaligned addresses: get_u16, put_u16, get_u32 and so on */

#define DEFINE_ACCESSORS(bits)                                                \
    static inline uint##bits##_t get_u##bits(const unsigned char *at) {       \
        uint##bits##_t value;                                                 \
        memcpy(&value, at, sizeof value);                                     \
        return le##bits##toh(value);                                          \
    }                                                                         \
    static inline void put_u##bits(unsigned char *at, uint##bits##_t value) { \
        value = htole##bits(value);                                           \
        memcpy(at, &value, sizeof value);                                     \
    }
DEFINE_ACCESSORS(16)
DEFINE_ACCESSORS(32)
DEFINE_ACCESSORS(64)
#undef DEFINE_ACCESSORS

static inline float get_f32(const unsigned char *at) {
    const uint32_t bits = get_u32(at);
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline double get_f64(const unsigned char *at) {
    const uint64_t bits = get_u64(at);
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline void put_f32(unsigned char *at, float value) { put_u32(at, float_bits(value)); }

static inline void put_f64(unsigned char *at, double value) { put_u64(at, double_bits(value)); }

/* ---- Checksums */

uint64_t store_checksum(uint64_t seed, const unsigned char *bytes, size_t size_bytes);
uint64_t chunk_checksum(uint64_t key, uint64_t version, const unsigned char *bytes, size_t size_bytes);

/* ---- Encoding the header */

enum {
    HEADER_FIXED_BYTES = 60,
    HEADER_COMPONENT_BYTES = JOSTLE_STORE_NAME_BYTES + 4,
    HEADER_FLAGS_BYTES = 4, /* these come last, and format 1 lacks them */
    MAX_HEADER_BYTES =
        HEADER_FIXED_BYTES + JOSTLE_MAX_COMPONENTS * HEADER_COMPONENT_BYTES + HEADER_FLAGS_BYTES,
};

/* Returns the encoded size. */
size_t header_encode(const struct store_header *header, unsigned char bytes[MAX_HEADER_BYTES]);

/* Both accept untrusted bytes. The first skips the schema, and validates only the size. */
bool header_decode_without_schema(const unsigned char *bytes, size_t size_bytes, struct store_header *header);
bool header_decode(const unsigned char *bytes, size_t size_bytes, struct store_header *header);

/* ---- Entity records
 *
 * A record is a 16-bit length followed by a body. The body holds the id, the position, and then optional
 * parts in ascending order of their one-byte tags: the capsule, and one part for each component. */

enum {
    LENGTH_BYTES = 2,
    ID_AND_POSITION_BYTES = 32,
    CAPSULE_TAG = 0, /* the component with index n has the tag n + 1 */
    CAPSULE_BYTES = 32,
    BARE_RECORD_BYTES = LENGTH_BYTES + ID_AND_POSITION_BYTES + 1 + CAPSULE_BYTES, /* without components */
    MAX_RECORD_BYTES = BARE_RECORD_BYTES + JOSTLE_MAX_COMPONENTS + JOSTLE_MAX_ENTITY_BYTES,
    MAX_CHUNK_BYTES = 256 << 20,
};
_Static_assert(MAX_RECORD_BYTES <= UINT16_MAX, "a record's length has 16 bits");

/* Offsets within the capsule part. */
enum {
    VELOCITY_AT = 0,
    RADIUS_AT = 12,
    HEIGHT_AT = 16,
    MASS_AT = 20,
    PROFILE_AT = 24,
    TEAM_AT = 26,
    FLAGS_AT = 28,
    CARRY_AT = 30,
};

struct record_body {
    const unsigned char *bytes;
    size_t size_bytes;
};

/* Reads the next record of a chain. The result may point into `scratch`, which has MAX_RECORD_BYTES. */
static inline struct record_body record_from_chain(struct chain_reader *reader, unsigned char *scratch) {
    const size_t size_bytes = get_u16(chain_read_bytes(reader, LENGTH_BYTES, scratch));
    return (struct record_body){chain_read_bytes(reader, size_bytes, scratch), size_bytes};
}

/* Reads the record at the cursor, and advances the cursor. */
static inline struct record_body record_from_bytes(const unsigned char **cursor) {
    const struct record_body body = {*cursor + LENGTH_BYTES, get_u16(*cursor)};
    *cursor = body.bytes + body.size_bytes;
    return body;
}

static inline uint64_t record_id(struct record_body body) { return get_u64(body.bytes); }

static inline double record_coordinate(struct record_body body, int axis) {
    return get_f64(body.bytes + sizeof(uint64_t) + (size_t)axis * sizeof(double));
}

/* The offset of the first component within the body. */
static inline size_t record_components_offset(struct record_body body) {
    const bool has_capsule =
        body.size_bytes > ID_AND_POSITION_BYTES && body.bytes[ID_AND_POSITION_BYTES] == CAPSULE_TAG;
    return ID_AND_POSITION_BYTES + (has_capsule ? 1 + CAPSULE_BYTES : 0);
}

/* Decodes the id, position and capsule. Returns the offset of the first component within the body. */
static inline size_t record_read_agent(struct record_body body, uint16_t added_flags, jostle_agent *agent) {
    *agent = (jostle_agent){
        .id = record_id(body),
        .position = {record_coordinate(body, 0), record_coordinate(body, 1), record_coordinate(body, 2)},
        .flags = JOSTLE_AGENT_DISABLED | added_flags};
    if (body.size_bytes == ID_AND_POSITION_BYTES || body.bytes[ID_AND_POSITION_BYTES] != CAPSULE_TAG)
        return ID_AND_POSITION_BYTES;
    const unsigned char *capsule = body.bytes + ID_AND_POSITION_BYTES + 1;
    for (size_t axis = 0; axis < 3; axis++)
        agent->velocity[axis] = get_f32(capsule + VELOCITY_AT + axis * sizeof(float));
    agent->radius = get_f32(capsule + RADIUS_AT);
    agent->height = get_f32(capsule + HEIGHT_AT);
    agent->mass = get_f32(capsule + MASS_AT);
    agent->profile = get_u16(capsule + PROFILE_AT);
    agent->team = get_u16(capsule + TEAM_AT);
    agent->flags = get_u16(capsule + FLAGS_AT) | added_flags;
    agent->carry = get_u16(capsule + CARRY_AT);
    return ID_AND_POSITION_BYTES + 1 + CAPSULE_BYTES;
}

/* The capsule part is omitted only if all of its fields are zero. An entity without a radius may still have
 * a team, for example, which must be kept. */
static inline bool has_no_capsule_fields(const jostle_agent *agent) {
    return !(float_bits(agent->radius) || float_bits(agent->height) || float_bits(agent->mass) ||
             float_bits(agent->velocity[0]) || float_bits(agent->velocity[1]) ||
             float_bits(agent->velocity[2]) || agent->profile || agent->team ||
             agent->flags & ~JOSTLE_AGENT_DISABLED || agent->carry);
}

/* Encodes the id, position and capsule at the start of a body. Returns their size. */
static inline size_t record_write_agent(unsigned char *bytes, const jostle_agent *agent) {
    put_u64(bytes, agent->id);
    for (size_t axis = 0; axis < 3; axis++)
        put_f64(bytes + sizeof(uint64_t) + axis * sizeof(double), agent->position[axis]);
    if (has_no_capsule_fields(agent)) return ID_AND_POSITION_BYTES;
    bytes[ID_AND_POSITION_BYTES] = CAPSULE_TAG;
    unsigned char *capsule = bytes + ID_AND_POSITION_BYTES + 1;
    for (size_t axis = 0; axis < 3; axis++)
        put_f32(capsule + VELOCITY_AT + axis * sizeof(float), agent->velocity[axis]);
    put_f32(capsule + RADIUS_AT, agent->radius);
    put_f32(capsule + HEIGHT_AT, agent->height);
    put_f32(capsule + MASS_AT, agent->mass);
    put_u16(capsule + PROFILE_AT, agent->profile);
    put_u16(capsule + TEAM_AT, agent->team);
    put_u16(capsule + FLAGS_AT, agent->radius == 0 ? agent->flags | JOSTLE_AGENT_DISABLED : agent->flags);
    put_u16(capsule + CARRY_AT, agent->carry);
    return ID_AND_POSITION_BYTES + 1 + CAPSULE_BYTES;
}

/* Appends one record, with its length, to a chain. Returns false if out of memory. */
bool record_append(struct chain *chain, struct record_body body);

/* ---- Chunks, which are records placed end to end */

/* Validates untrusted bytes as the chunk with that key, and counts the records. The record functions above
 * check nothing, and are safe only on bytes that have passed this. */
bool chunk_check_records(const struct store_header *header, uint64_t key, const unsigned char *bytes,
                         size_t size_bytes, uint32_t *entity_count, struct error *error);

/* A chunk as the file or a backup holds it. */
struct stored_chunk {
    uint64_t version; /* the commit that last changed it, or an earlier commit if an import did */
    uint32_t entity_count;
    const unsigned char *bytes; /* borrowed */
    size_t size_bytes;
};

/* Validates a chunk's checksum, version and records, and sets its entity_count. */
bool chunk_check(const struct store_header *header, uint64_t key, uint64_t checksum,
                 struct stored_chunk *chunk, struct error *error);

/* Fails if a chunk of that size would exceed MAX_CHUNK_BYTES. */
bool chunk_check_size(const struct chunk_grid *grid, uint64_t key, size_t size_bytes, struct error *error);
