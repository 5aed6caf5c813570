/* Written by `make golden-hashes`. Any change to a hash must raise SIMULATION_VERSION. */
#pragma once
#include <stdint.h>

enum { GOLDEN_VERSION = 10 };

/* One row for each workload: the hash under PBD, then under AVBD. */
static const uint64_t golden_hashes[][2] = {
    {0x50d0e308d0a35d73, 0x46663e3bbe53da33}, /* scenes */
    {0x176fe35aab15c457, 0x2a303147e166f634}, /* mixed agents */
    {0xbb619fbbf7036c7d, 0xc1461fbd160bee46}, /* mixed scenes */
    {0xe18b66beef7e8450, 0xc0848bd5fce28007}, /* siege */
    {0x7bdefbef67163f80, 0xe3377a530ac1680b}, /* large crowd */
    {0xe4025d5297037151, 0xd3ca51f41f5050f6}, /* orders */
};
