/* Matches the keywords that a user types, and suggests the intended keyword for a misspelt one. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

/* Ignores case and surrounding spaces, and treats '-', '_' and ' ' as the same character. */
bool matches_keyword(const char *text, const char *keyword);

/* Parses yes, y, on, true, enabled or one of their opposites. Returns false for any other text. */
bool parse_boolean_word(const char *text, bool *value);

/* The search for a "did you mean" hint. Set `typed`, then pass each valid keyword to suggestion_offer. */
struct suggestion {
    const char *typed;
    const char *best; /* NULL while no keyword is close enough */
    size_t distance;  /* the edit distance from `typed` to `best` */
};

void suggestion_offer(struct suggestion *suggestion, const char *keyword);
