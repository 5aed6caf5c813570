/* A file that gets its name only when it is whole and on disk. Until then it is written beside its place,
 * and is removed on failure or on a signal that ends the process.
 *
 * Ownership: one at a time. Borrows the path. */
#pragma once
#include "shm/base/error.h"

struct draft {
    int fd;
    const char *draft_path; /* where it is until it is published */
    const char *path;
    bool replaces;
};

/* Only the user may read the file. Whatever is at the path is refused, but for a plain file if `replaces`. */
bool draft_begin(struct draft *draft, const char *path, bool replaces, struct error *error);

/* Each of these ends the draft. */
bool draft_publish(const struct draft *draft, struct error *error);
void draft_discard(const struct draft *draft);

/* One in $TMPDIR, which can only be discarded. */
bool draft_begin_temporary(struct draft *draft, struct error *error);

/* Copies from one descriptor to the other, each from where it stands. False with errno. */
bool copy_stream(int from, int to);
