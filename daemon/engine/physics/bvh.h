/* FORWARD */
#include "daemon/engine/physics/geometry/bvh.h"
#include "daemon/engine/physics/geometry/heightfield.h"
#include "daemon/engine/physics/old_tags.h"
#define found_piece part_proxy
#define BVH_LEAF_PIECES BVH_LEAF_PARTS
