/* The constants of steering_rules_simd.h, which defines the rules and the terms. They were found by a search
 * over the scenes of the tests in tests/unit/daemon/engine/navigation/, so change them only against all of
 * those.
 *
 * A length in RADII is a multiple of the two agents' radii together. Speeds are in metres a second. */
#pragma once

/* Sight. An agent sees this many of its own radii, up to a distance. */
#define SIGHT_RADII 6.5f
#define MAX_SIGHT_M 2.0f
#define SIGHT_GROWTH 0.5f /* that distance grows by this fraction of the radius */
#define MIN_IDLE_SIGHT_RADII 1.5f
#define SIGHT_AHEAD 0.44f    /* the circle of sight is centred this fraction of it ahead */
#define SIGHT_FADE_RATE 2.1f /* a neighbour counts in full within 1 - 1 / this of the range */

/* Sidestep. A gain of 1 would just clear a neighbour that did nothing itself. */
#define CLEARANCE_RADII 1.31f
#define MIN_SIDESTEP_TIME_S 0.77f
#define PASSED_RADII 0.25f   /* the sidestep fades out over this distance before the two are abreast */
#define UNDECIDED_RADII 1.4f /* it is weaker when the neighbour is this near to dead ahead */
#define OPEN_SIDESTEP_MOVING 2.3f
#define CONFINED_SIDESTEP_MOVING 3.7f
#define SIDESTEP_MOVING_PEER 1.8f
#define SIDESTEP_IDLE_PEER 3.8f
#define SIDESTEP_IDLE 0.82f
#define SIDESTEP_WHEN_IDLE 1.4f
#define GIVE_WAY_SPEED 1.0f /* an idle agent takes a walker to be this much faster than it is */

/* Keep right. A bias is how far to the left an oncoming agent may be and still be passed on the right. The
 * others are fractions of the desired speed for each such agent. Those for a jam are added as the agent is
 * held up. */
#define OPEN_BIAS_RADII 0.037f
#define OPEN_KEEP_RIGHT 0.03f
#define OPEN_JAM_KEEP_RIGHT 0.11f
#define CONFINED_BIAS_RADII 4.6f
#define CONFINED_JAM_BIAS_RADII 7.5f
#define CONFINED_KEEP_RIGHT 0.013f
#define CONFINED_JAM_KEEP_RIGHT 0.015f

/* Slide. Gains are fractions of the excess speed of approach. */
#define CLOSING_RATE 5.5f /* per second: the gap may shrink by this multiple of itself */
#define PERSONAL_SPACE_RADII 1.04f
#define REPULSION_RATE 19.0f  /* per second, of the intrusion into that space */
#define OPEN_SLIDE_SHARE 0.7f /* of the excess, toward moving agents that are not peers */
#define SLIDE_IDLE_PEER 1.5f  /* these four also multiply the repulsion */
#define SLIDE_IDLE 1.2f
#define SLIDE_IMMOVABLE 0.4f
#define SLIDE_WHEN_HOLDING 1.2f
#define GATHERING_M 25.0f  /* within this distance of their place, moving peers do not slide */
#define YIELD_TO_PEER 0.3f /* these three are for an agent that is idle itself */
#define YIELD_TO_IDLE_ALLY 0.21f
#define YIELD_TO_MOVING_ALLY 0.014f
#define MAX_YIELD_SPEED 0.21f
#define MAX_SETTLED_YIELD_SPEED 1.6f

/* Follow. A barrier is made of idle agents that are immovable, packed or peers. */
#define BARRIER_NORMAL_RADII 3.3f /* agents within this gap set its direction */
#define BARRIER_GAP_RADII 2.9f    /* it is followed from this gap */
#define PEER_BARRIER_GAP_RADII 1.0f
#define PEER_BARRIER_SHARE 0.41f  /* at most 1 */
#define BARRIER_EDGE_RATE 11.0f   /* how sharply an agent begins to count as in the way */
#define BARRIER_GOAL_WEIGHT 0.18f /* of the heading, beside the velocity, in choosing a side */
#define BARRIER_PULL 0.31f        /* the fraction of the speed that keeps the agent close to it */

/* A blocker is within this distance, and this cosine of the way ahead. */
#define BLOCKER_RADII 1.48f
#define BLOCKER_COSINE 0.25f
#define FAR_BLOCKER_COSINE 0.9f /* for a settled peer within PEER_BARRIER_GAP_RADII */
#define CORNER_RADII 1.5f       /* from a corner of its route, within which it does not wait */
#define GIVE_UP_RADII 12.0f     /* from its place, within which any settled agent can be one */

/* Smoothing. It is at full strength once the bend is 1 / SMOOTHING_ONSET of the speed. */
#define SMOOTHING_ONSET 5.1f
#define SMOOTHING_TIME_S 0.067f
