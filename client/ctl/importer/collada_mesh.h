/* Rewrites a Collada <mesh> as X, Y, Z positions and plain polygons.
 *
 * Assimp takes a fan for one polygon, miscounts indices beside an input that it does not know, reads a
 * negative index as 0, and finds a position's coordinates only by their usual names. */
#pragma once
#include "client/ctl/importer/collada_element.h"

bool sift_collada_mesh(xmlNode *mesh, struct error *error);
