/* Registers classes with Godot from tables of their properties, methods, signals and constants. Each table
 * ends with a row whose name is NULL. */
#pragma once
#include "client/bindings/godot/gdextension/variant.h"
#include "shm/base/error.h"

/* Each class's struct starts with this. */
struct instance {
    const struct class_info *class;
    GDExtensionObjectPtr object;
};

/* The values of Godot's PropertyHint. */
enum hint {
    HINT_NONE = 0,
    HINT_RANGE = 1,
    HINT_ENUM = 2,
    HINT_PHYSICS_LAYERS = 11,
    HINT_RESOURCE = 17,
    HINT_NODE_TYPES = 26
};

enum field_type {
    FIELD_FLOAT,
    FIELD_U16,
    FIELD_I32,
    FIELD_U32,
    FIELD_FLAG, /* one bit of a uint32_t */
    FIELD_VECTOR3,
    FIELD_TRANSFORM,
    FIELD_NODE_PATH, /* a variant, as is the next */
    FIELD_RESOURCE
};

/* A field of the class's struct. Setting a number outside its range is an error, and changes nothing. */
struct property {
    const char *name;
    enum field_type type;
    size_t offset;
    double min, max;
    enum hint hint;
    const char *hint_text; /* for a resource, its class */
    uint32_t flag;
    const char *enum_name; /* such as "JostleCrowd.Backend" */
    const char *group;     /* starts a section of the inspector */
    void (*on_change)(void *self);
};

struct parameter {
    const char *name;
    GDExtensionVariantType type;
    const char *class_name; /* of an object */
    bool is_optional;
    double default_number; /* an optional parameter that is not a number is empty by default */
};

/* The arguments have the parameters' types, and an object is null or of its class. */
struct call {
    void *self;
    const variant *arguments;
    variant result;
    struct error error;
};

enum { MAX_PARAMETERS = 5 };

/* A method that returns false has set the error, which is printed. The script then gets an empty result. */
struct method {
    const char *name;
    bool (*run)(struct call *call);
    struct parameter parameters[MAX_PARAMETERS];
    struct parameter result; /* its name is not used */
    bool is_const;
};

struct signal {
    const char *name;
    struct parameter parameters[MAX_PARAMETERS];
};

struct constant {
    const char *name, *enum_name;
    int64_t value;
    bool is_flag;
};

enum { MAX_METHOD_TABLES = 4 };

/* All but the first three members are optional. */
struct class_info {
    const char *name, *parent;
    size_t size_bytes;
    const struct property *properties;
    const struct method *methods[MAX_METHOD_TABLES];
    const struct signal *signals;
    const struct constant *constants;
    void (*init)(void *self); /* the struct starts zeroed */
    void (*destroy)(void *self);
    void (*notify)(void *self, int32_t notification);
    void (*add_warnings)(void *self, variant warnings); /* to a PackedStringArray */
};

enum {
    NOTIFICATION_ENTER_TREE = 10,
    NOTIFICATION_EXIT_TREE = 11,
    NOTIFICATION_INTERNAL_PROCESS = 25,
    NOTIFICATION_INTERNAL_PHYSICS_PROCESS = 26,
    NOTIFICATION_EDITOR_PRE_SAVE = 9001
};

void class_register(const struct class_info *class);
void class_unregister(const struct class_info *class);

/* Returns the struct of an object of that class, and NULL for any other value. */
void *instance_of(variant object, const struct class_info *class);

variant new_instance(const struct class_info *class);
variant object_of(const void *self);

/* The method get_warnings, for a class that has add_warnings. */
bool get_warnings(struct call *call);

/* Has the editor ask a node for its configuration warnings again. */
void update_warnings(void *self);

bool is_in_editor(void);
