/* Written by `make golden-hashes`. Any change to a hash must raise SIMULATION_VERSION. */
#pragma once
#include <stdint.h>

enum { GOLDEN_VERSION = 9 };

/* One row for each workload: the hash under PBD, then under AVBD. */
static const uint64_t golden_hashes[][2] = {
    {0xc1934bb2958d0e0d, 0xe3fe97428a2d28e2}, /* scenes */
    {0x0c1db505ead051e9, 0x64f58e400d1f7b2f}, /* mixed agents */
    {0xda401681ccfbd682, 0xa07b29848844187d}, /* mixed scenes */
    {0xe18b66beef7e8450, 0xc0848bd5fce28007}, /* siege */
    {0x7bdefbef67163f80, 0xe3377a530ac1680b}, /* large crowd */
    {0xf25a849351736df3, 0x5b0196bd69ce2f57}, /* orders */
};
