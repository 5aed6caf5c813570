/* <jostle/store.h> without a daemon. No store ever opens, but a game that calls these functions still links.
 */
#include "jostle/store.h"

#include "client/lib/error.h"

static jostle_status fail_without_daemon(const char *function) {
    return client_fail(JOSTLE_E_UNAVAILABLE,
                       "%s: the world store needs the daemon, and this is libjostle-embedded; link "
                       "libjostle, or keep the entities in the game",
                       function);
}

/* NOLINTBEGIN(readability-non-const-parameter): the header fixes the types. */
jostle_status jostle_store_open(const jostle_store_options *options, jostle_store **store) {
    (void)options, (void)store;
    return fail_without_daemon(__func__);
}

jostle_status jostle_store_refresh(jostle_store *store) {
    (void)store;
    return fail_without_daemon(__func__);
}

jostle_status jostle_store_define(jostle_store *store, const char *name, uint32_t size_bytes,
                                  uint32_t *component) {
    (void)store, (void)name, (void)size_bytes, (void)component;
    return fail_without_daemon(__func__);
}

jostle_status jostle_store_define_number(jostle_store *store, const char *name, uint32_t type,
                                         uint32_t *component) {
    (void)store, (void)name, (void)type, (void)component;
    return fail_without_daemon(__func__);
}

jostle_status jostle_store_get(jostle_store *store, uint64_t id, const jostle_entity **entity) {
    (void)store, (void)id, (void)entity;
    return fail_without_daemon(__func__);
}

jostle_status jostle_store_find(jostle_store *store, uint64_t id, jostle_agent *agent) {
    (void)store, (void)id, (void)agent;
    return fail_without_daemon(__func__);
}

jostle_status jostle_store_sync(jostle_store *store) {
    (void)store;
    return fail_without_daemon(__func__);
}

jostle_status jostle_store_begin(jostle_store *store, const jostle_region_options *options,
                                 jostle_region **region) {
    (void)store, (void)options, (void)region;
    return fail_without_daemon(__func__);
}

jostle_status jostle_region_end(jostle_region *region, uint64_t *commit) {
    (void)region, (void)commit;
    return fail_without_daemon(__func__);
}

jostle_status jostle_region_spawn(jostle_region *region, const jostle_agent *agent, uint32_t *row) {
    (void)region, (void)agent, (void)row;
    return fail_without_daemon(__func__);
}

jostle_status jostle_region_remove(jostle_region *region, uint32_t row) {
    (void)region, (void)row;
    return fail_without_daemon(__func__);
}

jostle_status jostle_region_find(const jostle_region *region, uint64_t id, uint32_t *row) {
    (void)region, (void)id, (void)row;
    return fail_without_daemon(__func__);
}

jostle_status jostle_region_fill_frame(const jostle_region *region, jostle_frame *frame) {
    (void)region, (void)frame;
    return fail_without_daemon(__func__);
}
/* NOLINTEND(readability-non-const-parameter) */

const jostle_store_info *jostle_store_get_info(const jostle_store *store) {
    (void)store;
    return NULL;
}

void jostle_store_close(jostle_store *store) { (void)store; }

void jostle_region_abandon(jostle_region *region) { (void)region; }
