/* Appends sections to a page, and counts what they use of its size limit. */
#pragma once
#include "client/ctl/view/page_encoder.h"

enum { NO_SECTION = -1 };

struct page_output {
    FILE *file;
    uint64_t written_bytes;
    uint64_t free_bytes; /* neither written nor set aside for the index and the walkable ground */
    int32_t section_count;
};

/* Returns the free space that is left over after a reservation. */
static inline uint64_t output_spare_bytes(const struct page_output *output, uint64_t reserved_bytes) {
    return output->free_bytes > reserved_bytes ? output->free_bytes - reserved_bytes : 0;
}

/* The section must fit in the free space. Returns its number. */
static inline int32_t output_write(struct page_output *output, const struct section *section) {
    section_write_html(section, output->file);
    output->free_bytes -= section_html_bytes(section);
    output->written_bytes += section_html_bytes(section);
    return output->section_count++;
}
