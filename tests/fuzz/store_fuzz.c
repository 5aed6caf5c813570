/* Fuzzes the decoding of a store's header and of one chunk. Whatever passes validation must be safe to read.
 */
#include "daemon/store/codec/rows.h"
#include "tests/fuzz/target.h"

/* Starts each input. The header's bytes follow, and then the chunk's. */
struct preface {
    uint64_t key, header_bytes;
};

static void read_records(const struct store_header *header, struct input chunk, uint32_t count) {
    static _Alignas(64) unsigned char memory[1 << 21];
    struct rows rows;
    struct error error;
    assert_true(rows_lay_out(
        &rows, &(struct row_memory){.base = memory, .size_bytes = sizeof memory, .max_entities = 1},
        header->schema.components, NULL, header->schema.count, &error));
    const unsigned char *cursor = chunk.bytes;
    for (uint32_t i = 0; i < count; i++) {
        rows_unpack(&rows, 0, record_from_bytes(&cursor), 0);
        assert_int_not_equal(rows.agents[0].id, 0);
    }
    assert_ptr_equal(cursor, chunk.bytes + chunk.size_bytes);
}

bool target_run(struct input input) {
    struct preface preface;
    struct store_header header, again;
    struct error error;
    unsigned char encoded[MAX_HEADER_BYTES];
    uint32_t count = 0;
    input_take(&input, &preface, sizeof preface);
    const struct input given = input_split(&input, preface.header_bytes);
    if (!header_decode(given.bytes, given.size_bytes, &header)) return false;
    assert_true(header_decode(encoded, header_encode(&header, encoded), &again));
    assert_memory_equal(&header.schema, &again.schema, sizeof header.schema);
    if (!chunk_check_records(&header, preface.key, input.bytes, input.size_bytes, &count, &error))
        return false;
    read_records(&header, input, count);
    return true;
}

void target_make_seeds(void) {
    const struct store_header header = {
        .chunk_size = 10,
        .units_per_metre = 1,
        .next_id = FIRST_AUTO_ID,
        .schema = {2, {{.name = "health", .size_bytes = 4}, {.name = "name", .size_bytes = 21}}}};
    unsigned char bytes[MAX_HEADER_BYTES];
    const struct preface preface = {key_of_cell(0, 0), header_encode(&header, bytes)};
    seed_add(&preface, sizeof preface);
    seed_add(bytes, preface.header_bytes);
    for (uint32_t i = 0; i < header.schema.count; i++) {
        unsigned char *body = bytes + LENGTH_BYTES;
        size_t size_bytes = record_write_agent(body, &(jostle_agent){.id = i + 1, .radius = (float)i});
        body[size_bytes] = (unsigned char)(i + 1);
        size_bytes += 1 + header.schema.components[i].size_bytes;
        put_u16(bytes, (uint16_t)size_bytes);
        seed_add(bytes, LENGTH_BYTES + size_bytes);
    }
    seed_save();
}
