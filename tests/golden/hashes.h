/* Written by `make golden-hashes`. Any change to a hash must raise SIMULATION_VERSION. */
#pragma once
#include <stdint.h>

enum { GOLDEN_VERSION = 8 };

/* One row for each workload: the hash under PBD, then under AVBD. */
static const uint64_t golden_hashes[][2] = {
    {0x77af9bfd60ea2eaa, 0xad220c6e2b4c5e7f}, /* scenes */
    {0x3b052c9c105fbcb5, 0xe7f2c8a0cb1c2fb8}, /* mixed agents */
    {0x7df8cd1c6ed6a7df, 0x51f85540da6fd265}, /* mixed scenes */
    {0xe18b66beef7e8450, 0xc0848bd5fce28007}, /* siege */
    {0x7bdefbef67163f80, 0xe3377a530ac1680b}, /* large crowd */
    {0x8064ce74f4a4e220, 0xe128235264dd6fc0}, /* orders */
};
