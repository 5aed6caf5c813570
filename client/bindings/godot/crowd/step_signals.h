/* The signals of one step. They are collected first and emitted last, because a handler may call the crowd
 * again or free it. Their arguments are temporaries of the step's scope. */
#pragma once
#include "client/bindings/godot/crowd/crowd.h"

/* `signals` is a struct array that starts zeroed. */
void signals_add(struct array *signals, variant object, const variant *name_and_arguments, size_t count);
#define SIGNALS_ADD(signals, object, name, ...) \
    signals_add(signals, object, ARGUMENTS(from_name(name), __VA_ARGS__))

/* Adds those for a frame's blasts, sensors and contacts. */
void signals_add_events(struct array *signals, const struct crowd *crowd, const jostle_output *output);

/* Also frees the array. */
void signals_emit(struct array *signals);
