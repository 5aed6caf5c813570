/* A folder of meshes or maps, which an environment variable names. */
#pragma once
#include <stdbool.h>

#include "shm/base/error.h"

struct data_folder {
    const char *variable;
    const char *path; /* NULL if the variable is unset or empty */
};

/* Fails if the variable names a folder that cannot be read. */
bool data_folder_find(const char *variable, struct data_folder *folder, struct error *error);

typedef bool file_visitor(void *context, const char *path, const char *name, struct error *error);

/* Visits the files whose names end in `suffix`, in any case, in alphabetical order until a visit fails. It is
 * an error if there are none. */
bool data_folder_visit(const struct data_folder *folder, const char *suffix, file_visitor *visit,
                       void *context, struct error *error);
