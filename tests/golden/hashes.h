/* Written by `make golden-hashes`. A change that moves one must raise SIMULATION_VERSION. */
#pragma once
#include <stdint.h>

enum { GOLDEN_VERSION = 5 };

/* PBD and AVBD. */
static const uint64_t golden_hashes[][2] = {
    {0x151ccfa72a4c521c, 0x7be1febe1aaac130}, /* scenes */
    {0x1e0b8f9f2b689382, 0x750229c412a72900}, /* medleys */
    {0x3a11dbe6074f78af, 0xe370cb79bd7ba454}, /* yards */
    {0xc9556f95658079c6, 0x109a900c021a836a}, /* siege */
    {0x53057f4a289886a9, 0x13eacff5bd12bef4}, /* horde */
};
