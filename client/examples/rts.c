/* A siege, played by two lockstep peers that predict and roll back. Both run in this process, each with its
 * own world, and a player's commands reach the other peer some ticks late. docs/guide/rts.md explains it.
 *
 * With --desync, one peer has a bug. The peers then save their flight recordings, and the exit code is 1. */
#include <inttypes.h>
#include <jostle.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(jostle_status status) {
    if (status == JOSTLE_OK) return;
    (void)fprintf(stderr, "%s\n", jostle_last_error());
    exit(2);
}

/* ---- The scenario. The attackers come from x = 0, and the wall crosses the whole map. */

enum { TICKS_PER_S = 30, LAST_TICK = 45 * TICKS_PER_S };
enum { COLUMNS = 81, ROWS = 37, HILL_M = 2, WALL_X = 50, WALL_PIECES = 9, WALL_HEALTH = 400 };
enum { TERRAIN_LAYER = 1 << 0, WALL_LAYER = 1 << 1 };
enum team { ATTACKERS = 1, DEFENDERS, WILDLIFE };
enum weapon { SWORD, BOW, RAM, SHELL, UNARMED };

/* A weapon is a query. Its position is relative to the feet of the unit that carries it. */
enum { AT_UNITS = JOSTLE_QUERY_IN_SIGHT, AT_WALLS = JOSTLE_QUERY_FIND_GEOMETRY | JOSTLE_QUERY_SKIP_AGENTS };
static const struct {
    jostle_query query;
    int damage, reload_ticks;
} weapons[] = {
    [SWORD] = {{.position = {0, 0, 1}, .distance = 1.5f, .flags = AT_UNITS}, 25, 20},
    [BOW] = {{.position = {0, 0, 1}, .distance = 18, .flags = AT_UNITS}, 20, 45},
    [RAM] = {{.position = {0, 0, 1}, .distance = 2, .flags = AT_WALLS, .geometry_mask = WALL_LAYER}, 100, 30},
    [SHELL] = {.damage = 220},
};

enum squad { VANGUARD, BOWMEN, SIEGE_RAM, PICKET, GARRISON, WATCH, SHEEP, SQUADS };
static const struct {
    enum team team;
    enum weapon weapon;
    int ranks, files, health;
    float radius, mass;
    double start[3];
} squads[SQUADS] = {
    [VANGUARD] = {ATTACKERS, SWORD, 6, 8, 100, 0.4f, 80, {15, 18, 0}},
    [BOWMEN] = {ATTACKERS, BOW, 2, 8, 60, 0.4f, 70, {7, 18, 0}},
    [SIEGE_RAM] = {ATTACKERS, RAM, 1, 1, 900, 0.9f, 600, {3, 18, 0}},
    [PICKET] = {DEFENDERS, SWORD, 2, 8, 100, 0.4f, 80, {46, 18, HILL_M}},
    [GARRISON] = {DEFENDERS, SWORD, 2, 8, 100, 0.4f, 80, {64, 18, HILL_M}},
    [WATCH] = {DEFENDERS, BOW, 1, 8, 60, 0.4f, 70, {69, 18, HILL_M}},
    [SHEEP] = {WILDLIFE, UNARMED, 2, 3, 20, 0.4f, 50, {15, 29, 0}},
};

/* A player's whole input for one tick. This is all that the peers exchange, besides checksums. */
struct command {
    enum { WAIT, MOVE, FIRE } verb;
    enum squad squad;
    uint16_t x, y;
};

/* These stand in for the two players. */
static const struct command script[2][LAST_TICK + 1] = {
    {[10] = {MOVE, VANGUARD, 42, 18},
     [20] = {MOVE, BOWMEN, 33, 18},
     [240] = {MOVE, SIEGE_RAM, 72, 18},
     [400] = {MOVE, VANGUARD, 43, 9},
     [480] = {FIRE, .x = 48, .y = 28},
     [800] = {MOVE, VANGUARD, 72, 18},
     [820] = {FIRE, .x = 60, .y = 22},
     [860] = {MOVE, BOWMEN, 58, 18}},
    {[60] = {MOVE, PICKET, 34, 18}, [477] = {MOVE, WATCH, 66, 18}, [740] = {MOVE, GARRISON, 58, 18}},
};

static jostle_level *create_terrain(jostle_world *world) {
    static float heights[ROWS][COLUMNS];
    for (int row = 0; row < ROWS; row++)
        for (int x = 20; x < COLUMNS; x++) heights[row][x] = x < 40 ? (float)(x - 20) * HILL_M / 20 : HILL_M;
    const jostle_heightfield field = {
        .spacing = {1, 1}, .columns = COLUMNS, .rows = ROWS, .heights = heights[0], .layer = TERRAIN_LAYER};
    const jostle_geometry geometry = {
        .size = sizeof geometry, .heightfield_count = 1, .heightfields = &field};
    jostle_level *level;
    check(jostle_create_level(world, &geometry, &level));
    return level;
}

static jostle_obstacle wall_piece(uint32_t index) {
    return (jostle_obstacle){.id = index + 1,
                             .shape = JOSTLE_SHAPE_BOX,
                             .position = {WALL_X, 2 + 4 * index, HILL_M},
                             .half_extents = {0.5f, 2, 4},
                             .layer = WALL_LAYER};
}

static const jostle_obstacle keep = {.shape = JOSTLE_SHAPE_CYLINDER,
                                     .position = {72, 18, HILL_M},
                                     .half_extents = {6, 6, 3},
                                     .flags = JOSTLE_OBSTACLE_SENSOR};

/* ---- The simulation */

enum { MAX_UNITS = 128, NO_QUERY = INT32_MAX };
enum {
    CRATER_RADIUS = 2,
    CRATER_WIDTH = 2 * CRATER_RADIUS + 1,
    CRATER_SAMPLES = CRATER_WIDTH * CRATER_WIDTH
};

struct unit {
    enum squad squad;
    int health, reload_ticks;
    bool has_reached_keep;
};

/* Everything that a tick changes, so that a copy is a snapshot. The unit at index i has the id i + 1. */
struct battle {
    uint32_t count;
    struct unit units[MAX_UNITS];
    jostle_agent agents[MAX_UNITS];
    jostle_order orders[MAX_UNITS];
    jostle_goal goals[SQUADS];
    int wall_health[WALL_PIECES];
    jostle_level *terrain;
    struct shell {
        bool is_falling;
        uint32_t column, row;         /* of the crater's first sample */
        float ground[CRATER_SAMPLES]; /* the heights there */
    } shell;
    int kills[UNARMED], breaches, in_keep;
    struct checksum {
        uint64_t hash, input_hash;
    } checksum;
};

static void deploy(struct battle *battle, enum squad squad) {
    const int ranks = squads[squad].ranks, files = squads[squad].files;
    const double *start = squads[squad].start;
    battle->goals[squad] = (jostle_goal){.id = squad + 1, .position = {start[0], start[1], start[2]}};
    for (int place = 0; place < ranks * files; place++) {
        const int rank = place / files, file = place % files;
        const float x = 0.625f * (float)(2 * rank + 1 - ranks), y = 0.625f * (float)(2 * file + 1 - files);
        const uint32_t i = battle->count++;
        battle->units[i] = (struct unit){.squad = squad, .health = squads[squad].health};
        battle->orders[i] = (jostle_order){.goal = squad + 1, .speed = 3, .offset = {x, y}};
        battle->agents[i] = (jostle_agent){.id = i + 1,
                                           .position = {start[0] + x, start[1] + y, start[2]},
                                           .radius = squads[squad].radius,
                                           .height = 1.8f,
                                           .mass = squads[squad].mass,
                                           .team = (uint16_t)squads[squad].team};
    }
}

static void move_squad(struct battle *battle, struct command command) {
    jostle_goal *goal = &battle->goals[command.squad];
    *goal = (jostle_goal){.id = goal->id, .position = {command.x, command.y, HILL_M}};
    for (uint32_t i = 0; i < battle->count; i++)
        if (battle->units[i].squad == command.squad) battle->orders[i].memory = 0;
}

static jostle_frame *begin_frame(jostle_world *world, const struct battle *battle, uint32_t tick) {
    jostle_frame *frame;
    check(jostle_begin_frame(world, &frame));
    frame->dt = 1.0f / TICKS_PER_S;
    frame->game_tick = tick;
    frame->flags = JOSTLE_FRAME_HASH_INPUTS;
    frame->level = battle->terrain;
    frame->hostilities[frame->hostility_count++] =
        (jostle_hostility){.team = ATTACKERS, .other_team = DEFENDERS};
    frame->profiles[frame->profile_count++] = jostle_default_profile(1);
    frame->profiles[0].flags |= JOSTLE_PROFILE_AVOIDS;
    frame->obstacles[frame->obstacle_count++] = keep;
    for (uint32_t i = 0; i < WALL_PIECES; i++)
        if (battle->wall_health[i] > 0) frame->obstacles[frame->obstacle_count++] = wall_piece(i);
    frame->goal_count = SQUADS;
    memcpy(frame->goals, battle->goals, sizeof battle->goals);
    frame->agent_count = battle->count;
    for (uint32_t i = 0; i < battle->count; i++) {
        frame->agents[i] = battle->agents[i];
        frame->handoffs[i] = (jostle_handoff){.max_acceleration = 12};
        frame->orders[i] = battle->orders[i];
        if (battle->units[i].reload_ticks > 0) frame->orders[i].speed = 0; /* it stands to fight */
    }
    return frame;
}

static const jostle_hit *first_hit(const jostle_output *output, uint32_t query) {
    const bool has_hit = query != NO_QUERY && output->answers[query].hit_count > 0;
    return has_hit ? &output->hits[output->answers[query].first_hit] : NULL;
}

static void hurt(struct battle *battle, uint64_t id, enum weapon weapon, float strength) {
    struct unit *unit = &battle->units[id - 1];
    if (unit->health <= 0) return;
    unit->health -= (int)(strength * (float)weapons[weapon].damage);
    if (unit->health > 0) return;
    battle->agents[id - 1].flags |= JOSTLE_AGENT_DISABLED;
    battle->kills[weapon]++;
}

/* Returns the index of the unit's query, or NO_QUERY if it cannot attack in this tick. */
static uint32_t aim(jostle_frame *frame, const struct unit *unit, const jostle_agent *agent) {
    const enum weapon weapon = squads[unit->squad].weapon;
    if (weapon == UNARMED || unit->health <= 0 || unit->reload_ticks > 0) return NO_QUERY;
    jostle_query query = weapons[weapon].query;
    query.kind = JOSTLE_QUERY_NEAREST;
    query.flags |= JOSTLE_QUERY_FROM_AGENT;
    query.filter = (jostle_filter){.ignore_id = agent->id, .team_rule = JOSTLE_TEAM_HOSTILE};
    uint32_t index;
    check(jostle_add_query(frame, &query, &index));
    return index;
}

static void strike(struct battle *battle, struct unit *unit, const jostle_hit *target) {
    const enum weapon weapon = squads[unit->squad].weapon;
    if (unit->reload_ticks > 0) unit->reload_ticks--;
    if (!target) return;
    unit->reload_ticks = weapons[weapon].reload_ticks;
    if (target->kind == JOSTLE_KIND_AGENT) {
        hurt(battle, target->id, weapon, 1);
    } else {
        int *health = &battle->wall_health[target->id - 1];
        *health -= weapons[weapon].damage;
        battle->breaches += *health <= 0;
    }
}

/* A shell is aimed in one tick, which finds the ground under it, and lands in the next. Returns the index of
 * the first query. */
static uint32_t aim_shell(jostle_frame *frame, struct shell *shell, struct command command) {
    *shell = (struct shell){.column = command.x - CRATER_RADIUS, .row = command.y - CRATER_RADIUS};
    const uint32_t first_query = frame->query_count;
    for (uint32_t row = shell->row; row < shell->row + CRATER_WIDTH; row++)
        for (uint32_t column = shell->column; column < shell->column + CRATER_WIDTH; column++) {
            const jostle_query query = {
                .kind = JOSTLE_QUERY_GROUND, .position = {column, row}, .geometry_mask = TERRAIN_LAYER};
            check(jostle_add_query(frame, &query, NULL));
        }
    return first_query;
}

static void launch_shell(struct shell *shell, const jostle_output *output, uint32_t first_query) {
    for (uint32_t i = 0; i < CRATER_SAMPLES; i++) {
        const jostle_hit *ground = first_hit(output, first_query + i);
        if (!ground) return; /* the crater would not be wholly on the map */
        shell->ground[i] = (float)ground->point[2];
    }
    shell->is_falling = true;
}

static void land_shell(jostle_frame *frame, struct battle *battle) {
    struct shell *shell = &battle->shell;
    const jostle_blast blast = {.position = {shell->column + CRATER_RADIUS, shell->row + CRATER_RADIUS,
                                             shell->ground[CRATER_SAMPLES / 2] + 0.5},
                                .radius = 5,
                                .impulse = 400,
                                .lift = 200,
                                .flags = JOSTLE_BLAST_SHIELDED | JOSTLE_BLAST_REPORTS};
    check(jostle_add_blast(frame, &blast));

    static const float bowl[CRATER_WIDTH] = {0.4f, 0.8f, 0.9f, 0.8f, 0.4f};
    float heights[CRATER_SAMPLES];
    for (uint32_t i = 0; i < CRATER_SAMPLES; i++)
        heights[i] = shell->ground[i] - bowl[i / CRATER_WIDTH] * bowl[i % CRATER_WIDTH];
    const jostle_patch crater = {.heights = heights,
                                 .column = shell->column,
                                 .row = shell->row,
                                 .columns = CRATER_WIDTH,
                                 .rows = CRATER_WIDTH};
    /* The old terrain stays as it is, for the snapshots that name it. */
    check(jostle_patch_level(battle->terrain, &crater, 1, &battle->terrain));
    frame->level = battle->terrain;
    shell->is_falling = false;
}

static void handle_event(struct battle *battle, const jostle_event *event) {
    struct unit *unit = &battle->units[event->id - 1];
    if (event->other_kind == JOSTLE_KIND_BLAST) hurt(battle, event->id, SHELL, event->strength);
    if (event->other_kind == JOSTLE_KIND_SENSOR_ENTERED && squads[unit->squad].team == ATTACKERS) {
        battle->in_keep += !unit->has_reached_keep;
        unit->has_reached_keep = true;
    }
}

/* The next state depends only on the last one and on the commands. Only the attacker has a catapult. */
static void simulate(jostle_world *world, struct battle *battle, const struct command commands[2],
                     uint32_t tick) {
    for (int player = 0; player < 2; player++)
        if (commands[player].verb == MOVE) move_squad(battle, commands[player]);
    jostle_frame *frame = begin_frame(world, battle, tick);
    if (battle->shell.is_falling) land_shell(frame, battle);
    const uint32_t survey =
        commands[0].verb == FIRE ? aim_shell(frame, &battle->shell, commands[0]) : NO_QUERY;
    const uint32_t count = battle->count;
    uint32_t queries[MAX_UNITS];
    for (uint32_t i = 0; i < count; i++) queries[i] = aim(frame, &battle->units[i], &battle->agents[i]);

    uint64_t sequence;
    const jostle_output *output;
    check(jostle_submit(world, &sequence));
    check(jostle_wait(world, sequence, -1, &output));

    jostle_apply(battle->agents, output->results, count);
    for (uint32_t i = 0; i < count; i++) {
        battle->orders[i].memory = output->orders[i].memory;
        strike(battle, &battle->units[i], first_hit(output, queries[i]));
    }
    for (uint32_t i = 0; i < output->event_count; i++) handle_event(battle, &output->events[i]);
    if (survey != NO_QUERY) launch_shell(&battle->shell, output, survey);
    battle->checksum = (struct checksum){output->hash, output->input_hash};
}

/* ---- Lockstep with rollback */

enum { LATENCY_TICKS = 5, HISTORY = 16, BUG_TICK = 300 };
_Static_assert(HISTORY > 2 * LATENCY_TICKS + 1, "a tick is kept until the other peer's checksum has arrived");

struct packet {
    uint32_t tick, confirmed_tick;
    struct command command;   /* for `tick` */
    struct checksum checksum; /* of `confirmed_tick` */
};

struct peer {
    int player; /* 0 attacks, and 1 defends */
    bool has_bug;
    jostle_world *world;
    uint32_t tick, confirmed_tick; /* the last one played, and the last for which it has both commands */
    struct command commands[LAST_TICK + 1][2]; /* one that has not arrived is predicted to be WAIT */
    struct battle history[HISTORY];
    int rollbacks, craters_undone;
};

static struct battle *after(struct peer *peer, uint32_t tick) { return &peer->history[tick % HISTORY]; }

static bool made_crater(struct peer *peer, uint32_t tick) {
    return after(peer, tick)->terrain != after(peer, tick - 1)->terrain;
}

static void open_peer(struct peer *peer) {
    const jostle_options options = {.size = sizeof options,
                                    .solver = JOSTLE_SOLVER_PBD,
                                    .substeps = 4,
                                    .gravity = 9.81f,
                                    .max_agents = MAX_UNITS,
                                    .max_goals = SQUADS,
                                    .max_hostilities = 1,
                                    .max_queries = MAX_UNITS + CRATER_SAMPLES,
                                    .max_hits = MAX_UNITS + CRATER_SAMPLES,
                                    .max_events = 2 * MAX_UNITS,
                                    .flight_seconds = 5};
    check(jostle_open(&options, &peer->world));
    struct battle *battle = after(peer, 0);
    battle->terrain = create_terrain(peer->world);
    for (enum squad squad = 0; squad < SQUADS; squad++) deploy(battle, squad);
    for (int i = 0; i < WALL_PIECES; i++) battle->wall_health[i] = WALL_HEALTH;
}

static void play_until(struct peer *peer, uint32_t last_tick) {
    while (peer->tick < last_tick) {
        const uint32_t tick = ++peer->tick;
        struct battle *battle = after(peer, tick);
        *battle = *after(peer, tick - 1);
        if (peer->has_bug && tick == BUG_TICK) battle->agents[6].mass += 5;
        simulate(peer->world, battle, peer->commands[tick], tick);
    }
}

/* Plays again from `first_tick`, whose prediction was wrong. */
static void roll_back(struct peer *peer, uint32_t first_tick) {
    const uint32_t now = peer->tick;
    for (; peer->tick >= first_tick; peer->tick--) {
        if (!made_crater(peer, peer->tick)) continue;
        jostle_destroy_level(after(peer, peer->tick)->terrain);
        peer->craters_undone++;
    }
    play_until(peer, now);
    peer->rollbacks++;
}

/* Only confirmed ticks are reported, since a predicted death may be undone. */
static void narrate(uint32_t tick, const struct battle *before, const struct battle *now) {
    static const char *const names[] = {[SWORD] = "a sword", [BOW] = "an arrow", [SHELL] = "a shell"};
    for (enum weapon weapon = 0; weapon < UNARMED; weapon++)
        if (now->kills[weapon] > 0 && before->kills[weapon] == 0)
            printf("tick %4u: the first kill by %s\n", tick, names[weapon]);
    if (now->breaches > before->breaches) printf("tick %4u: the ram breaches the wall\n", tick);
    if (now->terrain != before->terrain) printf("tick %4u: a shell leaves a crater\n", tick);
    if (now->in_keep > 0 && before->in_keep == 0) printf("tick %4u: the attackers enter the keep\n", tick);
}

/* Packets must arrive in order. Returns false on a desync. */
static bool receive(struct peer *peer, const struct packet *packet) {
    const uint32_t tick = packet->tick;
    peer->commands[tick][!peer->player] = packet->command;
    if (packet->command.verb != WAIT) roll_back(peer, tick);
    peer->confirmed_tick = tick;
    if (peer->player == 0) narrate(tick, after(peer, tick - 1), after(peer, tick));
    /* No rollback can reach the terrain from before a confirmed crater. */
    if (made_crater(peer, tick)) jostle_destroy_level(after(peer, tick - 1)->terrain);

    const struct checksum ours = after(peer, packet->confirmed_tick)->checksum, theirs = packet->checksum;
    if (ours.hash == theirs.hash && ours.input_hash == theirs.input_hash) return true;
    printf("tick %4u: DESYNC: the inputs %s, and the results %s\n", packet->confirmed_tick,
           ours.input_hash == theirs.input_hash ? "agree" : "differ",
           ours.hash == theirs.hash ? "agree" : "differ");
    return false;
}

/* The player's own command takes effect at once. Returns the packet for the other peer. */
static struct packet advance(struct peer *peer, struct command command) {
    peer->commands[peer->tick + 1][peer->player] = command;
    play_until(peer, peer->tick + 1);
    return (struct packet){peer->tick, peer->confirmed_tick, command,
                           after(peer, peer->confirmed_tick)->checksum};
}

/* Stands in for the clock and the network. Returns false on a desync. */
static bool play_match(struct peer peers[2]) {
    static struct packet sent[2][LAST_TICK + 1];
    for (uint32_t now = 1; now <= LAST_TICK + LATENCY_TICKS; now++)
        for (int player = 0; player < 2; player++) {
            if (now > LATENCY_TICKS && !receive(&peers[player], &sent[!player][now - LATENCY_TICKS]))
                return false;
            if (now <= LAST_TICK) sent[player][now] = advance(&peers[player], script[player][now]);
        }
    /* No packet has carried the checksums of the last ticks. */
    const struct checksum a = after(&peers[0], LAST_TICK)->checksum,
                          b = after(&peers[1], LAST_TICK)->checksum;
    return a.hash == b.hash && a.input_hash == b.input_hash;
}

static void report(struct peer peers[2]) {
    const struct battle *battle = after(&peers[0], LAST_TICK);
    int alive[WILDLIFE + 1] = {0};
    for (uint32_t i = 0; i < battle->count; i++)
        alive[squads[battle->units[i].squad].team] += battle->units[i].health > 0;
    printf("killed: %d by swords, %d by arrows, %d by shells\n", battle->kills[SWORD], battle->kills[BOW],
           battle->kills[SHELL]);
    printf("alive: %d attackers, %d defenders, %d sheep\n", alive[ATTACKERS], alive[DEFENDERS],
           alive[WILDLIFE]);
    printf("reached the keep: %d attackers\n", battle->in_keep);
    for (int player = 0; player < 2; player++)
        printf("peer %d: hash %016" PRIx64 ", rollbacks %d, craters undone %d\n", player,
               after(&peers[player], LAST_TICK)->checksum.hash, peers[player].rollbacks,
               peers[player].craters_undone);
}

int main(int argc, char **argv) {
    const bool has_bug = argc == 2 && strcmp(argv[1], "--desync") == 0;
    if (argc > 1 && !has_bug) {
        (void)fputs("Usage: rts [--desync]\n", stderr);
        return 2;
    }
    static struct peer peers[2];
    peers[1].player = 1;
    peers[1].has_bug = has_bug;
    for (int player = 0; player < 2; player++) open_peer(&peers[player]);

    const bool is_in_sync = play_match(peers);
    if (is_in_sync) {
        report(peers);
    } else {
        const char *saved[2];
        check(jostle_save_flight_recording(peers[0].world, "attacker.jrec", &saved[0]));
        check(jostle_save_flight_recording(peers[1].world, "defender.jrec", &saved[1]));
        printf("saved the flight recordings; run: jostlectl diff %s %s\n", saved[0], saved[1]);
    }
    for (int player = 0; player < 2; player++) jostle_close(peers[player].world);
    return is_in_sync ? 0 : 1;
}
