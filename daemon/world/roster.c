#include "daemon/world/roster.h"

#include <string.h>

void roster_init(struct roster *roster, const struct world_settings *settings, enum isa isa,
                 struct janitor *janitor) {
    *roster = (struct roster){.lock = PTHREAD_MUTEX_INITIALIZER,
                              .settings = *settings,
                              .isa = isa,
                              .janitor = janitor,
                              .roll.fd = -1};
}

void roster_destroy(struct roster *roster) {
    roll_close(&roster->roll);
    pthread_mutex_destroy(&roster->lock);
}

static uint32_t place_of(const struct lineup *lineup, const struct member *member) {
    uint32_t place = 0;
    while (place < lineup->count && lineup->members[place] != member) place++;
    return place;
}

static void copy_lineup(struct lineup *to, const struct lineup *from) {
    memcpy(to, from, offsetof(struct lineup, members) + from->count * sizeof(struct member *));
}

/* Under the lock. */
static void change_to(struct roster *roster, struct lineup *next) {
    struct workspace *old = roster->present.workspace;
    next->edition++;
    copy_lineup(&roster->present, next);
    if (old != next->workspace && old != roster->pinned.workspace) workspace_discard(old, roster->janitor);
}

static struct workspace *make_workspace(const struct roster *roster, const struct lineup *lineup,
                                        struct error *error) {
    return workspace_create(&roster->settings, roster->isa, lineup->members, lineup->count, error);
}

bool roster_add(struct roster *roster, const struct arrival *arrival, struct error *error) {
    struct lineup next = roster->present;
    next.members[next.count++] = arrival->member;
    if (arrival->tick > next.tick) next.tick = arrival->tick;
    next.workspace = make_workspace(roster, &next, error);
    if (!next.workspace) return false;
    pthread_mutex_lock(&roster->lock);
    change_to(roster, &next);
    roll_mark_present(&roster->roll, arrival->seat);
    pthread_mutex_unlock(&roster->lock);
    return true;
}

void roster_remove(struct roster *roster, struct member *member, struct chore *farewell) {
    struct lineup next = roster->present;
    next.count--;
    for (uint32_t i = place_of(&roster->present, member); i < next.count; i++)
        next.members[i] = next.members[i + 1];
    struct error unused;
    struct workspace *smaller = next.count > 0 ? make_workspace(roster, &next, &unused) : NULL;
    if (smaller || next.count == 0) next.workspace = smaller;

    pthread_mutex_lock(&roster->lock);
    if (place_of(&roster->pinned, member) < roster->pinned.count)
        member->farewell = farewell;
    else
        janitor_add(roster->janitor, farewell);
    change_to(roster, &next);
    pthread_mutex_unlock(&roster->lock);
}

void roster_set_roll(struct roster *roster, const struct roll *roll) {
    pthread_mutex_lock(&roster->lock);
    roll_close(&roster->roll);
    roster->roll = *roll;
    pthread_mutex_unlock(&roster->lock);
}

int roster_issue_seat(struct roster *roster, uint32_t pid, uint32_t *seat) {
    pthread_mutex_lock(&roster->lock);
    const int fd = roll_issue_seat(&roster->roll, pid, seat);
    pthread_mutex_unlock(&roster->lock);
    return fd;
}

bool roster_has_absentee(struct roster *roster) { return roster_attendance(roster).has_absentee; }

void roster_pin(struct roster *roster) {
    pthread_mutex_lock(&roster->lock);
    copy_lineup(&roster->pinned, &roster->present);
    pthread_mutex_unlock(&roster->lock);
}

void roster_unpin(struct roster *roster) {
    struct lineup *pinned = &roster->pinned;
    pthread_mutex_lock(&roster->lock);
    for (uint32_t i = 0; i < pinned->count; i++)
        if (pinned->members[i]->farewell) janitor_add(roster->janitor, pinned->members[i]->farewell);
    if (pinned->workspace != roster->present.workspace) workspace_discard(pinned->workspace, roster->janitor);
    pinned->count = 0;
    pinned->workspace = NULL;
    pthread_mutex_unlock(&roster->lock);
}

struct attendance roster_attendance(struct roster *roster) {
    struct attendance attendance = {.absentee_pid = 0};
    pthread_mutex_lock(&roster->lock);
    attendance.changed = roster->pinned.edition != roster->present.edition;
    attendance.has_absentee = roll_find_absentee(&roster->roll, &attendance.absentee_pid);
    pthread_mutex_unlock(&roster->lock);
    return attendance;
}
