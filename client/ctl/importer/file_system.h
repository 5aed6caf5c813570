/* Lends Assimp the model's screened bytes in place of its file, and opens the files that a glTF names, whose
 * %20 and the like Assimp does not decode. */
#pragma once
#include <assimp/cfileio.h>
#include <stdio.h>

#include "client/ctl/importer/screening.h"

struct file_system {
    struct aiFileIO io; /* first, so that its address is the whole's */
    const char *path;
    const struct bytes *bytes;
};

/* Borrows both. */
struct file_system file_system_for(const char *path, const struct bytes *bytes);

/* Opens a file that the model names. NULL if there is none. */
FILE *open_beside(const char *model_path, const char *uri);
