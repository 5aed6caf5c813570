#include "daemon/engine/record/reserve.h"

#include <errno.h>

enum { RESERVE_DIVISOR = 20, MAX_RESERVE_BYTES = 1 << 30 };

/* Other writers take space between two measurements, so each one grants only a small part of what is left. */
enum { CREDIT_DIVISOR = 64, MAX_CREDIT_BYTES = 1 << 20 };

static uint64_t least(uint64_t a, uint64_t b) { return a < b ? a : b; }

static uint64_t room_on_disk(const struct outlet_space *space) {
    if (space->total_bytes == 0) return UINT64_MAX;
    const uint64_t reserve_bytes = least(space->total_bytes / RESERVE_DIVISOR, MAX_RESERVE_BYTES);
    return space->free_bytes > reserve_bytes ? space->free_bytes - reserve_bytes : 0;
}

static bool refuse_block(struct reserve *reserve, const char *shortage) {
    reserve->shortage = shortage;
    errno = ENOSPC;
    return false;
}

bool reserve_allows(struct reserve *reserve, const struct outlet *outlet, size_t size_bytes) {
    if (!outlet->is_file || reserve->shortage) return true;
    if (size_bytes <= reserve->credit_bytes) {
        reserve->credit_bytes -= size_bytes;
        return true;
    }
    const struct outlet_space space = outlet_measure(outlet);
    const uint64_t disk_bytes = room_on_disk(&space);
    if (size_bytes > disk_bytes)
        return refuse_block(
            reserve, "its file system is nearly full, and recordings leave 5% of it free, up to 1 GiB");
    if (size_bytes > space.memory_bytes)
        return refuse_block(
            reserve, "a file on tmpfs takes memory, and the cgroup is near its limit; record to a disk");
    reserve->credit_bytes =
        least((least(disk_bytes, space.memory_bytes) - size_bytes) / CREDIT_DIVISOR, MAX_CREDIT_BYTES);
    return true;
}
