/* Opens and closes worlds. */
#include "client/lib/world.h"

#include <stdlib.h>

#include "client/lib/error.h"
#include "client/lib/options.h"
#include "client/lib/status.h"

static void describe(jostle_world *world) {
    const struct welcome *welcome = &world->link.welcome;
    world->options = options_in_effect(&world->link.hello, welcome);
    world->options.socket = world->link.path.text;
    world->info = (jostle_info){.settings_hash = welcome->settings_hash,
                                .simulation_version = welcome->simulation_version,
                                .ring_slots = welcome->terms.ring_slots,
                                .options = &world->options};
}

jostle_status jostle_open(const jostle_options *options, jostle_world **world) {
    if (!world) return client_fail(JOSTLE_E_INVALID, "jostle_open: world is NULL");
    jostle_options asked;
    struct socket_path path;
    jostle_status status = options_read(options, &asked);
    if (status == JOSTLE_OK) status = resolve_socket(asked.socket, &path);
    if (status != JOSTLE_OK) return status;

    jostle_world *opened = calloc(1, sizeof *opened);
    if (!opened) return client_fail_errno("allocate a world");
    const struct hello hello = options_hello(&asked);
    status = link_open(&opened->link, &path, &hello);
    if (status != JOSTLE_OK) {
        free(opened);
        return status;
    }
    describe(opened);
    *world = opened;
    return JOSTLE_OK;
}

void jostle_close(jostle_world *world) {
    if (!world) return;
    link_close(&world->link);
    free(world);
}

const jostle_info *jostle_get_info(const jostle_world *world) { return world ? &world->info : NULL; }

jostle_status jostle_check_recording(jostle_world *world) {
    if (!world) return client_fail(JOSTLE_E_INVALID, "jostle_check_recording: world is NULL");
    return link_check_recording(&world->link);
}
