/* The agents of the benchmark scenes: starting state, steering, and the game logic between frames. */
#include "client/ctl/bench/scene.h"

#include <math.h>
#include <stdbool.h>

#include "client/ctl/bench/town_layout.h"
#include "shm/base/integer_hash.h"

const char *const scene_names[ALL_SCENE_COUNT] = {
    "march", "clash",  "swarm",  "press",  "camp",     "siege",  "town-camp", "patrol",    "battle", "churn",
    "sizes", "clumps", "flyers", "allies", "friction", "events", "heights",   "unordered", "y-up"};

struct point {
    double x, y;
};

/* ---- Random numbers and lattices */

/* Each agent has eight random numbers, and each of them has one use. */
enum random_use {
    RANDOM_RADIUS,
    RANDOM_JITTER_X,
    RANDOM_JITTER_Y,
    RANDOM_AHEAD,
    RANDOM_SIDEWAYS,
    RANDOM_MASS,
    RANDOM_TEAM,
    RANDOM_SQUAD
};

/* Returns a number in [0, 1) that depends only on the arguments. */
static double uniform(uint32_t index, enum random_use use) {
    const uint64_t bits = mix64((8 * (uint64_t)index + (uint64_t)use + 1) * GOLDEN_GAMMA);
    return (double)(bits >> 40) / (1 << 24);
}

static struct point jittered(double x, double y, double max_jitter, uint32_t index) {
    return (struct point){x + max_jitter * (2.0 * uniform(index, RANDOM_JITTER_X) - 1.0),
                          y + max_jitter * (2.0 * uniform(index, RANDOM_JITTER_Y) - 1.0)};
}

/* Maps an agent's index to its site in the starting lattice, so that neighbours in the array are not
 * neighbours in space. A prime stride visits every site unless it divides the count, and no count that a
 * world can hold is a multiple of both of these primes. */
static uint32_t site_of(uint32_t index, uint32_t count) {
    const uint64_t stride = count % 7919 != 0 ? 7919 : 7927;
    return (uint32_t)(stride * index % count);
}

/* Returns the side of the smallest square lattice with at least `count` sites. */
static uint32_t lattice_side(uint32_t count) { return (uint32_t)ceil(sqrt((double)count)); }

static void move_to(jostle_agent *agent, struct point position) {
    agent->position[0] = position.x;
    agent->position[1] = position.y;
}

static jostle_handoff handoff_for(struct point desired) {
    return (jostle_handoff){.desired_velocity = {(float)desired.x, (float)desired.y, 0.0f},
                            .max_acceleration = 10.0f};
}

/* ---- march, clash and swarm */

enum { CLASH_RANKS = 40 };
#define MARCH_JITTER_M 0.2

static struct point march_site(uint32_t site, uint32_t side) {
    const uint32_t column = site % side, row = site / side;
    return (struct point){1.5 * (column - side / 2.0), 1.5 * (row - side / 2.0)};
}

static struct point march_start(uint32_t index, uint32_t count) {
    const struct point centre = march_site(site_of(index, count), lattice_side(count));
    return jittered(centre.x, centre.y, MARCH_JITTER_M, index);
}

static double marching_speed(uint32_t index) { return 1.2 + 0.6 * uniform(index, RANDOM_AHEAD); }

/* Returns 1 for an agent of the eastern army, and -1 for one of the western army. */
static double clash_side(uint32_t index, uint32_t count) {
    return site_of(index, count) % 2 == 1 ? 1.0 : -1.0;
}

static struct point clash_start(uint32_t index, uint32_t count) {
    const uint32_t in_army = site_of(index, count) / 2, rank = in_army % CLASH_RANKS,
                   row = in_army / CLASH_RANKS;
    return jittered(clash_side(index, count) * (2 + rank), row - count / (4.0 * CLASH_RANKS), 0.08, index);
}

/* A hexagonal lattice, in which the agents almost touch. */
static struct point swarm_start(uint32_t index, uint32_t site, uint32_t site_count) {
    const uint32_t side = lattice_side(site_count), column = site % side, row = site / side;
    return jittered(0.84 * (column - side / 2.0 + (row % 2) / 2.0), 0.73 * (row - side / 2.0), 0.01, index);
}

/* 3 m/s toward the centre, and slower within 1 m of it. */
static struct point swarm_velocity(struct point centre, const jostle_agent *agent) {
    const double x = agent->position[0] - centre.x, y = agent->position[1] - centre.y;
    const double distance = sqrt(x * x + y * y);
    const double scale = -3.0 / (distance > 1.0 ? distance : 1.0);
    return (struct point){scale * x, scale * y};
}

/* ---- siege. town_layout.h describes the town. */

enum { SECTOR_COLUMNS = 44, AGENTS_PER_INSIDER = 5 };
#define CLEARANCE_M 0.45
#define STREET_HALF_WIDTH_M 2.0

/* True if an agent at the point, which is relative to its sector's gate, touches no house or obstacle. */
static bool is_clear(struct point point) {
    const double engine_extent = SIEGE_ENGINE_EXTENT_M + CLEARANCE_M,
                 house_extent = HOUSE_EXTENT_M + CLEARANCE_M;
    if (fabs(fabs(point.x) - SIEGE_ENGINE_X_M) < engine_extent &&
        fabs(point.y + SIEGE_ENGINE_Y_M) < engine_extent)
        return false;
    const double first_lot_y = point.y < 0.0 ? -SUBURB_GAP_M : TOWN_GAP_M;
    const double depth = fabs(point.y) - fabs(first_lot_y);
    if (depth < 0.0 || depth > LOT_ROWS * LOT_WIDTH_M) return true;

    /* These are relative to the centre of the lot. */
    const double x = wrap(point.x + LOT_WIDTH_M / 2.0, LOT_WIDTH_M);
    const double y = wrap(point.y - first_lot_y + LOT_WIDTH_M / 2.0, LOT_WIDTH_M);
    for (int i = 0; i < PROPS_PER_LOT; i++) {
        const double dx = x - prop_offsets[i][0], dy = y - prop_offsets[i][1];
        if (sqrt(dx * dx + dy * dy) < PROP_RADIUS_M + CLEARANCE_M) return false;
    }
    return fabs(x) > house_extent || fabs(y) > house_extent;
}

/* Steps through a lattice that covers one side of a sector, row by row away from the wall. `side` is 1 for
 * north of the wall and -1 for south. */
static struct point next_clear_site(uint32_t *cursor, double side) {
    const double spacing = (double)SECTOR_WIDTH_M / SECTOR_COLUMNS;
    for (;;) {
        const uint32_t column = *cursor % SECTOR_COLUMNS, row = *cursor / SECTOR_COLUMNS;
        const struct point point = {spacing * (column + 0.5) - SECTOR_WIDTH_M / 2.0,
                                    side * (WALL_EXTENT_M + CLEARANCE_M + spacing * row)};
        ++*cursor;
        if (is_clear(point)) return point;
    }
}

static void put_on_terrain(jostle_agent *agent, struct point position) {
    move_to(agent, position);
    agent->position[2] = terrain_height(position.x, position.y) + 0.03;
}

/* One agent in five starts inside the wall. */
static void place_siege(jostle_agent *agents, uint32_t count) {
    const uint32_t sectors = sectors_for(count);
    uint32_t cursors[2] = {0, 0};
    struct point in_sector = {0.0, 0.0};
    for (uint32_t i = 0; i < count; i++) {
        const bool is_inside = i / sectors % AGENTS_PER_INSIDER == AGENTS_PER_INSIDER - 1;
        if (i % sectors == 0) in_sector = next_clear_site(&cursors[is_inside], is_inside ? 1.0 : -1.0);
        const uint32_t index = site_of(i, count);
        const struct point start =
            jittered(in_sector.x + filled_gate_x(i % sectors, sectors), in_sector.y, 0.03, index);
        put_on_terrain(&agents[index], start);
    }
}

/* 3 m/s: toward the nearest gate on the open ground before the wall, and elsewhere north along a street. */
static struct point siege_velocity(const jostle_agent *agent) {
    const double x = agent->position[0], y = agent->position[1];
    struct point direction = {-wrap(x, SECTOR_WIDTH_M), 1.0 - y};
    if (y < -SUBURB_GAP_M || y > 0.0) {
        const double from_street = wrap(x, LOT_WIDTH_M), outside = fabs(from_street) - STREET_HALF_WIDTH_M;
        direction = (struct point){outside <= 0.0 ? 0.0 : from_street > 0.0 ? -outside : outside, 3.0};
    }
    const double scale = 3.0 / sqrt(direction.x * direction.x + direction.y * direction.y);
    return (struct point){scale * direction.x, scale * direction.y};
}

/* ---- camp, town-camp and patrol */

enum { AGENTS_PER_WALKER = 20 };

/* Whether an agent is clear of the town wherever its jitter puts it. */
static bool is_camp_site(double x, double y) {
    bool clear = fabs(y) > WALL_EXTENT_M + CLEARANCE_M + MARCH_JITTER_M;
    for (int corner = 0; corner < 4; corner++)
        clear &=
            is_clear((struct point){wrap(x + (corner & 1 ? MARCH_JITTER_M : -MARCH_JITTER_M), SECTOR_WIDTH_M),
                                    y + (corner & 2 ? MARCH_JITTER_M : -MARCH_JITTER_M)});
    return clear;
}

/* The free sites of march's lattice, column by column from the west. 100,000 agents fill the town's width,
 * and reach about 60 m beyond its houses. More make the columns longer. */
static void place_town_camp(jostle_agent *agents, uint32_t count) {
    enum { COLUMNS = 666, MEAN_TAKEN_ROWS = 80, MIN_FREE_ROWS = 150 };
    const uint32_t rows =
        MEAN_TAKEN_ROWS + (count / COLUMNS > MIN_FREE_ROWS ? count / COLUMNS : MIN_FREE_ROWS);
    const double west = filled_gate_x(0, sectors_for(count)) - SECTOR_WIDTH_M / 2.0;
    for (uint32_t site = 0, placed = 0; placed < count; site++) {
        const uint32_t column = site / rows, row = site % rows;
        const struct point centre = {west + 1.5 * (column + 0.5), 1.5 * (row - rows / 2.0)};
        if (!is_camp_site(centre.x, centre.y)) continue;
        const uint32_t index = site_of(placed++, count);
        put_on_terrain(&agents[index], jittered(centre.x, centre.y, MARCH_JITTER_M, index));
    }
}

/* The walkers are the twentieth that were placed last, except in patrol. */
static void steer_camp(enum scene_kind kind, jostle_handoff *handoffs, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t index = kind == SCENE_TOWN_CAMP ? site_of(i, count) : i,
                       rank = kind == SCENE_TOWN_CAMP ? i : site_of(i, count);
        const bool walks = kind == SCENE_PATROL ? uniform(index, RANDOM_SQUAD) * AGENTS_PER_WALKER < 1.0
                                                : rank >= count - count / AGENTS_PER_WALKER;
        handoffs[index] = handoff_for((struct point){0.0, walks ? marching_speed(index) : 0.0});
    }
}

/* ---- sizes. Agents start in squads of k x k, with k from 1 to 9. Every squad fills a square of the same
 * size, so its agents' radius is proportional to 1 / k. */

enum { MAX_SQUAD_SIDE = 9 };
#define SQUAD_WIDTH_M 4.1
#define MAX_RADIUS_M 2.0
#define MEAN_RADIUS_M 0.375

/* The probability of k is proportional to 1 / k, so that each octave of radius covers about the same area. */
static uint32_t squad_side(uint32_t squad) {
    double total = 0.0;
    for (uint32_t k = 1; k <= MAX_SQUAD_SIDE; k++) total += 1.0 / k;
    double remaining = total * uniform(squad, RANDOM_SQUAD);
    for (uint32_t k = 1; k < MAX_SQUAD_SIDE; k++) {
        remaining -= 1.0 / k;
        if (remaining < 0.0) return k;
    }
    return MAX_SQUAD_SIDE;
}

/* Mass is proportional to the ground covered, so that the pressure in the jam is the same as in swarm. */
static void resize(jostle_agent *agent, double radius) {
    const double scale = radius / MEAN_RADIUS_M;
    agent->radius = (float)radius;
    agent->height = (float)(agent->height * scale);
    agent->mass = (float)(agent->mass * scale * scale);
}

static void place_sizes(jostle_agent *agents, uint32_t count) {
    uint32_t squad_count = 0;
    for (uint32_t placed = 0; placed < count; squad_count++)
        placed += squad_side(squad_count) * squad_side(squad_count);
    const uint32_t side = lattice_side(squad_count);
    for (uint32_t squad = 0, placed = 0; placed < count; squad++) {
        const uint32_t k = squad_side(squad), squad_column = squad % side, squad_row = squad / side;
        for (uint32_t member = 0; member < k * k && placed < count; member++) {
            const uint32_t index = site_of(placed++, count), column = member % k, row = member / k;
            const double x = squad_column - side / 2.0 + (column + 0.5) / k;
            const double y = squad_row - side / 2.0 + (row + 0.5) / k;
            move_to(&agents[index], jittered(SQUAD_WIDTH_M * x, SQUAD_WIDTH_M * y, 0.04 / k, index));
            resize(&agents[index], MAX_RADIUS_M / k * (1.0 - 0.1 * uniform(index, RANDOM_RADIUS)));
        }
    }
}

/* ---- clumps */

enum { CLUMP_COLUMNS = 10, CLUMP_COUNT = CLUMP_COLUMNS * CLUMP_COLUMNS };
#define CLUMP_SPACING_M 55e3
#define CLUMP_JITTER_M 10e3

/* Returns the centre of an agent's clump. One clump stays at the origin, where the core speed is measured. */
static struct point clump_centre(uint32_t index, uint32_t count) {
    const uint32_t clump = site_of(index, count) % CLUMP_COUNT;
    const int column = (int)(clump % CLUMP_COLUMNS) - CLUMP_COLUMNS / 2;
    const int row = (int)(clump / CLUMP_COLUMNS) - CLUMP_COLUMNS / 2;
    return jittered(CLUMP_SPACING_M * column, CLUMP_SPACING_M * row, column || row ? CLUMP_JITTER_M : 0.0,
                    clump);
}

static struct point clumps_start(uint32_t index, uint32_t count) {
    const struct point centre = clump_centre(index, count);
    const struct point offset =
        swarm_start(index, site_of(index, count) / CLUMP_COUNT, (count + CLUMP_COUNT - 1) / CLUMP_COUNT);
    return (struct point){centre.x + offset.x, centre.y + offset.y};
}

/* ---- flyers */

enum { AGENTS_PER_FLYER = 100 };
#define FLYER_SPEED_M_S 80.0
#define FLYER_MASS_KG 0.5f /* like a javelin; at 80 kg the flyers would scatter the jam within a second */

/* The jam stops a flyer within one frame, so the game puts it back on its course: to and fro along a line
 * segment of its own. The segments reach to 0.9 of the jam's radius, which is about 0.39 sqrt(count). */
static void move_flyers(jostle_agent *agents, uint32_t count, uint32_t frames_done) {
    const double half_length = 0.25 * sqrt((double)count);
    const double distance_flown = FLYER_SPEED_M_S * frames_done / SCENE_FRAMES_PER_S;
    for (uint32_t i = 0; i < count; i += AGENTS_PER_FLYER) {
        const struct point direction = jittered(0.0, 0.0, 1.0, i);
        const double length = sqrt(direction.x * direction.x + direction.y * direction.y);
        const double x = direction.x / length, y = direction.y / length;

        /* A round trip is four half lengths, over which the phase goes from -2 to 2. */
        const double phase = fmod(4.0 * uniform(i, RANDOM_AHEAD) + distance_flown / half_length, 4.0) - 2.0;
        const double along = half_length * (fabs(phase) - 1.0);
        const double across = half_length * (2.0 * uniform(i, RANDOM_SIDEWAYS) - 1.0);
        const double speed = phase < 0.0 ? -FLYER_SPEED_M_S : FLYER_SPEED_M_S;
        move_to(&agents[i], (struct point){along * x - across * y, along * y + across * x});
        agents[i].position[2] = 0.0;
        agents[i].velocity[0] = (float)(speed * x);
        agents[i].velocity[1] = (float)(speed * y);
        agents[i].velocity[2] = 0.0f;
        agents[i].carry = 0;
    }
}

/* ---- churn */

enum { AGENTS_PER_REPLACEMENT = 10 };

/* Shuffles the array (Fisher-Yates), and replaces every tenth agent. A new agent has the position and the
 * size of the one that it replaces, so the jam stays as dense. */
static void churn(jostle_agent *agents, uint32_t count, uint32_t frames_done) {
    const uint64_t last_id = (uint64_t)frames_done * count;
    for (uint32_t i = count; i > 1; i--) {
        jostle_agent *chosen = &agents[mix64((last_id + i) * GOLDEN_GAMMA) % i];
        const jostle_agent last = agents[i - 1];
        agents[i - 1] = *chosen;
        *chosen = last;
    }
    for (uint32_t i = 0; i < count; i += AGENTS_PER_REPLACEMENT) {
        agents[i].id = last_id + i + 1;
        agents[i].carry = 0;
    }
}

/* ---- All scenes */

bool scene_is_camp(enum scene_kind kind) {
    return kind == SCENE_CAMP || kind == SCENE_TOWN_CAMP || kind == SCENE_PATROL;
}

void scene_place(enum scene_kind kind, jostle_agent *agents, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        const struct point start = kind == SCENE_MARCH || scene_is_camp(kind) ? march_start(i, count)
                                   : kind == SCENE_CLASH                      ? clash_start(i, count)
                                   : kind == SCENE_CLUMPS                     ? clumps_start(i, count)
                                                          : swarm_start(i, site_of(i, count), count);
        const bool is_heavy = kind == SCENE_PRESS && uniform(i, RANDOM_MASS) < 0.1;
        const bool is_flyer = kind == SCENE_FLYERS && i % AGENTS_PER_FLYER == 0;
        agents[i] = (jostle_agent){
            .id = (uint64_t)i + 1,
            .position = {start.x, start.y, 0.0},
            .radius = (float)(0.35 + 0.05 * uniform(i, RANDOM_RADIUS)),
            .height = 1.8f,
            .mass = is_heavy ? 8000.0f : 80.0f,
        };
        if (is_flyer) agents[i].flags = JOSTLE_AGENT_FLYING, agents[i].mass = FLYER_MASS_KG;
        if (kind == SCENE_HEIGHTS) agents[i].height = (float)(1.0 + 2.0 * uniform(i, RANDOM_MASS));
        if (kind == SCENE_UNORDERED) agents[i].id = mix64(agents[i].id);
    }
    if (kind == SCENE_SIEGE || kind == SCENE_BATTLE) place_siege(agents, count);
    if (kind == SCENE_BATTLE) battle_enlist(agents, count);
    if (kind == SCENE_TOWN_CAMP) place_town_camp(agents, count);
    if (kind == SCENE_ALLIES) scene_assign_teams(kind, agents, count);
    if (kind == SCENE_SIZES) place_sizes(agents, count);
}

uint32_t scene_site(uint32_t index, uint32_t count) { return site_of(index, count); }

void scene_jitter(uint32_t index, double max_jitter, double offset[2]) {
    const struct point point = jittered(0.0, 0.0, max_jitter, index);
    offset[0] = point.x;
    offset[1] = point.y;
}

void scene_assign_teams(enum scene_kind kind, jostle_agent *agents, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        const bool is_second =
            kind == SCENE_CLASH ? clash_side(i, count) > 0.0 : uniform(i, RANDOM_TEAM) < 0.5;
        agents[i].team = is_second ? 2 : 1;
    }
}

static struct point desired_velocity(enum scene_kind kind, const jostle_agent *agent, uint32_t index,
                                     uint32_t count) {
    if (kind == SCENE_MARCH)
        return (struct point){marching_speed(index), 0.8 * uniform(index, RANDOM_SIDEWAYS) - 0.4};
    if (kind == SCENE_CLASH) return (struct point){-4.0 * clash_side(index, count), 0.0};
    if (kind == SCENE_SIEGE) return siege_velocity(agent);
    return swarm_velocity(kind == SCENE_CLUMPS ? clump_centre(index, count) : (struct point){0.0, 0.0},
                          agent);
}

void scene_steer(enum scene_kind kind, const jostle_agent *agents, jostle_handoff *handoffs, uint32_t count) {
    if (scene_is_camp(kind))
        steer_camp(kind, handoffs, count);
    else if (kind == SCENE_BATTLE)
        battle_steer(agents, handoffs, count);
    else
        for (uint32_t i = 0; i < count; i++)
            handoffs[i] = handoff_for(desired_velocity(kind, &agents[i], i, count));
}

void scene_advance(enum scene_kind kind, jostle_agent *agents, uint32_t count, uint32_t frames_done) {
    if (kind == SCENE_CHURN) churn(agents, count, frames_done);
    if (kind == SCENE_FLYERS) move_flyers(agents, count, frames_done);
}

jostle_query scene_query(const jostle_agent *agent) {
    const double *feet = agent->position;
    return (jostle_query){.position = {feet[0], feet[1], feet[2] + (double)agent->height / 2.0},
                          .distance = 5.0f,
                          .filter = {.team = agent->team, .team_rule = JOSTLE_TEAM_ENEMIES},
                          .kind = JOSTLE_QUERY_NEAREST,
                          .max_hits = 1};
}
