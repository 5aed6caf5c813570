#include "daemon/os/builders.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "daemon/engine/physics/solver.h"
#include "daemon/os/policy.h"

static const uint64_t largest_errand_bytes[BUILDER_COUNT - 1] = {1 << 20, 16 << 20};

/* NULL once the builders are stopping and the queue is empty. */
static struct errand *await_errand(struct builder *builder) {
    struct builders *all = builder->all;
    pthread_mutex_lock(&all->lock);
    while (TAILQ_EMPTY(&builder->queue) && !all->stopping) pthread_cond_wait(&builder->changed, &all->lock);
    struct errand *errand = TAILQ_FIRST(&builder->queue);
    if (errand) {
        TAILQ_REMOVE(&builder->queue, errand, link);
        errand->queued_at = NULL;
    }
    pthread_mutex_unlock(&all->lock);
    return errand;
}

static void *builder_main(void *argument) {
    struct builder *builder = argument;
    struct builders *all = builder->all;
    give_way_to_frames();
    for (struct errand *errand = await_errand(builder); errand; errand = await_errand(builder)) {
        errand->run(errand->context);
        pthread_mutex_lock(&all->lock);
        TAILQ_INSERT_TAIL(&all->done, errand, link);
        pthread_mutex_unlock(&all->lock);
        (void)eventfd_write(all->bell, 1);
    }
    return NULL;
}

static struct errand *take_done(struct builders *builders) {
    pthread_mutex_lock(&builders->lock);
    struct errand *errand = TAILQ_FIRST(&builders->done);
    if (errand) TAILQ_REMOVE(&builders->done, errand, link);
    pthread_mutex_unlock(&builders->lock);
    return errand;
}

static void on_bell(void *context) {
    struct builders *builders = context;
    eventfd_t rings;
    (void)eventfd_read(builders->bell, &rings);
    for (struct errand *errand = take_done(builders); errand; errand = take_done(builders))
        errand->finish(errand->context);
}

static int start_builder(struct builders *builders, uint32_t index, const cpu_set_t *cpus) {
    struct builder *builder = &builders->each[index];
    *builder = (struct builder){.all = builders, .changed = PTHREAD_COND_INITIALIZER};
    TAILQ_INIT(&builder->queue);
    pthread_attr_t attributes;
    int err = pthread_attr_init(&attributes);
    if (err) return err;
    err = pthread_attr_setstacksize(&attributes, 2 * SOLVER_STACK_BYTES);
    if (!err) err = pthread_create(&builder->thread, &attributes, builder_main, builder);
    pthread_attr_destroy(&attributes);
    if (err) return err;

    char name[16];
    (void)snprintf(name, sizeof name, "builder-%u", (uint8_t)index);
    (void)pthread_setname_np(builder->thread, name);
    (void)pthread_setaffinity_np(builder->thread, sizeof *cpus, cpus);
    return 0;
}

bool builders_start(struct builders *builders, struct loop *loop, const cpu_set_t *cpus,
                    struct error *error) {
    *builders = (struct builders){
        .loop = loop, .bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), .lock = PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&builders->done);
    int err = builders->bell >= 0 && loop_watch(loop, builders->bell, on_bell, builders) ? 0 : errno;
    while (!err && builders->started_count < BUILDER_COUNT) {
        err = start_builder(builders, builders->started_count, cpus);
        if (!err) builders->started_count++;
    }
    if (!err) return true;
    builders_stop(builders);
    return error_set(error, "cannot start the threads that build levels: %s", strerror(err));
}

void builders_stop(struct builders *builders) {
    pthread_mutex_lock(&builders->lock);
    builders->stopping = true;
    pthread_mutex_unlock(&builders->lock);
    for (uint32_t i = 0; i < builders->started_count; i++) {
        pthread_cond_signal(&builders->each[i].changed);
        pthread_join(builders->each[i].thread, NULL);
    }
    on_bell(builders);
    loop_close(builders->loop, builders->bell);
}

void builders_add(struct builders *builders, struct errand *errand, uint64_t size_bytes) {
    uint32_t index = 0;
    while (index < BUILDER_COUNT - 1 && size_bytes > largest_errand_bytes[index]) index++;
    struct builder *builder = &builders->each[index];
    pthread_mutex_lock(&builders->lock);
    errand->queued_at = builder;
    TAILQ_INSERT_TAIL(&builder->queue, errand, link);
    pthread_mutex_unlock(&builders->lock);
    pthread_cond_signal(&builder->changed);
}

bool builders_recall(struct builders *builders, struct errand *errand) {
    pthread_mutex_lock(&builders->lock);
    struct builder *builder = errand->queued_at;
    if (builder) TAILQ_REMOVE(&builder->queue, errand, link);
    pthread_mutex_unlock(&builders->lock);
    return builder != NULL;
}
