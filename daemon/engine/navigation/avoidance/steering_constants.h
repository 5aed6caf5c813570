/* The constants of steering_rules_simd.h, which defines the rules and the terms. They were found by a search
 * over the scenes of the tests in tests/unit/daemon/engine/navigation/, so change them only against all of
 * those.
 *
 * A length in RADII is a multiple of the two agents' radii together. Speeds are in metres a second. */
#pragma once

/* Sight. An agent sees this many of its own radii, up to a distance. */
#define SIGHT_RADII 6.5f
#define MAX_SIGHT_M 2.2f
#define SIGHT_AHEAD 0.35f    /* the circle of sight is centred this fraction of it ahead */
#define IDLE_SIGHT 0.74f     /* the fraction of it that an idle agent sees */
#define SIGHT_FADE_RATE 2.1f /* a neighbour counts in full within 1 - 1 / this of the range */

/* Sidestep. A gain of 1 would just clear a neighbour that did nothing itself. */
#define CLEARANCE_RADII 1.11f
#define MIN_SIDESTEP_TIME_S 0.87f
#define PASSED_RADII 0.25f       /* the sidestep fades out over this distance before the two are abreast */
#define UNDECIDED_RADII 0.05f    /* it is weaker when the neighbour is this near to dead ahead */
#define ONCOMING_BIAS_RADII 1.2f /* oncoming agents pass on the right even when this far to the left */
#define JAM_BIAS_RADII 1.8f      /* is added to that when the agent is held up */
#define SIDESTEP_MOVING 3.8f
#define SIDESTEP_MOVING_PEER 1.0f
#define SIDESTEP_IDLE_PEER 3.0f
#define SIDESTEP_IDLE_ALLY 0.52f
#define SIDESTEP_IDLE_OTHER 0.02f
#define SIDESTEP_WHEN_IDLE 1.1f
#define GIVE_WAY_SPEED 1.0f /* an idle agent takes a walker to be this much faster than it is */

/* Keep right, as a fraction of the desired speed for each oncoming neighbour. */
#define KEEP_RIGHT 0.031f
#define KEEP_RIGHT_IN_JAM 0.071f

/* Slide. Gains are fractions of the excess speed of approach. */
#define CLOSING_RATE 4.7f /* per second: the gap may shrink by this multiple of itself */
#define PERSONAL_SPACE_RADII 1.04f
#define REPULSION_RATE 19.0f        /* per second, of the intrusion into that space */
#define SLIDE_GAIN 1.0f             /* the next five multiply this and the repulsion */
#define SLIDE_GATHERING_PEER 0.066f /* a moving peer, within GATHERING_M of the place */
#define SLIDE_IDLE_PEER 0.46f
#define SLIDE_IDLE_ALLY 1.3f
#define SLIDE_IDLE_OTHER 1.1f
#define SLIDE_WHEN_HOLDING 1.25f
#define FACING_RATE 4.0f       /* how soon a peer that heads toward the agent counts as facing it */
#define RIGHT_OF_WAY_GAIN 0.5f /* is taken from the gain of the one with priority; at most 1 */
#define BACK_OFF_GAIN 1.0f     /* is added to the other's */
#define GATHERING_M 25.0f
#define YIELD_TO_PEER 0.56f /* these three are for an agent that is idle itself */
#define YIELD_TO_IDLE_ALLY 1.2f
#define YIELD_TO_MOVING_ALLY 0.014f
#define MAX_YIELD_SPEED 0.15f
#define MAX_SETTLED_YIELD_SPEED 0.61f
#define MAX_RETREAT 0.35f /* of the desired speed. Backing away faster sends waves through a queue. */

/* Follow. A barrier is made of idle agents that are immovable, packed or peers. */
#define BARRIER_NORMAL_RADII 3.2f /* agents within this gap set its direction */
#define BARRIER_GAP_RADII 0.97f   /* it is followed from this gap */
#define PEER_BARRIER_GAP_RADII 0.43f
#define PEER_BARRIER_SHARE 0.23f  /* at most 1 */
#define BARRIER_EDGE_RATE 11.0f   /* how sharply an agent begins to count as in the way */
#define BARRIER_GOAL_WEIGHT 0.16f /* of the heading, beside the velocity, in choosing a side */
#define BARRIER_PULL 0.61f        /* the fraction of the speed that keeps the agent close to it */

/* A blocker is within this distance, and this cosine of the way ahead. */
#define BLOCKER_RADII 1.48f
#define BLOCKER_COSINE 0.22f
#define GIVE_UP_RADII 12.5f /* from its place, within which any settled agent can be one */

/* Smoothing. It is at full strength once the bend is 1 / SMOOTHING_ONSET of the speed. */
#define SMOOTHING_ONSET 5.1f
#define SMOOTHING_TIME_S 0.067f
