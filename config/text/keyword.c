/* Compares keywords loosely, and measures how far a misspelt one is from each valid one. */
#include "config/text/keyword.h"

#include <string.h>

enum { MAX_LETTERS = 40, MIN_SUBSTRING_LETTERS = 4 };

/* Folds case and separators. Unlike tolower, it does not depend on the locale. */
static char fold(char c) {
    if (c == '-' || c == ' ') return '_';
    return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

bool matches_keyword(const char *text, const char *keyword) {
    text += strspn(text, " \t");
    for (; *keyword; text++, keyword++)
        if (fold(*text) != fold(*keyword)) return false;
    return !text[strspn(text, " \t\n")];
}

bool parse_boolean_word(const char *text, bool *value) {
    static const char *const words[][2] = {
        {"no", "yes"}, {"n", "y"}, {"off", "on"}, {"false", "true"}, {"disabled", "enabled"}};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        if (!matches_keyword(text, words[i][0]) && !matches_keyword(text, words[i][1])) continue;
        *value = matches_keyword(text, words[i][1]);
        return true;
    }
    return false;
}

struct letters {
    size_t count;
    char text[MAX_LETTERS + 1];
};

/* Drops case and separators, so that ringSlots and ring-slots are equal to ring_slots. */
static struct letters letters_of(const char *word) {
    struct letters letters = {0};
    for (; *word && letters.count < MAX_LETTERS; word++)
        if (fold(*word) != '_') letters.text[letters.count++] = fold(*word);
    return letters;
}

static size_t min_size(size_t a, size_t b) { return a < b ? a : b; }

/* The restricted Damerau-Levenshtein distance: the number of insertions, deletions, substitutions and swaps
 * of adjacent letters that turn one word into the other. */
static size_t edit_distance(const struct letters *a, const struct letters *b) {
    size_t cost[MAX_LETTERS + 1][MAX_LETTERS + 1] = {{0}};
    for (size_t j = 0; j <= b->count; j++) cost[0][j] = j;
    for (size_t i = 1; i <= a->count; i++) {
        cost[i][0] = i;
        for (size_t j = 1; j <= b->count; j++) {
            const size_t substitution = cost[i - 1][j - 1] + (a->text[i - 1] != b->text[j - 1]);
            cost[i][j] = min_size(substitution, min_size(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a->text[i - 1] == b->text[j - 2] && a->text[i - 2] == b->text[j - 1])
                cost[i][j] = min_size(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[a->count][b->count];
}

static bool is_substring(const struct letters *part, const struct letters *whole) {
    return part->count >= MIN_SUBSTRING_LETTERS && strstr(whole->text, part->text);
}

void suggestion_offer(struct suggestion *suggestion, const char *keyword) {
    const struct letters typed = letters_of(suggestion->typed), valid = letters_of(keyword);
    const size_t distance = edit_distance(&typed, &valid);
    const bool is_close =
        distance <= valid.count / 3 || is_substring(&typed, &valid) || is_substring(&valid, &typed);
    if (!is_close || (suggestion->best && suggestion->distance <= distance)) return;
    suggestion->best = keyword;
    suggestion->distance = distance;
}
