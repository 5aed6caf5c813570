#include "config/scene/scene_values.h"

#include <string.h>

#include "config/scene/scene_file.h"
#include "config/yaml/outline.h"
#include "config/yaml/scalar.h"

/* ---- Numbers ---- */

enum { ONE = 1 << 1, TWO = 1 << 2, THREE = 1 << 3 };

static bool read_item(const struct setting *setting, const struct node *item, float *number,
                      struct error *error) {
    if (item->kind != NODE_SCALAR) return error_set(error, "an item is empty or nested");
    if (item->text[0] == '0' && item->text[1] >= '0' && item->text[1] <= '9')
        return error_set(error, "\"%.40s\" looks like the end of a number that a comma has split",
                         item->text);
    return parse_real(item->text, setting->least, setting->most, number, error);
}

/* `counts` has a bit for each count that is allowed. */
static bool read_numbers(const struct setting *setting, const struct node *node, unsigned counts,
                         struct numbers *numbers, struct error *error) {
    *numbers = (struct numbers){0};
    if (node->kind == NODE_SCALAR) {
        numbers->count = 1;
        if (counts & ONE) return parse_real(node->text, setting->least, setting->most, numbers->at, error);
        return error_set(error, "\"%.40s\" is not a list in square brackets", node->text);
    }
    if (node->kind != NODE_LIST) return error_set(error, "an item is not a list in square brackets");
    const size_t count = node_child_count(node);
    if (count > 3 || !(counts & 1u << count))
        return error_set(error, "a list has %zu item%s, going by its commas", count, count == 1 ? "" : "s");
    for (const struct node *item = node->first; item; item = item->next)
        if (!read_item(setting, item, &numbers->at[numbers->count++], error)) return false;
    return true;
}

static void describe_form(const struct setting *setting, const char *form, struct phrase *allowed) {
    phrase_add(allowed, "%s, from %g to %g", form, setting->least, setting->most);
    if (setting->unit) phrase_add(allowed, " (%s)", setting->unit);
}

static bool complete_span(struct numbers *span, struct error *error) {
    (void)error;
    if (span->count == 1) *span = (struct numbers){2, {0, span->at[0]}};
    return true;
}

static bool complete_grid(struct numbers *grid, struct error *error) {
    if (grid->count == 1) *grid = (struct numbers){2, {grid->at[0], grid->at[0]}};
    for (int axis = 0; axis < 2; axis++)
        if (grid->at[axis] != (float)(uint32_t)grid->at[axis])
            return error_set(error, "%g is not a whole number", (double)grid->at[axis]);
    return true;
}

static bool complete_rotation(struct numbers *angles, struct error *error) {
    (void)error;
    if (angles->count == 1) *angles = (struct numbers){3, {0, 0, angles->at[0]}};
    return true;
}

static bool complete_scale(struct numbers *scale, struct error *error) {
    if (scale->count == 1) *scale = (struct numbers){3, {scale->at[0], scale->at[0], scale->at[0]}};
    return (scale->at[0] != 0 && scale->at[1] != 0 && scale->at[2] != 0) ||
           error_set(error, "a scale of 0 leaves nothing");
}

static bool complete_nothing(struct numbers *numbers, struct error *error) {
    (void)numbers, (void)error;
    return true;
}

#define NUMBERS_TYPE(name, counts, complete, form)                                                \
    static bool name##_parse(const struct setting *setting, const struct node *node, void *value, \
                             struct error *error) {                                               \
        return read_numbers(setting, node, counts, value, error) && complete(value, error);       \
    }                                                                                             \
    static void name##_describe(const struct setting *setting, struct phrase *allowed) {          \
        describe_form(setting, form, allowed);                                                    \
    }                                                                                             \
    const struct value_type name##_type = {.parse_node = name##_parse, .describe = name##_describe}

NUMBERS_TYPE(spot, TWO, complete_nothing, "[x, y]");
NUMBERS_TYPE(vector, TWO | THREE, complete_nothing, "[x, y] or [x, y, z]");
NUMBERS_TYPE(box, THREE, complete_nothing, "[x, y, z]");
NUMBERS_TYPE(area, ONE | TWO, complete_nothing, "a width, or [x, y]");
NUMBERS_TYPE(grid, ONE | TWO, complete_grid, "[columns, rows], or one number for both");
NUMBERS_TYPE(span, ONE | TWO, complete_span, "the heights of [black, white], or only of white");
NUMBERS_TYPE(scale, ONE | THREE, complete_scale, "one factor, or [x, y, z]");
NUMBERS_TYPE(rotation, ONE | THREE, complete_rotation, "an angle about z, or angles about [x, y, z]");
NUMBERS_TYPE(angle, ONE, complete_nothing, "an angle");

/* ---- Routes ---- */

static bool route_parse(const struct setting *setting, const struct node *node, void *value,
                        struct error *error) {
    struct route *route = value;
    if (node->kind != NODE_LIST) return error_set(error, "\"%.40s\" is not a list", node->text);
    for (const struct node *item = node->first; item; item = item->next) {
        if (route->count == SCENE_MAX_WAYPOINTS) return error_set(error, "there are too many");
        struct numbers point;
        struct error reason;
        if (!read_numbers(setting, item, TWO, &point, &reason))
            return error_set(error, "in point %u, on line %zu, %s", route->count + 1, item->line,
                             reason.text);
        memcpy(route->points[route->count++], point.at, sizeof *route->points);
    }
    return true;
}

static void route_describe(const struct setting *setting, struct phrase *allowed) {
    phrase_add(allowed, "up to %d points, as ", SCENE_MAX_WAYPOINTS);
    describe_form(setting, "[[x, y], [x, y]]", allowed);
}

const struct value_type route_type = {.parse_node = route_parse, .describe = route_describe};

/* ---- Times ---- */

static bool time_parse(const struct setting *setting, const char *text, void *value, struct error *error) {
    const size_t length = strspn(text, "0123456789+-_.,'/eE \t");
    if (length == 0) return error_set(error, "\"%.40s\" is not a time", text);
    if (text[length]) return duration_type.parse(setting, text, value, error);
    float seconds = 0;
    if (!parse_real(text, setting->least / 1e3, setting->most / 1e3, &seconds, error)) return false;
    *(uint32_t *)value = (uint32_t)((double)seconds * 1e3 + 0.5);
    return true;
}

static void time_describe(const struct setting *setting, struct phrase *allowed) {
    phrase_add(allowed, "a time from %g s to %g s, such as 2.5 s, 500 ms or 2 min", setting->least / 1e3,
               setting->most / 1e3);
}

const struct value_type time_type = {.parse = time_parse, .describe = time_describe};

/* ---- Files ---- */

static bool file_parse(const struct setting *setting, const char *text, void *value, struct error *error) {
    (void)setting;
    if (*text == '~' || *text == '$') return error_set(error, "\"%.40s\" would not be expanded", text);
    if (!check_text(text, SCENE_PATH_BYTES - 1, error)) return false;
    memcpy(value, text, strlen(text) + 1);
    return true;
}

static void file_describe(const struct setting *setting, struct phrase *allowed) {
    (void)setting;
    phrase_add(allowed, "a path from the scene's folder, or a full one");
}

const struct value_type file_type = {.parse = file_parse, .describe = file_describe};

/* ---- The floor ---- */

static bool floor_parse(const struct setting *setting, const char *text, void *value, struct error *error) {
    (void)setting;
    bool on = false;
    const bool is_auto = is_word(text, "auto");
    if (!is_auto && !read_switch_word(text, &on)) return error_set(error, "\"%.40s\" is unknown", text);
    *(uint32_t *)value = is_auto ? FLOOR_AUTO : on ? FLOOR_ON : FLOOR_OFF;
    return true;
}

static void floor_describe(const struct setting *setting, struct phrase *allowed) {
    (void)setting;
    phrase_add(allowed, "auto, yes or no");
}

const struct value_type floor_type = {.parse = floor_parse, .describe = floor_describe};
