/* Tests the digest that identifies levels in the cache. */
#include "daemon/engine/blake2b.h"
#include "tests/support/test.h"

/* From Python's hashlib.blake2b(digest_size=32, salt=...), as little-endian words. */
static void the_digest_matches_blake2b(void **state) {
    (void)state;
    static const struct {
        size_t size_bytes;
        uint64_t salt;
        struct digest digest;
    } cases[] = {
        {0, 0, {{0xb243e526c051570e, 0xa1da9960b02eabe8, 0x87778f7747dfe5d1, 0xa8e32ff1cd45abfa}}},
        {3, 0, {{0x1f272849593d8c3d, 0x5471174ba0d7aa44, 0x54e118f9bc676880, 0x9bb0a29d6fc10b9c}}},
        {128, 0, {{0x66beb2eb712f58c3, 0xe9aa0bf850d75dfa, 0x8b3c6615b0f35475, 0xd1c18824cbcf77e3}}},
        {129, 0, {{0xf44f56a26bc4f3f7, 0x5f605b1fda62c1c4, 0xa95206a2a64a1c9f, 0xc9b9f5a2c137a3f9}}},
        {1000,
         0x13f800000,
         {{0x56b61536ed4c514c, 0xb7378fe6be5de778, 0xd1518dc9afdb869e, 0xd88036e485181ad2}}},
    };
    unsigned char bytes[1000];
    for (size_t i = 0; i < sizeof bytes; i++) bytes[i] = (unsigned char)(i % 251);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct digest digest = digest_of(bytes, cases[i].size_bytes, cases[i].salt);
        assert_memory_equal(&digest, &cases[i].digest, sizeof digest);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_digest_matches_blake2b),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
