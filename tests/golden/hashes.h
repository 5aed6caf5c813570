/* Written by `make golden-hashes`. A change that moves one must raise SIMULATION_VERSION. */
#pragma once
#include <stdint.h>

enum { GOLDEN_VERSION = 2 };

/* PBD and AVBD. */
static const uint64_t golden_hashes[][2] = {
    {0xe61721980972c109, 0x06e8a2b021858b82}, /* scenes */
    {0xb02afd542ffbae40, 0xf95b43f759a6c870}, /* medleys */
    {0x70f8ec2351388e8b, 0xcb721dcc685faa65}, /* yards */
    {0xc9e930b33511bbc9, 0xd19c50679f5cd395}, /* siege */
    {0xb71e7396d43c8851, 0x9bace8c8ae9a2c2d}, /* horde */
};
