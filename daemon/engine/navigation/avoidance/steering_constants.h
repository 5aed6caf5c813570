/* The constants of steering_rules_simd.h, which defines the rules and the terms. They were found by a search
 * over the scenes of the tests in tests/unit/daemon/engine/navigation/, so change them only against all of
 * those.
 *
 * A length in RADII is a multiple of the two agents' radii together. Speeds are in metres a second. */
#pragma once

/* Sight. An agent sees this many of its own radii, up to a distance. */
#define SIGHT_RADII 6.5f
#define MAX_SIGHT_M 2.25f
#define SIGHT_AHEAD 0.35f     /* the circle of sight is centred this fraction of it ahead */
#define IDLE_SIGHT 1.47f      /* the fraction of it that an idle agent sees */
#define SIGHT_FADE_RATE 1.33f /* a neighbour counts in full within 1 - 1 / this of the range */

/* Sidestep. A gain of 1 would just clear a neighbour that did nothing itself. */
#define CLEARANCE_RADII 1.11f
#define MIN_SIDESTEP_TIME_S 0.7f
#define PASSED_RADII 0.25f        /* the sidestep fades out over this distance before the two are abreast */
#define UNDECIDED_RADII 0.05f     /* it is weaker when the neighbour is this near to dead ahead */
#define ONCOMING_BIAS_RADII 0.42f /* oncoming agents pass on the right even when this far to the left */
#define JAM_BIAS_RADII 1.7f       /* is added to that when the agent is held up */
#define SIDESTEP_MOVING 5.0f
#define SIDESTEP_IDLE_PEER 3.3f
#define SIDESTEP_IDLE_ALLY 0.577f
#define SIDESTEP_IDLE_OTHER 0.02f
#define SIDESTEP_WHEN_IDLE 1.09f
#define GIVE_WAY_SPEED 1.0f /* an idle agent takes a walker to be this much faster than it is */

/* Keep right, as a fraction of the desired speed for each oncoming neighbour. */
#define KEEP_RIGHT 0.019f
#define KEEP_RIGHT_IN_JAM 0.13f

/* Slide. Gains are fractions of the excess speed of approach. */
#define CLOSING_RATE 3.4f /* per second: the gap may shrink by this multiple of itself */
#define PERSONAL_SPACE_RADII 1.07f
#define REPULSION_RATE 20.0f         /* per second, of the intrusion into that space */
#define SLIDE_GAIN 0.8f              /* the next four multiply this and the repulsion */
#define SLIDE_GATHERING_PEER 0.0739f /* a moving peer, within GATHERING_M of the place */
#define SLIDE_IDLE_PEER 0.375f
#define SLIDE_IDLE_ALLY 0.964f
#define SLIDE_IDLE_OTHER 1.1f
#define GATHERING_M 29.8f
#define YIELD_TO_PEER 0.386f /* these three are for an agent that is idle itself */
#define YIELD_TO_IDLE_ALLY 0.781f
#define YIELD_TO_MOVING_ALLY 0.0137f
#define MAX_YIELD_SPEED 0.121f
#define MAX_SETTLED_YIELD_SPEED 0.5f
#define MAX_RETREAT 0.25f /* of the desired speed. Backing away faster sends waves through a queue. */

/* Follow. A barrier is made of idle agents that are immovable, or are peers. */
#define BARRIER_NORMAL_RADII 2.77f /* agents within this gap set its direction */
#define BARRIER_GAP_RADII 0.873f   /* it is followed from this gap */
#define PEER_BARRIER_GAP_RADII 0.548f
#define PEER_BARRIER_SHARE 0.203f  /* at most 1 */
#define BARRIER_EDGE_RATE 11.1f    /* how sharply an agent begins to count as in the way */
#define BARRIER_GOAL_WEIGHT 0.227f /* of the heading, beside the velocity, in choosing a side */
#define BARRIER_PULL 0.557f        /* the fraction of the speed that keeps the agent close to it */

/* A blocker is within this distance, and this cosine of the way ahead. */
#define BLOCKER_RADII 1.49f
#define BLOCKER_COSINE 0.193f

/* Smoothing. It is at full strength once the bend is 1 / SMOOTHING_ONSET of the speed. */
#define SMOOTHING_ONSET 4.0f
#define SMOOTHING_TIME_S 0.06f
