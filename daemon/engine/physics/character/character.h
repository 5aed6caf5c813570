/* The working state of one agent while it is collided with geometry: its shape, its step height, its
 * contacts, and the parts that it overlaps.
 *
 * Ownership: working memory for one thread, and too large for a small stack. It is set up anew for each
 * agent. */
#pragma once
#include "daemon/engine/physics/geometry/collider.h"

/* Of the touching distance: a shape may be so deep in a part without being moved out. */
#define SLOP_SHARE 0.05f

/* A part that the character starts inside acts as a fixed plane, which moves it out at a limited speed. */
struct overlap {
    uint32_t index; /* of its contact */
    vec3 normal;
    float depth;
    float push;    /* how far along the normal the character must go in this segment */
    bool embedded; /* the normal is an escape direction, since the part's own leads nowhere */
    bool is_face;  /* the normal is that of a face, which holds the point */
    bool is_cone;  /* the normal is that of the cone, so the part is no ground */
    vec3 point;
};

enum { MAX_CULL_PLANES = 3 };

struct overlaps {
    uint32_t count;
    uint32_t gather_count; /* the indices hold while the body's is the same */
    vec3 feet;             /* where they were found */
    /* Some of the faces that the character is in. What lies behind them is ignored, or the seams of a ceiling
     * that its head is through would hold it fast. */
    uint32_t cull_plane_count;
    struct {
        vec3 normal, point;
    } cull_planes[MAX_CULL_PLANES];
    float scale; /* of every push */
    struct overlap list[MAX_NEARBY_PARTS];
};

struct character {
    struct geometry_view view;
    float step_height;
    bool flies;
    struct collider body;
    struct collider probe; /* looks at steps, ledges and ways out, without losing the body's contacts */
    struct overlaps overlaps;
};

/* Call it once, with the geometry, the rules and the kernels set in the view. */
static inline void character_init(struct character *character, const struct geometry_view *view) {
    character->view = *view;
    character->body.view = character->probe.view = &character->view;
    character->body.work = character->probe.work = 0;
    character->body.gather_count = character->probe.gather_count = 0;
}

/* Makes it an agent of a profile. The caller sets the view's origin and floor. */
static inline void character_set_agent(struct character *character, const struct profile_params *profile,
                                       float radius, float spine, bool flies) {
    character->view.mask = profile->body.mask;
    character->view.needs_ledges = !flies && (profile->surface.flags & JOSTLE_PROFILE_STAYS_ON_GROUND);
    character->step_height = minf(profile->body.step_height, MAX_STEP_SHARE * (spine + 2.0f * radius));
    character->flies = flies;
    character->body.shape =
        (struct character_shape){radius, spine, profile->walkable_cosine, profile->walkable_tangent};
    character->overlaps.count = 0;
}

static inline uint32_t character_work(const struct character *character) {
    return character->body.work + character->probe.work;
}

static inline float touch_distance(const struct character *character) {
    return character->view.params->touch_distance;
}

static inline float character_slop(const struct character *character) {
    return SLOP_SHARE * touch_distance(character);
}

/* The overlap of a contact, or NULL. */
static inline const struct overlap *overlap_of(const struct character *character, uint32_t index) {
    const struct overlaps *overlaps = &character->overlaps;
    for (const struct overlap *overlap = overlaps->list; overlap < overlaps->list + overlaps->count;
         overlap++)
        if (overlap->index == index) return overlap;
    return NULL;
}

/* Collides the body, with each overlap's plane in place of its part. False if the parts are too many, or if
 * there are overlaps and the feet have left the range in which those were found. */
bool character_collide(struct character *character, vec3 feet, float drop, float time);

/* ---- Depenetration ---- */

struct overlap_summary {
    float max_depth;
    bool is_embedded; /* in a primitive, which it must walk out of */
    bool is_trapped;  /* it is embedded, and every way out is blocked */
};

/* Turns the body's present contacts that are deeper than the depth into its overlaps, for a segment of the
 * duration. Ground within a step is left out unless asked for, since the character simply steps onto it. */
struct overlap_summary find_overlaps(struct character *character, float min_depth, bool with_ground,
                                     float duration);
