#include "daemon/store/control.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/store/packed.h"
#include "daemon/store/paths.h"

/* Writes go to two slots in turn, each in a disk block of its own. */
enum { SLOT_COUNT = 2, SLOT_BYTES = 4096, FILE_BYTES = SLOT_COUNT * SLOT_BYTES };

/* On disk as it is in memory, which is little-endian. */
struct slot {
    struct control control;
    uint64_t checksum;
};
_Static_assert(sizeof(struct slot) == 56 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the format moved");

static uint64_t checksum_of(const struct control *control) {
    return packed_checksum(1, (const unsigned char *)control, sizeof *control);
}

bool control_read(const char *path, struct control *control, struct failure *failure) {
    const struct path control_path = path_with(path, CONTROL_SUFFIX);
    unsigned char bytes[FILE_BYTES] = {0};
    *control = (struct control){.state = CONTROL_ABSENT, .restored_stamp = NO_STAMP};
    const int fd = open(control_path.text, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return errno == ENOENT || failed_for_path(failure, "read", control_path.text);
    const bool is_read =
        pread(fd, bytes, sizeof bytes, 0) >= 0 || failed_for_path(failure, "read", control_path.text);
    close(fd);
    control->state = CONTROL_DAMAGED;
    for (size_t i = 0; is_read && i < SLOT_COUNT; i++) {
        struct slot slot;
        memcpy(&slot, bytes + i * SLOT_BYTES, sizeof slot);
        if (slot.checksum == checksum_of(&slot.control) && slot.control.sequence > control->sequence)
            *control = slot.control;
    }
    return is_read;
}

static bool write_at(int fd, const void *bytes, size_t size_bytes, size_t offset) {
    errno = ENOSPC; /* which is what a short write means */
    return pwrite(fd, bytes, size_bytes, (off_t)offset) == (ssize_t)size_bytes;
}

static bool write_and_sync(const char *path, int flags, const void *bytes, size_t size_bytes, size_t offset,
                           struct failure *failure) {
    const int fd = open(path, O_WRONLY | O_CLOEXEC | flags, S_IRUSR | S_IWUSR);
    if (fd < 0) return failed_for_path(failure, "write", path);
    const bool is_written = (write_at(fd, bytes, size_bytes, offset) && fdatasync(fd) == 0) ||
                            failed_for_path(failure, "write", path);
    close(fd);
    return is_written;
}

/* The file appears whole, so that one without a valid slot is known to be damaged. Both slots get their
 * blocks at once, so that a full disk cannot stop a later write. */
static bool create(const char *path, const struct slot *slot, size_t offset, struct failure *failure) {
    const struct path draft = path_of_draft(path), control_path = path_with(path, CONTROL_SUFFIX);
    unsigned char bytes[FILE_BYTES] = {0};
    memcpy(bytes + offset, slot, sizeof *slot);
    const bool is_created =
        write_and_sync(draft.text, O_CREAT | O_EXCL, bytes, sizeof bytes, 0, failure) &&
        (rename(draft.text, control_path.text) == 0 || failed_for_path(failure, "write", control_path.text));
    if (!is_created) (void)unlink(draft.text);
    return is_created && path_sync_folder(path, failure);
}

bool control_write(const char *path, struct control *control, struct failure *failure) {
    const struct path control_path = path_with(path, CONTROL_SUFFIX);
    struct slot slot = {.control = *control};
    slot.control.sequence++;
    slot.checksum = checksum_of(&slot.control);
    const size_t offset = slot.control.sequence % SLOT_COUNT * SLOT_BYTES;
    const bool is_written = control->sequence == 0 || !path_exists(control_path.text)
                                ? create(path, &slot, offset, failure)
                                : write_and_sync(control_path.text, 0, &slot, sizeof slot, offset, failure);
    if (is_written) control->sequence++;
    return is_written;
}
