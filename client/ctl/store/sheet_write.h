/* Writes entities as CSV that sheet.h reads back to the same bits. The caller checks the stream for errors.
 */
#pragma once
#include <stdio.h>

#include "jostle/store.h"

void sheet_write_header(FILE *out, const jostle_component *components, uint32_t component_count);
void sheet_write_row(FILE *out, const jostle_component *components, const jostle_region *rows, uint32_t row);
