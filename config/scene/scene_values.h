/* The sorts of value that only scenes have. A setting's least and most bound each of its numbers. */
#pragma once
#include "config/yaml/setting.h"

/* These fill in a struct numbers. */
extern const struct value_type spot_type;     /* [x, y] */
extern const struct value_type vector_type;   /* [x, y] or [x, y, z] */
extern const struct value_type box_type;      /* [x, y, z] */
extern const struct value_type area_type;     /* x, or [x, y] */
extern const struct value_type grid_type;     /* [columns, rows], or one number for both; they are whole */
extern const struct value_type span_type;     /* [black, white], or white with black at 0 */
extern const struct value_type scale_type;    /* [x, y, z], or one number for all three; none is 0 */
extern const struct value_type rotation_type; /* [x, y, z], or z */
extern const struct value_type angle_type;    /* one number */

extern const struct value_type route_type; /* struct route */
extern const struct value_type time_type;  /* uint32_t milliseconds; a bare number is seconds */
extern const struct value_type file_type;  /* char[SCENE_PATH_BYTES] */
extern const struct value_type floor_type; /* enum floor_choice, as a uint32_t */
