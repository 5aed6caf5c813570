#include "client/bindings/godot/gdextension/variant.h"

/* The interface takes a function's arguments by address. No call of the extension has more than this. */
enum { MAX_ARGUMENTS = 8 };

/* A String and a StringName are each one pointer. */
typedef void *string_handle;

/* A Variant holds no pointer to itself, so a bitwise copy of one can destroy it. */
static _Thread_local struct array temporaries;

/* ---- Lifetimes */

size_t scope_enter(void) { return temporaries.count; }

void scope_leave(const size_t *mark) {
    while (temporaries.count > *mark) {
        /* Destroying an object may enter the extension again, and so move the array. */
        variant last = ((variant *)temporaries.items)[--temporaries.count];
        godot.variant_destroy(&last);
    }
    if (*mark == 0) array_free(&temporaries);
}

static variant temporary(variant value) {
    const GDExtensionVariantType type = type_of(value);
    if (type > TYPE(FLOAT)) *APPEND(&temporaries, variant) = value;
    return value;
}

void retain(variant *kept, variant value) {
    variant old = *kept;
    godot.variant_new_copy(kept, &value);
    godot.variant_destroy(&old);
}

variant temporary_copy(variant value) {
    variant copy;
    godot.variant_new_copy(&copy, &value);
    return temporary(copy);
}

/* ---- Conversions */

variant from_value(GDExtensionVariantType type, const void *value) {
    variant made;
    godot.get_variant_from_type_constructor(type)(&made, (void *)value);
    return temporary(made);
}

variant from_bool(bool value) { return from_value(TYPE(BOOL), &value); }
variant from_int(int64_t value) { return from_value(TYPE(INT), &value); }
variant from_float(double value) { return from_value(TYPE(FLOAT), &value); }
variant from_object(GDExtensionObjectPtr object) { return object ? from_value(TYPE(OBJECT), &object) : NIL; }
variant from_instance_id(GDObjectInstanceID id) { return from_object(godot.object_get_instance_from_id(id)); }

static variant from_handle(GDExtensionVariantType type, string_handle handle) {
    const variant made = from_value(type, &handle);
    godot.variant_get_ptr_destructor(type)(&handle);
    return made;
}

variant from_text(const char *utf8) {
    string_handle text;
    godot.string_new_with_utf8_chars(&text, utf8);
    return from_handle(TYPE(STRING), text);
}

variant from_name(const char *ascii) {
    string_handle name;
    godot.string_name_new_with_latin1_chars(&name, ascii, false);
    return from_handle(TYPE(STRING_NAME), name);
}

void to_value(GDExtensionVariantType type, variant from, void *uninitialised) {
    godot.get_variant_to_type_constructor(type)(uninitialised, &from);
}

#define DEFINE_CONVERSION(name, c_type, type) \
    c_type name(variant value) {              \
        c_type converted;                     \
        to_value(type, value, &converted);    \
        return converted;                     \
    }
DEFINE_CONVERSION(to_int, int64_t, TYPE(INT))
DEFINE_CONVERSION(to_float, double, TYPE(FLOAT))
DEFINE_CONVERSION(to_vector3, vector3, TYPE(VECTOR3))
DEFINE_CONVERSION(to_transform, transform3d, TYPE(TRANSFORM3D))

bool to_bool(variant value) { return godot.variant_booleanize(&value); }

GDObjectInstanceID to_instance_id(variant object) { return godot.variant_get_object_instance_id(&object); }

GDExtensionObjectPtr to_object(variant value) {
    return godot.object_get_instance_from_id(to_instance_id(value));
}

const char *to_text(variant value) {
    string_handle handle = NULL;
    godot.variant_stringify(&value, &handle);
    variant text = from_handle(TYPE(STRING), handle), storage;
    const GDExtensionInt length = godot.string_to_utf8_chars(value_inside(&text), NULL, 0);
    char *utf8 = new_packed(TYPE(PACKED_INT32_ARRAY), (size_t)length / sizeof(int32_t) + 1, &storage);
    godot.string_to_utf8_chars(value_inside(&text), utf8, length);
    utf8[length] = '\0';
    return utf8;
}

GDExtensionVariantType type_of(variant value) { return godot.variant_get_type(&value); }

void *value_inside(variant *value) { return godot.variant_get_ptr_internal_getter(type_of(*value))(value); }

/* ---- Calls */

static void take_addresses(const variant *arguments, size_t count, GDExtensionConstVariantPtr *addresses) {
    for (size_t i = 0; i < count; i++) addresses[i] = &arguments[i];
}

variant construct(GDExtensionVariantType type, const variant *arguments, size_t count) {
    GDExtensionConstVariantPtr addresses[MAX_ARGUMENTS] = {0};
    variant made;
    take_addresses(arguments, count, addresses);
    godot.variant_construct(type, &made, addresses, (int32_t)count, NULL);
    return temporary(made);
}

variant call_method(variant self, const char *name, const variant *arguments, size_t count) {
    GDExtensionConstVariantPtr addresses[MAX_ARGUMENTS] = {0};
    GDExtensionCallError error;
    string_handle method;
    variant result;
    take_addresses(arguments, count, addresses);
    godot.string_name_new_with_latin1_chars(&method, name, false);
    godot.variant_call(&self, &method, addresses, (GDExtensionInt)count, &result, &error);
    godot.variant_get_ptr_destructor(TYPE(STRING_NAME))(&method);
    if (error.error != GDEXTENSION_CALL_OK)
        push_error("jostle's call of %s failed with error %d.", name, (int)error.error);
    return temporary(result);
}

variant get_property(variant self, const char *name) {
    GDExtensionBool is_valid;
    variant value, key = from_name(name);
    godot.variant_get_named(&self, value_inside(&key), &value, &is_valid);
    if (!is_valid) push_error("jostle cannot read the property %s.", name);
    return temporary(value);
}

void set_property(variant self, const char *name, variant value) {
    GDExtensionBool is_valid;
    variant key = from_name(name);
    godot.variant_set_named(&self, value_inside(&key), &value, &is_valid);
    if (!is_valid) push_error("jostle cannot set the property %s.", name);
}

variant get_singleton(const char *name) {
    variant key = from_name(name);
    return from_object(godot.global_get_singleton(value_inside(&key)));
}

bool is_class(variant object, const char *name) {
    return to_object(object) && to_bool(CALL(object, "is_class", from_text(name)));
}

bool is_in_tree(variant node) { return to_object(node) && to_bool(CALL(node, "is_inside_tree")); }

/* ---- Arrays */

size_t size_of(variant array) { return (size_t)to_int(CALL(array, "size")); }

variant item_of(variant array, size_t index) {
    GDExtensionBool is_valid, is_out_of_bounds;
    variant item;
    godot.variant_get_indexed(&array, (GDExtensionInt)index, &item, &is_valid, &is_out_of_bounds);
    return temporary(item);
}

static const void *first_item(variant packed) {
    const void *array = value_inside(&packed);
    switch (type_of(packed)) {
    case TYPE(PACKED_INT32_ARRAY):
        return godot.packed_int32_array_operator_index_const(array, 0);
    case TYPE(PACKED_INT64_ARRAY):
        return godot.packed_int64_array_operator_index_const(array, 0);
    case TYPE(PACKED_FLOAT32_ARRAY):
        return godot.packed_float32_array_operator_index_const(array, 0);
    case TYPE(PACKED_VECTOR2_ARRAY):
        return godot.packed_vector2_array_operator_index_const(array, 0);
    case TYPE(PACKED_VECTOR3_ARRAY):
        return godot.packed_vector3_array_operator_index_const(array, 0);
    default:
        return godot.packed_color_array_operator_index_const(array, 0);
    }
}

struct packed_items items_of(variant packed) {
    const size_t count = size_of(packed);
    return (struct packed_items){count > 0 ? first_item(packed) : NULL, count};
}

void *new_packed(GDExtensionVariantType type, size_t count, variant *packed) {
    *packed = CONSTRUCT(type);
    if (count == 0) return NULL;
    CALL(*packed, "resize", from_int((int64_t)count));
    /* Nothing shares a new array's items, so they need no copy before they are written. */
    return allocated((void *)items_of(*packed).items);
}

variant packed_copy(GDExtensionVariantType type, const struct array *array, size_t item_bytes) {
    variant packed;
    void *items = new_packed(type, array->count, &packed);
    if (items) memcpy(items, array->items, array->count * item_bytes);
    return packed;
}
