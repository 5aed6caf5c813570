/* What a test shares with a daemon on the simulated disk: the plan, which says what operation will fail, and
 * a record of what has been synced.
 *
 * The record is a folder beside the state directory. For each file that has been synced it holds a copy, and
 * a hard link that keeps the inode number from being reused. It also holds a hard link for each name that was
 * in the state directory when that was last synced. */
#pragma once
#include <stdatomic.h>
#include <stdint.h>

/* These are in the test daemon's folder. */
#define PLAN_FILE "disk-plan"
#define STATE_FOLDER "jostle"
#define SYNCED_FOLDER "synced"

/* These are in the record. The first two are followed by an inode's number, and the third by a name. */
#define CONTENT_PREFIX "content-"
#define INODE_PREFIX "inode-"
#define NAME_PREFIX "name-"
#define FOLDER_MARK "folder" /* the state directory's own name has been synced */

enum disk_operation {
    DISK_READ = 1 << 0,
    DISK_WRITE = 1 << 1,
    DISK_SYNC = 1 << 2,
    DISK_TRUNCATE = 1 << 3,
    DISK_RENAME = 1 << 4, /* or delete */
    DISK_CHANGES = DISK_WRITE | DISK_SYNC | DISK_TRUNCATE | DISK_RENAME,
};

enum disk_fault {
    FAULT_NONE,
    FAULT_ONCE,
    FAULT_FROM_THEN_ON,
    FAULT_STALL, /* the operation blocks until the fault is cleared */
};

struct disk_plan {
    _Atomic uint32_t fault;
    _Atomic uint32_t operations; /* a mask of the operations that are counted, and that fail */
    _Atomic uint32_t countdown;  /* the fault begins at the operation that takes this from 1 to 0 */
    char suffix[16];             /* only files whose names end with this are affected */
};
