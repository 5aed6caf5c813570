/* Godot's values, and calls into the engine by name, as a script makes them. Calls by name need no generated
 * bindings, and work in every later Godot 4. Each costs about 0.1 us, so none is made for each agent.
 *
 * Ownership: a variant that a function here returns is temporary. It is destroyed at the end of the innermost
 *            SCOPE, and every entry into the extension has one. Use `retain` to keep a value for longer.
 * Threads:   any; each has its own temporaries. */
#pragma once
#include "client/bindings/godot/gdextension/interface.h"

/* A Variant of a single-precision build. All zero is null. */
typedef struct {
    uint64_t opaque[3];
} variant;

#define NIL ((variant){{0}})
#define TYPE(name) GDEXTENSION_VARIANT_TYPE_##name

/* These have the layouts of Godot's types. */
typedef struct {
    float x, y;
} vector2;

typedef struct {
    float x, y, z;
} vector3;

typedef struct {
    float r, g, b, a;
} color;

typedef struct {
    float basis[3][3]; /* by rows */
    float origin[3];
} transform3d;

#define IDENTITY_TRANSFORM ((transform3d){.basis = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}})

/* ---- Lifetimes */

size_t scope_enter(void);
void scope_leave(const size_t *mark);
#define SCOPE const size_t scope_mark __attribute__((cleanup(scope_leave), unused)) = scope_enter()

/* Replaces a kept value with a copy of another. Keep NIL to release it. */
void retain(variant *kept, variant value);

/* Returns a temporary copy, which stays valid if the kept value is replaced. */
variant temporary_copy(variant value);

/* ---- Conversions. A `to_` function converts as a script's cast would. */

variant from_value(GDExtensionVariantType type, const void *value);
variant from_bool(bool value);
variant from_int(int64_t value);
variant from_float(double value);
variant from_text(const char *utf8);
variant from_name(const char *ascii);
variant from_object(GDExtensionObjectPtr object);
variant from_instance_id(GDObjectInstanceID id); /* null if the object has been freed */

void to_value(GDExtensionVariantType type, variant from, void *uninitialised);
bool to_bool(variant value); /* false for a null or freed object */
int64_t to_int(variant value);
double to_float(variant value);
vector3 to_vector3(variant value);
transform3d to_transform(variant value);
GDExtensionObjectPtr to_object(variant value); /* NULL if it has been freed */
GDObjectInstanceID to_instance_id(variant object);
const char *to_text(variant value); /* in UTF-8, and as temporary as a variant */

GDExtensionVariantType type_of(variant value);

/* The address of the value inside a variant that is not null, as the interface's functions take it. */
void *value_inside(variant *value);

/* ---- Calls */

variant construct(GDExtensionVariantType type, const variant *arguments, size_t count);
variant call_method(variant self, const char *name, const variant *arguments, size_t count);

/* The leading null lets the list be empty. */
#define ARGUMENTS(...) \
    (const variant[]){NIL, __VA_ARGS__} + 1, sizeof((const variant[]){NIL, __VA_ARGS__}) / sizeof(variant) - 1
#define CONSTRUCT(type, ...) construct(type, ARGUMENTS(__VA_ARGS__))
#define CALL(self, name, ...) call_method(self, name, ARGUMENTS(__VA_ARGS__))

variant get_property(variant self, const char *name);
void set_property(variant self, const char *name, variant value);
variant get_singleton(const char *name);
bool is_class(variant object, const char *name);
bool is_in_tree(variant node); /* false for null, and for a node that has been freed */

/* ---- Arrays */

size_t size_of(variant array);
variant item_of(variant array, size_t index);

/* The items of a packed array of numbers, vectors or colours. They are valid while the variant is. */
struct packed_items {
    const void *items; /* NULL if there are none */
    size_t count;
};

struct packed_items items_of(variant packed);

/* Makes a packed array, and returns its items for the caller to fill in. */
void *new_packed(GDExtensionVariantType type, size_t count, variant *packed);
variant packed_copy(GDExtensionVariantType type, const struct array *array, size_t item_bytes);
