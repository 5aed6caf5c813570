/* The test's side of the simulated disk: sets the fault plan, and works out what survives a power cut. */
#include "tests/system/store/disk/control.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/random.h"
#include "tests/system/store/store_helpers.h"

enum { SECTOR_BYTES = 512, MAX_FILES = 64, PATH_BYTES = 400 };

static struct disk_plan *plan;

void start_faulty_daemon(struct test_daemon *daemon) {
    if (plan) munmap(plan, sizeof *plan);
    const int fd = open(folder_file(daemon, PLAN_FILE), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    assert_int_equal(ftruncate(fd, sizeof *plan), 0);
    plan = mmap(NULL, sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    assert_ptr_not_equal(plan, MAP_FAILED);
    close(fd);
    disk_heal();
    (void)mkdir(folder_file(daemon, SYNCED_FOLDER), 0700);
    test_daemon_start(daemon, &(struct test_daemon_options){.program = "tests/system/store/disk/jostled",
                                                            .yaml = "event_loop: epoll"});
}

void disk_fail(enum disk_fault fault, uint32_t operations, uint32_t n, const char *suffix) {
    plan->fault = FAULT_NONE;
    (void)snprintf(plan->suffix, sizeof plan->suffix, "%s", suffix);
    plan->operations = operations;
    plan->countdown = n;
    plan->fault = fault;
}

bool disk_has_failed(void) { return plan->countdown == 0; }

void disk_heal(void) { plan->fault = FAULT_NONE; }

void disk_kill_daemon(struct test_daemon *daemon) {
    test_daemon_kill(daemon);
    start_faulty_daemon(daemon);
}

/* ---- A power cut */

static glob_t find_files(const struct test_daemon *daemon, const char *pattern) {
    glob_t found = {0};
    const int result = glob(folder_file(daemon, pattern), 0, NULL, &found);
    assert_true(result == 0 || result == GLOB_NOMATCH);
    return found;
}

static void delete_files(const struct test_daemon *daemon, const char *pattern) {
    glob_t found = find_files(daemon, pattern);
    for (size_t i = 0; i < found.gl_pathc; i++) assert_int_equal(unlink(found.gl_pathv[i]), 0);
    globfree(&found);
}

void disk_erase(const struct test_daemon *daemon) {
    delete_files(daemon, STATE_FOLDER "/*.store*");
    delete_files(daemon, SYNCED_FOLDER "/*");
}

static bool reaches_disk(uint64_t *seed) { return *seed != 0 && random_below(seed, 2); }

static struct bytes synced_content(const struct test_daemon *daemon, const char *path) {
    struct stat file;
    char name[64];
    assert_int_equal(stat(path, &file), 0);
    (void)snprintf(name, sizeof name, SYNCED_FOLDER "/" CONTENT_PREFIX "%ju", (uintmax_t)file.st_ino);
    return access(folder_file(daemon, name), F_OK) == 0 ? read_file(folder_file(daemon, name))
                                                        : (struct bytes){0};
}

/* A file may also end up with its new size but without the sectors that fill it. */
static struct bytes surviving_content(const struct test_daemon *daemon, const char *path, uint64_t *seed) {
    const struct bytes versions[] = {synced_content(daemon, path), read_file(path)};
    const size_t size_bytes = versions[reaches_disk(seed)].count;
    const struct bytes left = {calloc(size_bytes + 1, 1), size_bytes};
    const bool is_torn = reaches_disk(seed);
    for (size_t at = 0; at < size_bytes; at += SECTOR_BYTES) {
        /* A sector beyond a truncation keeps its old contents. Few sectors are lost unless the file is torn.
         */
        const bool is_new =
            at < versions[1].count && (is_torn ? reaches_disk(seed) : *seed && random_below(seed, 64));
        const struct bytes *version = &versions[is_new];
        const size_t end = version->count < size_bytes ? version->count : size_bytes;
        if (at < end)
            memcpy(left.items + at, version->items + at, end - at < SECTOR_BYTES ? end - at : SECTOR_BYTES);
    }
    free(versions[0].items);
    free(versions[1].items);
    return left;
}

struct survivors {
    uint32_t count;
    struct {
        char name[NAME_MAX + 1];
        struct bytes content;
    } items[MAX_FILES];
};

/* After the cut, a name refers either to the file that it had at the directory's last sync, or to the file
 * that it has now. Either may be none. */
static void decide_survival(const struct test_daemon *daemon, const char *name, struct survivors *survivors,
                            uint64_t *seed) {
    char path[PATH_BYTES];
    (void)snprintf(path, sizeof path, "%s/%s%s", daemon->folder,
                   reaches_disk(seed) ? STATE_FOLDER "/" : SYNCED_FOLDER "/" NAME_PREFIX, name);
    if (access(path, F_OK) != 0) return;
    assert_in_range(survivors->count, 0, MAX_FILES - 1);
    (void)snprintf(survivors->items[survivors->count].name, NAME_MAX + 1, "%s", name);
    survivors->items[survivors->count++].content = surviving_content(daemon, path, seed);
}

static void find_survivors(const struct test_daemon *daemon, struct survivors *survivors, uint64_t *seed) {
    glob_t present = find_files(daemon, STATE_FOLDER "/*.store*"),
           synced = find_files(daemon, SYNCED_FOLDER "/" NAME_PREFIX "*.store*");
    for (size_t i = 0; i < present.gl_pathc; i++)
        decide_survival(daemon, basename(present.gl_pathv[i]), survivors, seed);
    for (size_t i = 0; i < synced.gl_pathc; i++) {
        const char *name = basename(synced.gl_pathv[i]) + strlen(NAME_PREFIX);
        if (access(state_file(daemon, name), F_OK) != 0) decide_survival(daemon, name, survivors, seed);
    }
    globfree(&present);
    globfree(&synced);
}

/* Once the power is back, whatever has survived counts as synced. */
static void put_on_disk(const struct test_daemon *daemon, const char *name, struct bytes content) {
    char record[PATH_BYTES];
    struct stat file;
    write_file(state_file(daemon, name), content);
    assert_int_equal(stat(state_file(daemon, name), &file), 0);
    (void)snprintf(record, sizeof record, SYNCED_FOLDER "/" CONTENT_PREFIX "%ju", (uintmax_t)file.st_ino);
    write_file(folder_file(daemon, record), content);
    (void)snprintf(record, sizeof record, SYNCED_FOLDER "/" INODE_PREFIX "%ju", (uintmax_t)file.st_ino);
    assert_int_equal(link(state_file(daemon, name), folder_file(daemon, record)), 0);
    (void)snprintf(record, sizeof record, SYNCED_FOLDER "/" NAME_PREFIX "%s", name);
    assert_int_equal(link(state_file(daemon, name), folder_file(daemon, record)), 0);
}

void disk_cut_power(struct test_daemon *daemon, uint64_t seed) {
    static struct survivors survivors;
    test_daemon_kill(daemon);
    survivors.count = 0;
    if (access(folder_file(daemon, SYNCED_FOLDER "/" FOLDER_MARK), F_OK) == 0 || reaches_disk(&seed))
        find_survivors(daemon, &survivors, &seed);
    disk_erase(daemon);
    for (uint32_t i = 0; i < survivors.count; i++) {
        put_on_disk(daemon, survivors.items[i].name, survivors.items[i].content);
        free(survivors.items[i].content.items);
    }
    if (survivors.count > 0)
        write_file(folder_file(daemon, SYNCED_FOLDER "/" FOLDER_MARK), (struct bytes){0});
    start_faulty_daemon(daemon);
}
