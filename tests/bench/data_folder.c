/* Finds a folder of data, and lists its files. */
#include "tests/bench/data_folder.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

bool data_folder_find(const char *variable, struct data_folder *folder, struct error *error) {
    const char *path = getenv(variable);
    if (path && !*path) path = NULL;
    DIR *stream = path ? opendir(path) : NULL;
    if (path && !stream) return error_set(error, "%s: cannot read %s: %s", variable, path, strerror(errno));
    if (stream) closedir(stream);
    *folder = (struct data_folder){variable, path};
    return true;
}

static bool is_wanted(const char *name, const char *suffix) {
    const size_t length = strlen(name), suffix_length = strlen(suffix);
    return name[0] != '.' && length > suffix_length && strcasecmp(name + length - suffix_length, suffix) == 0;
}

bool data_folder_visit(const struct data_folder *folder, const char *suffix, file_visitor *visit,
                       void *context, struct error *error) {
    struct dirent **entries;
    const int count = scandir(folder->path, &entries, NULL, alphasort);
    if (count < 0)
        return error_set(error, "%s: cannot read %s: %s", folder->variable, folder->path, strerror(errno));
    bool ok = true, found = false;
    for (int i = 0; i < count; i++) {
        if (ok && is_wanted(entries[i]->d_name, suffix)) {
            char path[PATH_MAX];
            (void)snprintf(path, sizeof path, "%s/%s", folder->path, entries[i]->d_name);
            found = true;
            ok = visit(context, path, entries[i]->d_name, error);
        }
        free(entries[i]);
    }
    free(entries);
    return found ? ok : error_set(error, "%s: %s has no %s file", folder->variable, folder->path, suffix);
}
