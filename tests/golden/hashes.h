/* Written by `make golden-hashes`. A change that moves one must raise SIMULATION_VERSION. */
#pragma once
#include <stdint.h>

enum { GOLDEN_VERSION = 3 };

/* PBD and AVBD. */
static const uint64_t golden_hashes[][2] = {
    {0x151ccfa72a4c521c, 0x81abd60acfe040f8}, /* scenes */
    {0x522e9615f95d11de, 0xc849e2e4c5c55926}, /* medleys */
    {0xa3ad80e4a324799a, 0x4dc69bec12dbca9a}, /* yards */
    {0x94628a9ddee09af9, 0x1ef21a27042891a5}, /* siege */
    {0x53057f4a289886a9, 0x29206dd6fed6f056}, /* horde */
};
