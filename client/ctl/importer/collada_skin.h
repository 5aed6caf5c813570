/* Checks a Collada <skin>, and writes it anew in the one layout that Assimp reads rightly.
 *
 * Assimp takes a missing <bind_shape_matrix> for zeros, reads a leading space as the index 0, checks no
 * index, and does not know the joint -1. */
#pragma once
#include "client/ctl/importer/collada_element.h"

/* What the new skin refers to. The ids are those that Assimp will see. */
struct skin_binding {
    xmlNode *geometry; /* whose mesh has been sifted, and has faces */
    const char *geometry_id, *controller_id, *scene_id;
    /* Gives the id of the node that a skin means by that name, or NULL after a refusal. */
    const char *(*find_joint)(const char *name, bool is_id, const void *context);
    const void *context;
};

/* Adds the new <skin> to the controller, and leaves the old one as it is. */
bool write_collada_skin(xmlNode *old, const struct skin_binding *binding, xmlNode *controller,
                        struct error *error);
