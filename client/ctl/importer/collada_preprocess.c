#include "client/ctl/importer/collada_preprocess.h"

#include <libxml/parser.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/importer/collada_mesh.h"
#include "client/ctl/importer/collada_references.h"

struct sieve {
    struct model_file *file;
    struct error *error;
};

/* ---- Units and axes */

static bool read_up_axis(const xmlNode *element, struct file_axes *axes, struct error *error) {
    char *text = (char *)xmlNodeGetContent(element), word[8] = "";
    if (text) (void)sscanf(text, "%7s", word);
    xmlFree(text);
    *axes = *word == 'X' ? X_UP_AXES : *word == 'Z' ? Z_UP_AXES : Y_UP_AXES;
    return strcmp(word, "X_UP") == 0 || strcmp(word, "Y_UP") == 0 || strcmp(word, "Z_UP") == 0 ||
           refuse_element(error, element, "must be X_UP, Y_UP or Z_UP");
}

/* Leaves what the asset does not state as it is. */
static bool read_asset(xmlNode *asset, struct model_file *file, struct error *error) {
    const xmlNode *unit = child_named(asset, "unit"), *up_axis = child_named(asset, "up_axis");
    const char *metres = unit ? attribute_of(unit, "meter") : "";
    if (*metres && !(parse_number(metres, &file->metres_per_unit) && file->metres_per_unit > 0))
        return refuse_element(error, unit, "has meter=\"%.40s\", which is not a length", metres);
    return !up_axis || read_up_axis(up_axis, &file->axes, error);
}

static bool check_inner_asset(const struct sieve *sieve, xmlNode *asset) {
    struct model_file inner = *sieve->file;
    if (!read_asset(asset, &inner, sieve->error)) return false;
    return (inner.axes.up == sieve->file->axes.up &&
            fabs(inner.metres_per_unit / sieve->file->metres_per_unit - 1) < 1e-6) ||
           refuse_element(sieve->error, asset,
                          "has another unit or up axis than the file; export it with one of each");
}

/* ---- Transforms */

static double dot(const double a[3], const double b[3]) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }

/* Assimp takes the axis to be of length 1. */
static bool normalise_axis(const xmlNode *element, double axis_and_angle[4], struct error *error) {
    double *axis = axis_and_angle;
    const double length = sqrt(dot(axis, axis));
    if (length == 0) return axis_and_angle[3] == 0 || refuse_element(error, element, "has no axis");
    for (int i = 0; i < 3; i++) axis[i] /= length;
    return true;
}

/* Assimp takes the up vector to be perpendicular to the view. A camera's or a light's node does not matter.
 */
static bool straighten_up(const xmlNode *element, double eye_target_up[9], struct error *error) {
    const double *eye = eye_target_up, *target = eye + 3;
    const double view[3] = {target[0] - eye[0], target[1] - eye[1], target[2] - eye[2]};
    double *up = eye_target_up + 6;
    const double square_before = dot(up, up),
                 share = dot(view, view) > 0 ? dot(up, view) / dot(view, view) : 0;
    for (int i = 0; i < 3; i++) up[i] -= share * view[i];
    return (dot(view, view) > 0 && dot(up, up) > 1e-12 * square_before) ||
           !child_named(element->parent, "@(node|instance_@(geometry|controller|node))") ||
           refuse_element(error, element, "looks nowhere, or along its up vector");
}

static bool sift_transform(xmlNode *element, struct error *error) {
    const size_t count = is_named(element, "*matrix")  ? 16
                         : is_named(element, "lookat") ? 9
                         : is_named(element, "rotate") ? 4
                         : is_named(element, "skew")   ? 7
                                                       : 3;
    struct number_list list = {0};
    bool ok = read_number_list(element, &list, error);
    if (ok && list.count != count)
        ok = refuse_element(error, element, "has %zu numbers, and needs %zu", list.count, count);
    if (ok && is_named(element, "skew") && list.at[0] != 0)
        ok = refuse_element(error, element, "is not supported; export transforms as matrices");
    if (ok && is_named(element, "rotate")) ok = normalise_axis(element, list.at, error);
    if (ok && is_named(element, "lookat")) ok = straighten_up(element, list.at, error);
    ok = ok && write_number_list(element, &list, error);
    free(list.at);
    if (ok && is_named(element, "skew")) remove_element(element);
    return ok;
}

/* ---- The document */

static bool sift_children(struct sieve *sieve, xmlNode *parent);

static bool sift_element(struct sieve *sieve, xmlNode *element) {
    if (is_named(element,
                 "@(extra|bind_material|instance_camera|instance_light|instance_physics_scene|"
                 "instance_kinematics_scene|library_!(geometries|controllers|nodes|visual_scenes))")) {
        remove_element(element);
        return true;
    }
    if (is_named(element, "asset")) return check_inner_asset(sieve, element);
    if (is_named(element, "mesh")) return sift_collada_mesh(element, sieve->error);
    if (is_named(element, "@(matrix|bind_shape_matrix|translate|rotate|scale|lookat|skew)"))
        return sift_transform(element, sieve->error);
    return sift_children(sieve, element);
}

static bool sift_children(struct sieve *sieve, xmlNode *parent) {
    for (xmlNode *element = xmlFirstElementChild(parent), *next; element; element = next) {
        next = xmlNextElementSibling(element);
        if (!sift_element(sieve, element)) return false;
    }
    return true;
}

static bool write_document(xmlDoc *document, struct bytes *bytes, struct error *error) {
    struct bytes sifted = {0};
    FILE *out = open_memstream(&sifted.at, &sifted.size);
    if (!out) return error_set(error, "out of memory");
    xmlElemDump(out, document, xmlDocGetRootElement(document));
    const bool lost = ferror(out), written = fclose(out) == 0 && !lost;
    free(bytes->at);
    *bytes = sifted;
    return written || error_set(error, "out of memory");
}

static bool sift_document(xmlDoc *document, struct model_file *file, struct error *error) {
    xmlNode *root = xmlDocGetRootElement(document);
    if (!root || !is_named(root, "COLLADA"))
        return error_set(error, "it does not hold the format that its name says");
    if (!child_named(child_named(root, "scene"), "instance_visual_scene"))
        return error_set(error, "it has no scene");
    struct sieve sieve = {.file = file, .error = error};
    return read_asset(child_named(root, "asset"), file, error) && sift_children(&sieve, root) &&
           resolve_collada_references(root, error) && write_document(document, &file->bytes, error);
}

/* Collada has no use for entities, and with long texts allowed nothing would limit their expansion. */
static void stop_at_doctype(void *context, const xmlChar *name, const xmlChar *public_id,
                            const xmlChar *system_id) {
    (void)name, (void)public_id, (void)system_id;
    xmlParserCtxt *parser = context;
    error_set(parser->_private, "it has a DOCTYPE, which Collada does not use; remove it");
    xmlStopParser(parser);
}

bool preprocess_collada(struct model_file *file, struct error *error) {
    xmlParserCtxt *parser = xmlNewParserCtxt();
    if (!parser) return error_set(error, "out of memory");
    *error->text = '\0';
    parser->_private = error;
    parser->sax->internalSubset = stop_at_doctype;
    xmlDoc *document = xmlCtxtReadMemory(parser, file->bytes.at, (int)file->bytes.size, NULL, NULL,
                                         XML_PARSE_NONET | XML_PARSE_HUGE | XML_PARSE_BIG_LINES |
                                             XML_PARSE_NOERROR | XML_PARSE_NOWARNING);
    const xmlError *err = xmlCtxtGetLastError(parser);
    if (!document && !*error->text) {
        const char *message = err && err->message ? err->message : "it is not XML";
        error_set(error, "its XML is damaged at line %d (%.*s)", err ? err->line : 1,
                  (int)strcspn(message, "\n"), message);
    }
    const bool ok = !*error->text && sift_document(document, file, error);
    xmlFreeDoc(document);
    xmlFreeParserCtxt(parser);
    return ok;
}
