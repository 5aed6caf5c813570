#include "daemon/store/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define SUFFIX ".store"
#define HOLDER_FILE "daemon.txt"
#define PLAIN_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."

static void make_folders(const char *folder) {
    char path[MAX_FOLDER_BYTES];
    (void)snprintf(path, sizeof path, "%s", folder);
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        (void)mkdir(path, S_IRWXU);
        *slash = '/';
    }
}

static void sign(int folder_fd, const char *socket) {
    const int fd =
        openat(folder_fd, HOLDER_FILE, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0) return;
    (void)dprintf(fd, "process %d, at %s\n", getpid(), socket);
    close(fd);
}

static void fail_for_holder(const char *folder, int folder_fd, struct failure *failure) {
    char holder[160] = "";
    const int fd = openat(folder_fd, HOLDER_FILE, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, holder, sizeof holder - 1) <= 0)
        (void)snprintf(holder, sizeof holder, "it has left no name");
    if (fd >= 0) close(fd);
    failed(failure, JOSTLE_E_STORAGE,
           "another daemon (%.*s) keeps its stores in %s; use that one, or give this one another --state-dir",
           (int)strcspn(holder, "\n"), holder, folder);
}

int folder_lock(const char *folder, const char *socket, struct failure *failure) {
    if (!folder[0]) {
        failed(failure, JOSTLE_E_STORAGE, "the daemon has nowhere to keep stores; start it with --state-dir");
        return -1;
    }
    make_folders(folder);
    const int fd = mkdir(folder, S_IRWXU) == 0 || errno == EEXIST
                       ? open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
                       : -1;
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0) {
        sign(fd, socket);
        return fd;
    }
    if (fd >= 0 && errno == EWOULDBLOCK)
        fail_for_holder(folder, fd, failure);
    else
        failed(failure, JOSTLE_E_STORAGE, "cannot keep stores in %s: %s; give the daemon another --state-dir",
               folder, strerror(errno));
    if (fd >= 0) close(fd);
    return -1;
}

bool folder_is_locked(const char *folder, int fd) {
    struct stat named, locked;
    return fd >= 0 && stat(folder, &named) == 0 && fstat(fd, &locked) == 0 && named.st_dev == locked.st_dev &&
           named.st_ino == locked.st_ino;
}

void folder_unlock(int fd) {
    if (fd < 0) return;
    (void)unlinkat(fd, HOLDER_FILE, 0);
    close(fd);
}

static void encode(const char *name, char file[NAME_MAX + 1]) {
    char *end = file;
    for (const char *at = name; *at; at++) {
        const bool is_plain = strchr(PLAIN_BYTES, *at) && !(at == name && (*at == '.' || *at == '-'));
        end += is_plain ? snprintf(end, 2, "%c", *at) : snprintf(end, 4, "%%%02X", (unsigned char)*at);
    }
    memcpy(end, SUFFIX, sizeof SUFFIX);
}

struct path folder_link_path(const char *folder, const char *name) {
    char file[NAME_MAX + 1];
    struct path path;
    encode(name, file);
    (void)snprintf(path.text, sizeof path.text, "%s/%s", folder, file);
    return path;
}

struct path folder_path(const char *folder, const char *name) {
    const struct path link = folder_link_path(folder, name);
    struct path target;
    return realpath(link.text, target.text) ? target : link;
}

/* Only a file that its name would be encoded as is a store's. */
static bool decode(const char *file, struct store_name *name) {
    const size_t length = strlen(file);
    *name = (struct store_name){{0}};
    for (size_t at = 0, count = 0; at + strlen(SUFFIX) < length && count + 1 < sizeof name->text; count++) {
        const char digits[] = {file[at + 1], file[at + 2], '\0'};
        name->text[count] = (char)(file[at] == '%' ? strtol(digits, NULL, 16) : file[at]);
        at += file[at] == '%' ? 3 : 1;
    }
    char again[NAME_MAX + 1];
    encode(name->text, again);
    return name->text[0] && strcmp(again, file) == 0;
}

static int compare_names(const void *left, const void *right) {
    return strcmp(((const struct store_name *)left)->text, ((const struct store_name *)right)->text);
}

bool folder_list(const char *folder, struct array *names, struct failure *failure) {
    DIR *listing = opendir(folder);
    if (!listing) return failed(failure, JOSTLE_E_STORAGE, "cannot list %s: %s", folder, strerror(errno));
    bool has_memory = true;
    struct store_name name;
    /* cppcheck-suppress readdirCalled ; the stream is private */
    for (const struct dirent *entry; has_memory && (entry = readdir(listing));) {
        if (!decode(entry->d_name, &name)) continue;
        struct store_name *added = array_add(names, sizeof *added);
        has_memory = added != NULL;
        if (added) *added = name;
    }
    closedir(listing);
    array_sort(names, sizeof name, compare_names);
    return has_memory || failed_for_memory(failure);
}

void folder_delete_drafts(int fd) {
    DIR *listing = fdopendir(openat(fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!listing) return;
    /* cppcheck-suppress readdirCalled ; the stream is private */
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (fnmatch("*" SUFFIX DRAFT_INFIX "*([0-9a-f])?(-wal|-shm|-journal)", entry->d_name, FNM_EXTMATCH) ==
            0)
            (void)unlinkat(fd, entry->d_name, 0);
    closedir(listing);
}
