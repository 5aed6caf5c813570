#include "client/lib/level_pack.h"

#include <errno.h>
#include <unistd.h>

#include "client/lib/error.h"
#include "client/lib/level_copy.h"
#include "shm/ring/segment.h"

static bool write_fully(void *context, const void *items, uint64_t size_bytes, uint64_t offset) {
    const int *fd = context;
    const unsigned char *bytes = items;
    for (uint64_t done = 0; done < size_bytes;) {
        const ssize_t step = pwrite(*fd, bytes + done, (size_t)(size_bytes - done), (off_t)(offset + done));
        if (step < 0 && errno != EINTR) return false;
        if (step > 0) done += (uint64_t)step;
    }
    return true;
}

jostle_status level_pack(const jostle_geometry *geometry, int *fd, uint64_t *size_bytes) {
    uint64_t blob_bytes = 0;
    jostle_status status = level_measure(geometry, &blob_bytes);
    if (status != JOSTLE_OK) return status;

    int opened = segment_open_level(blob_bytes);
    if (opened < 0) return client_fail_errno("make shared memory for the level");
    status = level_copy(geometry, write_fully, &opened);
    if (status == JOSTLE_OK && !segment_seal_level(opened)) status = client_fail_errno("seal the level");
    if (status != JOSTLE_OK) {
        close(opened);
        return status;
    }
    *fd = opened;
    *size_bytes = blob_bytes;
    return JOSTLE_OK;
}
