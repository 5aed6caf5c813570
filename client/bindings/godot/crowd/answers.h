/* JostleAnswers: the hits of one batch of queries, which a step fills in. */
#pragma once
#include "client/bindings/godot/gdextension/class_registry.h"
#include "jostle.h"

struct answers {
    struct instance instance;
    struct array askers;  /* an int64_t for each query: its agent's id, or its index in the batch */
    struct array answers; /* of jostle_answer, once they are answered */
    struct array hits;    /* of jostle_hit, without gaps, and with the ids that scripts see */
    bool is_answered;
};

/* The batch starts at `first_query` of the frame. */
void answers_fill(struct answers *answers, const jostle_output *output, size_t first_query);

/* Scripts see one kind of id, in which a body is negative. A character's agent has such an id already. */
static inline int64_t script_id(uint64_t id, uint32_t kind) {
    return kind == JOSTLE_KIND_AGENT ? (int64_t)id : -(int64_t)id;
}

extern const struct class_info answers_class;
