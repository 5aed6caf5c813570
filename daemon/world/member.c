#include "daemon/world/member.h"

#include <stdlib.h>

#include "shm/validate/ranges.h"

struct member *member_create(const struct member_setup *setup, const int segment_fds[SEGMENT_COUNT],
                             struct error *error) {
    struct member *member = malloc(sizeof *member);
    if (!member) {
        error_set(error, "the daemon is out of memory");
        return NULL;
    }
    *member = (struct member){.shape = setup->shape,
                              .ring.layout = setup->layout,
                              .holdings = setup->holdings,
                              .last_level_id = setup->last_level_id,
                              .pid = setup->pid,
                              .wanted_members = setup->wanted_members,
                              .listener = setup->listener,
                              .solved = setup->standing.solved,
                              .pending_tick = setup->standing.pending_tick,
                              .has_results = setup->standing.has_results,
                              .established = setup->standing.has_results};
    for (enum segment_role role = SEGMENT_INPUT; role < SEGMENT_COUNT; role++) {
        if (!segment_map(segment_fds[role], role, setup->layout.segment_bytes[role], &member->segments[role],
                         error)) {
            member_destroy(member);
            return NULL;
        }
        member->ring.bases[role] = member->segments[role].base;
    }
    return member;
}

void member_destroy(struct member *member) {
    if (!member) return;
    for (int role = 0; role < SEGMENT_COUNT; role++) segment_release(&member->segments[role]);
    free(member);
}

enum member_state member_look(struct member *member, struct frame_header *header) {
    if (member->broken) return MEMBER_IDLE;
    const enum ring_outcome outcome = ring_take(&member->ring, member->solved, header);
    if (outcome == RING_BROKEN) {
        member->broken = true;
        member->listener.broken(member->listener.context);
    }
    if (outcome != RING_TAKEN) return MEMBER_IDLE;
    /* After a restart the game offers its levels anew, and the world is woken as each is built. */
    const uint64_t id = header->level_id;
    return id != 0 && id <= member->last_level_id && !holdings_have(member->holdings, id)
               ? MEMBER_AWAITS_LEVEL
               : MEMBER_READY;
}

static bool check_extra(const struct member *member, enum extra extra, uint32_t count, struct error *error) {
    const uint32_t room = member->shape.room[extra];
    if (count <= room) return true;
    const char *name = extra_rule(extra).name;
    return error_set(error, "the frame has %u %s, and the world was opened with max_%s %u", count, name, name,
                     room);
}

bool member_check_header(const struct member *member, const struct frame_header *header,
                         struct error *error) {
    const uint32_t laid_out = layout_section(&member->ring.layout, SECTION_PROFILES)->capacity;
    const uint32_t max_profiles = laid_out < MAX_PROFILES ? laid_out : MAX_PROFILES;
    if (header->agent_count > member->shape.max_agents)
        return error_set(error, "agent_count is %u, and the world was opened with max_agents %u",
                         header->agent_count, member->shape.max_agents);
    if (header->profile_count > max_profiles)
        return error_set(error, "profile_count is %u; it may be at most %u", header->profile_count,
                         max_profiles);
    if (header->reserved) return error_set(error, "the frame's reserved field is not 0");
    return check_extra(member, EXTRA_OBSTACLES, header->obstacle_count, error) &&
           check_extra(member, EXTRA_PUSHES, header->push_count, error) &&
           check_extra(member, EXTRA_BLASTS, header->blast_count, error) &&
           check_extra(member, EXTRA_QUERIES, header->query_count, error) && check_dt(header->dt, error);
}

struct solver_inquiry member_inquiry(const struct member *member, const struct frame_header *header,
                                     uint32_t first_agent) {
    const uint64_t sequence = member->solved + 1;
    return (struct solver_inquiry){.query_count = header->query_count,
                                   .hit_room = member->shape.room[EXTRA_HITS],
                                   .queries = ring_array(&member->ring, SECTION_QUERIES, sequence),
                                   .answers = ring_array(&member->ring, SECTION_ANSWERS, sequence),
                                   .hits = ring_array(&member->ring, SECTION_HITS, sequence),
                                   .first_agent = first_agent,
                                   .agent_count = header->agent_count};
}

void member_advance(struct member *member) {
    member->pending_tick = 0;
    if (ring_move_fence(&member->ring, ++member->solved)) member->listener.solved(member->listener.context);
}
