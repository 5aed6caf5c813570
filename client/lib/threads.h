/* The game's wish for threads, which only libjostle-embedded acts on. Any thread may ask. */
#pragma once
#include <stdint.h>

enum { MAX_THREADS = 256 };

/* 0: it has none. */
uint32_t threads_wanted(void);
