/* The functions of libjostle or of libjostle-embedded. Both libraries have the same names, so this program
 * links the first and loads the second by hand. */
#pragma once
#include "jostle.h"
#include "shm/base/error.h"

struct library {
    __typeof__(jostle_open) *open;
    __typeof__(jostle_close) *close;
    __typeof__(jostle_create_level) *create_level;
    __typeof__(jostle_begin_frame) *begin_frame;
    __typeof__(jostle_submit) *submit;
    __typeof__(jostle_wait) *wait;
    __typeof__(jostle_last_error) *last_error;
    __typeof__(jostle_set_threads) *set_threads;
    void *handle;
};

extern const struct library library_linked;

/* This build's copy. It stays loaded until the program ends. */
bool library_load_embedded(struct library *library, struct error *error);

/* Turns a failed call's status into the library's error text. */
bool library_check(const struct library *library, jostle_status status, struct error *error);
