/* Resolves a Collada document's references, and rewrites them so that each can mean only one element.
 *
 * Assimp takes the first node whose name or id matches, ignores <skeleton>, keeps scenes and nodes under the
 * same ids, and follows a loop of instances until its stack overflows. */
#pragma once
#include "client/ctl/importer/collada_element.h"

/* For once the meshes and transforms have been sifted. */
bool resolve_collada_references(xmlNode *root, struct error *error);
