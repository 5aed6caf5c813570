/* What a page says of its recording, in words. Every text is printable UTF-8. */
#pragma once
#include "client/ctl/cli/escape.h"
#include "client/ctl/view/excerpt.h"
#include "client/ctl/view/scenery.h"

/* What making the page came upon. */
struct findings {
    uint64_t limit_bytes, page_bytes;
    size_t still_count, damaged_count;
    bool is_thinned, lacks_level, has_damaged_level;
    struct coarsening coarsening; /* the worst of any level */
};

struct page_text {
    char text[2048];
};

/* Without its folders, which whoever gets the page has no need to know. */
struct escaped notes_file_name(const struct excerpt *excerpt);

/* Such as "420 frames · 10,000 agents · PBD, 4 substeps". */
struct page_text notes_facts(const struct excerpt *excerpt);

/* A line for each thing that a reader must know before trusting the picture, as "Topic: words". */
struct page_text notes_caveats(const struct excerpt *excerpt, const struct findings *findings);
