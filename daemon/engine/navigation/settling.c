/* Implements the rules of settling.h. */
#include "daemon/engine/navigation/settling.h"

/* Frames are grouped in a power of two that lasts about STALL_UNIT_S, unless one alone is longer. */
struct stall_clock stall_clock_for(float dt) {
    uint32_t frames = 1;
    while (frames <= MAX_TIMER / 4 && (float)frames * dt < 0.7f * STALL_UNIT_S) frames *= 2;
    return (struct stall_clock){frames - 1, max_u32((uint32_t)(dt / STALL_UNIT_S + 0.5f), 1)};
}

union order_memory react_to_blockage(union order_memory memory, enum blockage blockage) {
    if ((blockage == BLOCKAGE_NEAR_END || blockage == BLOCKAGE_SETTLED) &&
        memory.setbacks < GIVE_UP_SETBACKS && !memory.is_settled) {
        memory.setbacks++;
        memory.stall = 0;
    }
    settle(&memory, blockage == BLOCKAGE_AT_GOAL ||
                        (blockage == BLOCKAGE_SETTLED && memory.setbacks >= GIVE_UP_SETBACKS));
    /* A tight crowd cannot give way, and one agent is too weak to move it. */
    memory.shoulders = memory.shoulders ? blockage == BLOCKAGE_PACKED || blockage == BLOCKAGE_IN_FRONT
                                        : blockage == BLOCKAGE_PACKED && is_stuck(memory);
    /* An agent that is only waiting in a crowd never counts as stuck. */
    const bool is_waiting =
        blockage >= BLOCKAGE_IN_FRONT && (blockage != BLOCKAGE_PACKED || memory.shoulders);
    if (is_waiting && !memory.is_settled && memory.stall >= SETTLE_UNITS) memory.stall = SETTLE_UNITS - 1;
    memory.may_drop = blockage == BLOCKAGE_NONE && (memory.may_drop || is_stuck(memory));
    return memory;
}
