/* FORWARD */
#include "client/ctl/cli/format.h"
#define words_grouped format_number
#define words_counted format_count
#define words_substeps format_substeps
#define words_duration format_duration
#define words_bytes format_bytes
