#include "tests/bench/scaling/floor.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/cli/timing.h"

/* The first copies fault the pages in, and give the kernel time to spread the threads. */
enum { COPIES = 3 * SCENE_TIMED_FRAMES };

struct copier {
    pthread_t thread;
    size_t size_bytes;
    unsigned char *from, *to;
    atomic_uint *unfinished; /* threads */
    struct laps laps;
};

static void copy_once(const struct copier *copier) {
    memcpy(copier->to, copier->from, copier->size_bytes);
    __asm__ volatile("" : : "r"(copier->to) : "memory"); /* or the compiler may drop all but one */
}

/* It goes on untimed until the others end, so that none is timed with the memory to itself. */
static void *copy_often(void *argument) {
    struct copier *copier = argument;
    memset(copier->from, 1, copier->size_bytes);
    for (int i = 0; i < COPIES; i++) {
        const uint64_t start_ns = monotonic_ns();
        copy_once(copier);
        laps_add(&copier->laps, monotonic_ns() - start_ns);
    }
    atomic_fetch_sub(copier->unfinished, 1);
    while (atomic_load(copier->unfinished) > 0) copy_once(copier);
    return NULL;
}

bool floor_measure(uint32_t agent_count, uint32_t thread_count, double *ms, struct error *error) {
    const size_t share_bytes = (size_t)agent_count * FRAME_BYTES_PER_AGENT / thread_count;
    struct copier *copiers = calloc(thread_count, sizeof *copiers);
    unsigned char *bytes = malloc(2 * (size_t)agent_count * FRAME_BYTES_PER_AGENT);
    atomic_uint unfinished = thread_count;
    uint32_t started = 0;
    for (; copiers && bytes && started < thread_count; started++) {
        struct copier *copier = &copiers[started];
        unsigned char *from = bytes + 2 * share_bytes * started;
        *copier = (struct copier){
            .size_bytes = share_bytes, .from = from, .to = from + share_bytes, .unfinished = &unfinished};
        if (pthread_create(&copier->thread, NULL, copy_often, copier) != 0) break;
    }
    atomic_fetch_sub(&unfinished, thread_count - started);
    *ms = 0.0;
    for (uint32_t i = 0; i < started; i++) {
        pthread_join(copiers[i].thread, NULL);
        const double median_ms = laps_percentile_ms(&copiers[i].laps, 50);
        if (median_ms > *ms) *ms = median_ms;
    }
    free(bytes);
    free(copiers);
    return started == thread_count || error_set(error, "not enough memory or threads to time a copy");
}
