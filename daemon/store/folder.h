/* FORWARD */
#include "daemon/store/sqlite/files.h"
#define MAX_FOLDER_BYTES MAX_STATE_DIR_BYTES
