#include "client/bindings/godot/crowd/answers.h"

#include "client/bindings/godot/scene/affine.h"

void answers_fill(struct answers *answers, const jostle_output *output, size_t first_query) {
    for (size_t i = 0; i < answers->askers.count; i++) {
        jostle_answer answer = output->answers[first_query + i];
        const jostle_hit *found = output->hits + answer.first_hit;
        answer.first_hit = (uint32_t)answers->hits.count;
        *APPEND(&answers->answers, jostle_answer) = answer;
        jostle_hit *hits = array_grow(&answers->hits, answer.hit_count, sizeof *hits);
        for (uint32_t k = 0; k < answer.hit_count; k++) {
            hits[k] = found[k];
            hits[k].id = (uint64_t)script_id(found[k].id, found[k].kind);
        }
    }
    answers->is_answered = true;
}

static void destroy(void *self) {
    struct answers *answers = self;
    array_free(&answers->askers);
    array_free(&answers->answers);
    array_free(&answers->hits);
}

static bool is_answered(struct call *call) {
    call->result = from_bool(((const struct answers *)call->self)->is_answered);
    return true;
}

static bool check_answered(struct call *call) {
    return ((const struct answers *)call->self)->is_answered ||
           error_set(&call->error,
                     "the crowd has not stepped since the query; await the signal `answered` first");
}

/* Defines a method that returns `value` for each `record` of one of the arrays. */
#define DEFINE_GETTER(name, array, record_type, packed_type, item_type, value)         \
    static bool name(struct call *call) {                                              \
        const struct answers *self = call->self;                                       \
        if (!check_answered(call)) return false;                                       \
        void *items = new_packed(TYPE(packed_type), self->array.count, &call->result); \
        for (size_t i = 0; i < self->array.count; i++) {                               \
            const record_type *record = (const record_type *)self->array.items + i;    \
            ((item_type *)items)[i] = (value);                                         \
        }                                                                              \
        return true;                                                                   \
    }

DEFINE_GETTER(get_ids, hits, jostle_hit, PACKED_INT64_ARRAY, int64_t, (int64_t)record->id)
DEFINE_GETTER(get_points, hits, jostle_hit, PACKED_VECTOR3_ARRAY, vector3, vector3_of(record->point))
DEFINE_GETTER(get_normals, hits, jostle_hit, PACKED_VECTOR3_ARRAY, vector3, vector3_of_floats(record->normal))
DEFINE_GETTER(get_distances, hits, jostle_hit, PACKED_FLOAT32_ARRAY, float, record->distance)
DEFINE_GETTER(get_starts, answers, jostle_answer, PACKED_INT32_ARRAY, int32_t, (int32_t)record->first_hit)
DEFINE_GETTER(get_counts, answers, jostle_answer, PACKED_INT32_ARRAY, int32_t, (int32_t)record->hit_count)
DEFINE_GETTER(get_flags, answers, jostle_answer, PACKED_INT32_ARRAY, int32_t, (int32_t)record->flags)

static bool get_askers(struct call *call) {
    const struct answers *self = call->self;
    const jostle_answer *answers = self->answers.items;
    if (!check_answered(call)) return false;
    int64_t *askers = new_packed(TYPE(PACKED_INT64_ARRAY), self->hits.count, &call->result);
    for (size_t i = 0; i < self->answers.count; i++)
        for (uint32_t k = 0; k < answers[i].hit_count; k++)
            *askers++ = ((const int64_t *)self->askers.items)[i];
    return true;
}

#define GETTER(name, result_type) \
    { #name, name, .result.type = TYPE(result_type), .is_const = true }
static const struct method methods[] = {GETTER(is_answered, BOOL),
                                        GETTER(get_ids, PACKED_INT64_ARRAY),
                                        GETTER(get_askers, PACKED_INT64_ARRAY),
                                        GETTER(get_points, PACKED_VECTOR3_ARRAY),
                                        GETTER(get_normals, PACKED_VECTOR3_ARRAY),
                                        GETTER(get_distances, PACKED_FLOAT32_ARRAY),
                                        GETTER(get_starts, PACKED_INT32_ARRAY),
                                        GETTER(get_counts, PACKED_INT32_ARRAY),
                                        GETTER(get_flags, PACKED_INT32_ARRAY),
                                        {0}};

static const struct signal signals[] = {{.name = "answered"}, {0}};

static const struct constant constants[] = {{"FLAG_TRUNCATED", "Flags", JOSTLE_ANSWER_TRUNCATED, true},
                                            {"FLAG_REJECTED", "Flags", JOSTLE_ANSWER_REJECTED, true},
                                            {"FLAG_NO_ROUTE", "Flags", JOSTLE_ANSWER_NO_ROUTE, true},
                                            {0}};

const struct class_info answers_class = {"JostleAnswers",      "RefCounted",       sizeof(struct answers),
                                         .methods = {methods}, .signals = signals, .constants = constants,
                                         .destroy = destroy};
