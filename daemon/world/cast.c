#include "daemon/world/cast.h"

#include <inttypes.h>

#include "shm/base/mix.h"

static bool vet_role(struct role *role) {
    if (!member_check_header(role->member, &role->header, &role->error)) return false;
    const uint64_t id = role->header.level_id;
    if (role_is_late(role) || id == 0) return true;
    role->level = holdings_borrow(role->member->holdings, id);
    return role->level ||
           error_set(&role->error, "the frame names level %" PRIu64 ", which the world does not have", id);
}

/* Levels with the same content are one object. */
static bool agree(const struct role *a, const struct role *b) {
    return float_bits(a->header.dt) == float_bits(b->header.dt) && a->level == b->level;
}

static void dismiss_for_dissent(struct role *role, const struct role *other) {
    const uint32_t pid = other->member->pid;
    if (float_bits(role->header.dt) != float_bits(other->header.dt))
        error_set(&role->error, "the world's members disagree on dt: it is %.9g here, and %.9g in process %u",
                  (double)role->header.dt, (double)other->header.dt, pid);
    else
        error_set(&role->error,
                  "the world's members disagree on the level: this frame names %s, and process %u %s",
                  role->level ? "one" : "none", pid,
                  !other->level ? "none"
                  : role->level ? "one with other geometry"
                                : "one");
    role_dismiss(role, JOSTLE_E_MISMATCH);
}

/* The first that is playing, if need be an established one, and does not agree with the given one. */
static const struct role *find_role(const struct cast *cast, bool established, const struct role *unlike) {
    for (const struct role *role = cast->roles; role < cast->roles + cast->count; role++)
        if (role->kind == ROLE_PLAYING && (role->member->established || !established) &&
            !(unlike && agree(role, unlike)))
            return role;
    return NULL;
}

/* A newcomer cannot stop those who are under way. Otherwise nothing says who is right, so all are told. */
static void settle_disagreement(const struct cast *cast) {
    const struct role *first = cast_lead(cast), *other = first ? find_role(cast, false, first) : NULL;
    if (!other) return;
    const struct role *elder = find_role(cast, true, NULL);
    if (elder && find_role(cast, true, elder)) elder = NULL;
    for (struct role *role = cast->roles; role < cast->roles + cast->count; role++) {
        if (role->kind != ROLE_PLAYING || (elder && agree(role, elder))) continue;
        dismiss_for_dissent(role, elder ? elder : agree(role, first) ? other : first);
    }
}

void cast_vet(const struct cast *cast) {
    for (struct role *role = cast->roles; role < cast->roles + cast->count; role++) {
        role->level = NULL;
        if (role_is_on_stage(role) && !vet_role(role)) role_dismiss(role, JOSTLE_E_INVALID);
    }
    settle_disagreement(cast);
}

void cast_give_back_levels(const struct cast *cast) {
    for (const struct role *role = cast->roles; role < cast->roles + cast->count; role++)
        if (role->level) holdings_give_back(role->member->holdings);
}

const struct role *cast_lead(const struct cast *cast) { return find_role(cast, false, NULL); }

bool cast_lacks_elders(const struct cast *cast) {
    if (find_role(cast, true, NULL)) return false;
    for (const struct role *role = cast->roles; role < cast->roles + cast->count; role++)
        if (role_is_late(role) && role->member->established) return true;
    return false;
}

bool cast_is_partial(const struct cast *cast) {
    for (const struct role *role = cast->roles; role < cast->roles + cast->count; role++)
        if (role_is_late(role) || (role->kind == ROLE_REFUSED && role->member->established)) return true;
    return cast->has_absentee;
}
