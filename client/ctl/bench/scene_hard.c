#include "client/ctl/bench/scene_hard.h"

/* Of sizes: a squad is 1 to 9 files of as many agents, and fills a square plot whatever their number. */
enum { MAX_SQUAD_FILES = 9 };
#define PLOT_M 4.1
#define LARGEST_RADIUS_M 2.0
#define USUAL_RADIUS_M 0.375

enum { CLUMPS_ACROSS = 10, CLUMPS = CLUMPS_ACROSS * CLUMPS_ACROSS };
#define CLUMP_PITCH_M 55e3
#define CLUMP_STRAY_M 10e3

enum { AGENTS_PER_FLYER = 100, AGENTS_PER_NEWCOMER = 10 };
#define FLYER_SPEED_M_S 80.0
#define FLYER_KG 0.5f

/* The odds of k files go as 1 / k, which gives each octave of radius about the same area. */
static uint32_t files_of(uint32_t squad) {
    double total = 0.0;
    for (uint32_t files = 1; files <= MAX_SQUAD_FILES; files++) total += 1.0 / files;
    double left = total * uniform(squad, DRAW_SQUAD);
    for (uint32_t files = 1; files < MAX_SQUAD_FILES; files++) {
        left -= 1.0 / files;
        if (left < 0.0) return files;
    }
    return MAX_SQUAD_FILES;
}

static uint32_t squads_for(uint32_t count) {
    uint32_t squads = 0;
    for (uint32_t placed = 0; placed < count; squads++) placed += files_of(squads) * files_of(squads);
    return squads;
}

static void move_to(jostle_agent *agent, struct point start) {
    agent->position[0] = start.x;
    agent->position[1] = start.y;
}

/* Mass goes with the ground that it covers, so the jam bears the same load as that of swarm. */
static void resize(jostle_agent *agent, double radius) {
    const double scale = radius / USUAL_RADIUS_M;
    agent->radius = (float)radius;
    agent->height = (float)(agent->height * scale);
    agent->mass = (float)(agent->mass * scale * scale);
}

void hard_place_sizes(jostle_agent *agents, uint32_t count) {
    const uint32_t side = side_for(squads_for(count));
    for (uint32_t squad = 0, placed = 0; placed < count; squad++) {
        const uint32_t files = files_of(squad), column = squad % side, row = squad / side;
        for (uint32_t member = 0; member < files * files && placed < count; member++) {
            const uint32_t index = site_of(placed++, count), file = member % files, rank = member / files;
            const double x = column - side / 2.0 + (file + 0.5) / files;
            const double y = row - side / 2.0 + (rank + 0.5) / files;
            move_to(&agents[index], jittered(PLOT_M * x, PLOT_M * y, 0.04 / files, index));
            resize(&agents[index], LARGEST_RADIUS_M / files * (1.0 - 0.1 * uniform(index, DRAW_RADIUS)));
        }
    }
}

/* One stays at the origin, where the core speed is measured. */
struct point hard_clump_centre(uint32_t index, uint32_t count) {
    const uint32_t clump = site_of(index, count) % CLUMPS;
    const int column = (int)(clump % CLUMPS_ACROSS) - CLUMPS_ACROSS / 2;
    const int row = (int)(clump / CLUMPS_ACROSS) - CLUMPS_ACROSS / 2;
    return jittered(CLUMP_PITCH_M * column, CLUMP_PITCH_M * row, column || row ? CLUMP_STRAY_M : 0.0, clump);
}

void hard_place_clumps(jostle_agent *agents, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        const struct point centre = hard_clump_centre(i, count);
        const struct point start = swarm_start(i, site_of(i, count) / CLUMPS, (count + CLUMPS - 1) / CLUMPS);
        move_to(&agents[i], (struct point){centre.x + start.x, centre.y + start.y});
    }
}

/* They weigh what a javelin does: at a man's weight they would blow the jam apart within a second. */
void hard_place_flyers(jostle_agent *agents, uint32_t count) {
    for (uint32_t i = 0; i < count; i += AGENTS_PER_FLYER) {
        agents[i].flags = JOSTLE_AGENT_FLYING;
        agents[i].mass = FLYER_KG;
    }
}

/* The jam stops a flyer within a frame, so the game puts it back on its course: to and fro along a line of
 * its own. The lines reach to nine tenths of the radius of the jam, which is about 0.39 sqrt(count). */
void hard_drive_flyers(jostle_agent *agents, uint32_t count, uint32_t frames_done) {
    const double reach = 0.25 * sqrt((double)count);
    const double flown = FLYER_SPEED_M_S * frames_done / SCENE_FRAMES_PER_S;
    for (uint32_t i = 0; i < count; i += AGENTS_PER_FLYER) {
        const struct point way = jittered(0.0, 0.0, 1.0, i);
        const double length = sqrt(way.x * way.x + way.y * way.y), x = way.x / length, y = way.y / length;
        const double lap = 4.0 * uniform(i, DRAW_PACE) + flown / reach, phase = fmod(lap, 4.0) - 2.0;
        const double along = reach * (fabs(phase) - 1.0),
                     aside = reach * (2.0 * uniform(i, DRAW_DRIFT) - 1.0);
        const double speed = phase < 0.0 ? -FLYER_SPEED_M_S : FLYER_SPEED_M_S;
        move_to(&agents[i], (struct point){along * x - aside * y, along * y + aside * x});
        agents[i].position[2] = 0.0;
        agents[i].velocity[0] = (float)(speed * x);
        agents[i].velocity[1] = (float)(speed * y);
        agents[i].velocity[2] = 0.0f;
        agents[i].carry = 0;
    }
}

/* A newcomer takes the place and the size of the one who leaves, so the jam stays as tight. */
void hard_churn(jostle_agent *agents, uint32_t count, uint32_t frames_done) {
    const uint64_t last_id = (uint64_t)frames_done * count;
    for (uint32_t i = count; i > 1; i--) {
        jostle_agent *drawn = &agents[mix64((last_id + i) * GOLDEN_GAMMA) % i];
        const jostle_agent last = agents[i - 1];
        agents[i - 1] = *drawn;
        *drawn = last;
    }
    for (uint32_t i = 0; i < count; i += AGENTS_PER_NEWCOMER) {
        agents[i].id = last_id + i + 1;
        agents[i].carry = 0;
    }
}
