/* Builds a level from the same bytes that a daemon would be sent, so that its hash and errors are the same.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "client/embedded/engine.h"
#include "client/lib/error.h"
#include "client/lib/level_copy.h"
#include "client/lib/link.h"
#include "daemon/engine/level_unpack.h"
#include "daemon/engine/physics/level.h"

struct build {
    const struct world_terms *terms;
    struct blueprint *blueprint;

    struct level *level; /* NULL: the refusal and the problem say why */
    jostle_status refusal;
    struct error error;
};

static bool copy_into_blob(void *blob, const void *bytes, uint64_t size_bytes, uint64_t offset) {
    memcpy((unsigned char *)blob + offset, bytes, (size_t)size_bytes);
    return true;
}

static void *run_build(void *context) {
    struct build *build = context;
    const struct segment *blob = &build->blueprint->blob;
    const float metre = build->terms->units_per_metre;
    const uint32_t up_axis = build->terms->up_axis;
    jostle_geometry geometry;
    build->refusal = level_unpack(blob->base, blob->size_bytes, &geometry, &build->error);
    if (build->refusal) return NULL;
    errno = 0;
    build->level = level_build(&geometry, metre, up_axis, &build->error);
    if (build->level)
        build->blueprint->hash = level_digest(blob->base, blob->size_bytes, metre, up_axis).words[0];
    else
        build->refusal = errno == ENOMEM ? JOSTLE_E_SYSTEM : JOSTLE_E_INVALID;
    level_unpack_release(&geometry);
    return NULL;
}

static jostle_status build_from_blob(struct build *build) {
    const int err = crew_run_aside(run_build, build);
    if (err)
        return client_fail(JOSTLE_E_SYSTEM, "cannot start a thread to build the level: %s", strerror(err));
    return build->level ? JOSTLE_OK
                        : client_fail_refusal(build->refusal, build->error.text, sizeof build->error.text);
}

static jostle_status copy_geometry(const jostle_geometry *geometry, struct segment *blob) {
    uint64_t size_bytes = 0;
    const jostle_status status = level_measure(geometry, &size_bytes);
    if (status != JOSTLE_OK) return status;
    *blob = (struct segment){.base = calloc(1, (size_t)size_bytes), .size_bytes = (size_t)size_bytes};
    return blob->base ? level_copy(geometry, copy_into_blob, blob->base)
                      : client_fail_errno("copy the level");
}

static jostle_status list_level(struct link *link, const struct build *build, jostle_level **level) {
    jostle_level *added = offers_add(&link->offers, -1, build->blueprint->blob.size_bytes);
    if (!added) {
        level_free(build->level);
        return client_fail(JOSTLE_E_SYSTEM, "cannot allocate a level");
    }
    added->state = LEVEL_HELD;
    added->built = build->level;
    added->blueprint = link->engine->scribe ? blueprint_hold(build->blueprint) : NULL;
    added->answer = (struct level_answer){.hash = build->blueprint->hash,
                                          .size_bytes = build->level->size_bytes,
                                          .triangle_count = build->level->triangle_count,
                                          .skipped_count = build->level->skipped_count};
    *level = added;
    return JOSTLE_OK;
}

jostle_status link_add_level(struct link *link, const jostle_geometry *geometry, jostle_level **level) {
    struct build build = {.terms = &link->welcome.terms,
                          .blueprint = blueprint_hold(calloc(1, sizeof *build.blueprint))};
    if (!build.blueprint) return client_fail_errno("allocate a level");
    jostle_status status = copy_geometry(geometry, &build.blueprint->blob);
    if (status == JOSTLE_OK) status = build_from_blob(&build);
    if (build.level) status = list_level(link, &build, level);
    blueprint_release(build.blueprint);
    return status;
}
