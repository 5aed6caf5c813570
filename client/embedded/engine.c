/* An engine's life. engine_work.c has its frames. */
#include "client/embedded/engine.h"

#include <stdlib.h>

#include "client/lib/error.h"
#include "shm/base/clock.h"
#include "shm/base/mix.h"

static struct solver_setup setup_of(const struct world_terms *terms) {
    const uint32_t *room = terms->room;
    return (struct solver_setup){.settings = settings_of_terms(terms),
                                 .max_agents = terms->max_agents,
                                 .room = {.obstacles = room[EXTRA_OBSTACLES],
                                          .pushes = room[EXTRA_PUSHES],
                                          .blasts = room[EXTRA_BLASTS],
                                          .queries = room[EXTRA_QUERIES],
                                          .hits = room[EXTRA_HITS],
                                          .events = room[EXTRA_EVENTS]},
                                 .secret = mix64(monotonic_ns() ^ (uintptr_t)terms)};
}

static jostle_status reserve(struct arena *arena, size_t total_bytes, size_t busy_bytes) {
    struct error unused;
    if (arena_reserve(arena, total_bytes, busy_bytes, &unused)) return JOSTLE_OK;
    return client_fail(JOSTLE_E_SYSTEM, "cannot reserve %zu MiB for the world; ask for fewer max_agents",
                       total_bytes >> 20);
}

static jostle_status reserve_memory(struct engine *engine) {
    const struct solver_memory solver = solver_memory_needed(&engine->setup);
    jostle_status status = reserve(&engine->solver_memory, solver.total_bytes, solver.busy_bytes);
    for (int role = 0; role < SEGMENT_COUNT && status == JOSTLE_OK; role++) {
        const size_t size_bytes = (size_t)engine->ring.layout.segment_bytes[role];
        status = reserve(&engine->ring_memory[role], size_bytes, size_bytes);
        engine->ring.bases[role] = engine->ring_memory[role].base;
    }
    return status;
}

static jostle_status equip(struct engine *engine, const struct world_terms *terms) {
    engine->setup = setup_of(terms);
    engine->ring.layout = layout_plan(shape_of_terms(terms));
    struct error error;
    if (!isa_choose("auto", &engine->setup.isa, &error))
        return client_fail(JOSTLE_E_SYSTEM, "%s", error.text);
    jostle_status status = reserve_memory(engine);
    if (status == JOSTLE_OK) status = crew_join(&engine->crew);
    if (status != JOSTLE_OK) return status;
    engine->job = pool_add_job(engine->crew->pool, engine_work(engine));
    if (!engine->job) return client_fail(JOSTLE_E_SYSTEM, "there is no room for another world");
    return scribe_open(&engine->setup.settings, &engine->scribe);
}

jostle_status engine_create(const struct world_terms *terms, struct engine **engine) {
    struct engine *made = calloc(1, sizeof *made);
    if (!made) return client_fail_errno("allocate a world");
    if (!bell_open(&made->bell)) {
        const jostle_status status = client_fail_errno("make the world's descriptor");
        free(made);
        return status;
    }
    pthread_mutex_init(&made->copy_lock, NULL);
    const jostle_status status = equip(made, terms);
    if (status == JOSTLE_OK)
        *engine = made;
    else
        engine_destroy(made);
    return status;
}

static void stop_work(struct engine *engine) {
    if (engine->job) {
        job_cancel(engine->job);
        job_remove(engine->job);
    }
    scribe_close(engine->scribe);
    pthread_mutex_destroy(&engine->copy_lock);
}

void engine_destroy(struct engine *engine) {
    if (engine->crew && !crew_is_here(engine->crew))
        scribe_disown(engine->scribe);
    else
        stop_work(engine);
    if (engine->crew) crew_leave(engine->crew);
    bell_close(&engine->bell);
    arena_release(&engine->solver_memory);
    for (int role = 0; role < SEGMENT_COUNT; role++) arena_release(&engine->ring_memory[role]);
    free(engine);
}

void engine_submit(struct engine *engine, const jostle_level *level) {
    const uint64_t before = atomic_load_explicit(&engine->submitted, memory_order_relaxed);
    engine->levels[before % engine->ring.layout.slot_count] = level;
    const bool awaits_copy = engine->scribe && crew_is_here(engine->crew);
    if (awaits_copy) pthread_mutex_lock(&engine->copy_lock);
    atomic_store_explicit(&engine->submitted, before + 1, memory_order_release);
    if (awaits_copy) pthread_mutex_unlock(&engine->copy_lock);
    job_wake(engine->job);
}
