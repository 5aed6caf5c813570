/* Finds what a misspelt word was meant to be. */
#pragma once
#include <stddef.h>

/* Set `typed`, then offer each word that would have been right. */
struct suggestion {
    const char *typed;
    const char *best; /* NULL while none is close */
    size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *word);
