#include "client/bindings/godot/gdextension/class_registry.h"

#include <stdio.h>

/* The values of Godot's PropertyUsageFlags. */
enum { USAGE_DEFAULT = 6, USAGE_CLASS_IS_ENUM = 1 << 16 };

enum { NAME_BYTES = 64 };

/* Godot takes names and texts by address, so the variants that hold them must stay in one place. */
struct info_strings {
    variant name, class_name, hint_text;
};

/* ---- Instances */

/* Sends NOTIFICATION_POSTINITIALIZE. This call is not made by name, because a variant would take and then
 * drop the first reference to a new resource, and so free it. The hash identifies the method's signature. */
static void notify_of_creation(GDExtensionObjectPtr object) {
    const int64_t notification = 0, signature_hash = 4023243586;
    const bool is_reversed = false;
    variant class = from_name("Object"), name = from_name("notification");
    godot.object_method_bind_ptrcall(
        godot.classdb_get_method_bind(value_inside(&class), value_inside(&name), signature_hash), object,
        (const GDExtensionConstTypePtr[]){&notification, &is_reversed}, NULL);
}

static GDExtensionObjectPtr create_instance(void *class_info, GDExtensionBool must_notify) {
    SCOPE;
    static const GDExtensionInstanceBindingCallbacks no_callbacks;
    const struct class_info *class = class_info;
    variant parent = from_name(class->parent), name = from_name(class->name);
    struct instance *self = allocated(calloc(1, class->size_bytes));
    *self = (struct instance){class, godot.classdb_construct_object2(value_inside(&parent))};
    godot.object_set_instance(self->object, value_inside(&name), self);
    godot.object_set_instance_binding(self->object, godot.library, self, &no_callbacks);
    if (class->init) class->init(self);
    if (must_notify) notify_of_creation(self->object);
    return self->object;
}

static void *field_of(void *self, const struct property *property) { return (char *)self + property->offset; }

static void free_instance(void *class_info, GDExtensionClassInstancePtr self) {
    SCOPE;
    const struct class_info *class = class_info;
    if (class->destroy) class->destroy(self);
    for (const struct property *property = class->properties; property && property->name; property++)
        if (property->type >= FIELD_NODE_PATH) retain(field_of(self, property), NIL);
    free(self);
}

static const struct class_info *class_of(const void *self) { return ((const struct instance *)self)->class; }

static void notify(GDExtensionClassInstancePtr self, int32_t notification, GDExtensionBool is_reversed) {
    SCOPE;
    (void)is_reversed;
    if (class_of(self)->notify) class_of(self)->notify(self, notification);
}

void *instance_of(variant object, const struct class_info *class) {
    GDExtensionObjectPtr pointer = to_object(object);
    void *self = pointer ? godot.object_get_instance_binding(pointer, godot.library, NULL) : NULL;
    return self && class_of(self) == class ? self : NULL;
}

variant new_instance(const struct class_info *class) {
    return CALL(get_singleton("ClassDB"), "instantiate", from_name(class->name));
}

variant object_of(const void *self) { return from_object(((const struct instance *)self)->object); }

void update_warnings(void *self) { CALL(object_of(self), "update_configuration_warnings"); }

bool is_in_editor(void) { return to_bool(CALL(get_singleton("Engine"), "is_editor_hint")); }

/* ---- Calls from Godot. A call by variant is checked here, and a call by pointer comes from typed code. */

static size_t count_parameters(const struct parameter *parameters) {
    size_t count = 0;
    while (count < MAX_PARAMETERS && parameters[count].name) count++;
    return count;
}

static variant default_of(const struct parameter *parameter) {
    if (parameter->type == TYPE(OBJECT)) return NIL;
    if (parameter->type > TYPE(FLOAT)) return CONSTRUCT(parameter->type);
    return CONSTRUCT(parameter->type, from_float(parameter->default_number));
}

static bool convert_argument(const struct parameter *parameter, variant given, variant *converted) {
    const GDExtensionVariantType type = type_of(given);
    if (!godot.variant_can_convert_strict(type, parameter->type)) return false;
    const bool is_object = parameter->type == TYPE(OBJECT);
    *converted = is_object || type == parameter->type ? given : CONSTRUCT(parameter->type, given);
    return !is_object || !to_instance_id(given) || is_class(given, parameter->class_name);
}

static bool read_arguments(const struct parameter *parameters, const GDExtensionConstVariantPtr *given,
                           size_t given_count, variant *arguments, GDExtensionCallError *error) {
    const size_t count = count_parameters(parameters);
    *error = (GDExtensionCallError){GDEXTENSION_CALL_ERROR_TOO_MANY_ARGUMENTS, 0, (int32_t)count};
    if (given_count > count) return false;
    for (size_t i = 0; i < given_count; i++) {
        *error = (GDExtensionCallError){GDEXTENSION_CALL_ERROR_INVALID_ARGUMENT, (int32_t)i,
                                        (int32_t)parameters[i].type};
        if (!convert_argument(&parameters[i], *(const variant *)given[i], &arguments[i])) return false;
    }
    for (size_t i = given_count; i < count; i++) {
        *error = (GDExtensionCallError){GDEXTENSION_CALL_ERROR_TOO_FEW_ARGUMENTS, 0, (int32_t)i + 1};
        if (!parameters[i].is_optional) return false;
        arguments[i] = default_of(&parameters[i]);
    }
    *error = (GDExtensionCallError){GDEXTENSION_CALL_OK, 0, 0};
    return true;
}

static variant read_pointer(GDExtensionVariantType type, GDExtensionConstTypePtr value) {
    if (type != TYPE(OBJECT)) return from_value(type, value);
    return value ? from_object(*(const GDExtensionObjectPtr *)value) : NIL;
}

static void write_pointer(const struct parameter *result, variant value, GDExtensionTypePtr destination) {
    if (result->type == TYPE(NIL) || !destination) return;
    if (result->type != TYPE(OBJECT)) {
        const GDExtensionPtrDestructor destroy = godot.variant_get_ptr_destructor(result->type);
        if (destroy) destroy(destination);
        to_value(result->type, value, destination);
    } else if (is_class(value, "RefCounted")) {
        godot.ref_set_object(destination, to_object(value));
    } else {
        *(GDExtensionObjectPtr *)destination = to_object(value);
    }
}

static variant run_method(const struct method *method, void *self, const variant *arguments) {
    const char *class_name = class_of(self)->name; /* a signal's handler may free the object */
    struct call call = {.self = self, .arguments = arguments};
    if (method->run(&call)) return call.result;
    push_error("%s.%s: %s.", class_name, method->name, call.error.text);
    return method->result.type == TYPE(NIL) ? NIL : default_of(&method->result);
}

static void call_by_variant(void *row, GDExtensionClassInstancePtr self,
                            const GDExtensionConstVariantPtr *given, GDExtensionInt count,
                            GDExtensionVariantPtr result, GDExtensionCallError *error) {
    SCOPE;
    const struct method *method = row;
    variant arguments[MAX_PARAMETERS];
    if (read_arguments(method->parameters, given, (size_t)count, arguments, error))
        retain(result, run_method(method, self, arguments));
}

static void call_by_pointer(void *row, GDExtensionClassInstancePtr self, const GDExtensionConstTypePtr *given,
                            GDExtensionTypePtr result) {
    SCOPE;
    const struct method *method = row;
    variant arguments[MAX_PARAMETERS];
    for (size_t i = 0; i < count_parameters(method->parameters); i++)
        arguments[i] = read_pointer(method->parameters[i].type, given[i]);
    write_pointer(&method->result, run_method(method, self, arguments), result);
}

bool get_warnings(struct call *call) {
    call->result = CONSTRUCT(TYPE(PACKED_STRING_ARRAY));
    class_of(call->self)->add_warnings(call->self, call->result);
    return true;
}

static void get_configuration_warnings(GDExtensionClassInstancePtr self, const GDExtensionConstTypePtr *given,
                                       GDExtensionTypePtr result) {
    static const struct method method = {"get_warnings", get_warnings,
                                         .result.type = TYPE(PACKED_STRING_ARRAY)};
    call_by_pointer((void *)&method, self, given, result);
}

static GDExtensionClassCallVirtual find_virtual(void *class_info, GDExtensionConstStringNamePtr name,
                                                uint32_t hash) {
    SCOPE;
    (void)hash;
    const struct class_info *class = class_info;
    const char *wanted = to_text(from_value(TYPE(STRING_NAME), name));
    return class->add_warnings && strcmp(wanted, "_get_configuration_warnings") == 0
               ? get_configuration_warnings
               : NULL;
}

/* ---- Properties */

static struct parameter parameter_of(const struct property *property) {
    static const GDExtensionVariantType types[] = {[FIELD_FLOAT] = TYPE(FLOAT),
                                                   [FIELD_U16] = TYPE(INT),
                                                   [FIELD_I32] = TYPE(INT),
                                                   [FIELD_U32] = TYPE(INT),
                                                   [FIELD_FLAG] = TYPE(BOOL),
                                                   [FIELD_VECTOR3] = TYPE(VECTOR3),
                                                   [FIELD_TRANSFORM] = TYPE(TRANSFORM3D),
                                                   [FIELD_NODE_PATH] = TYPE(NODE_PATH),
                                                   [FIELD_RESOURCE] = TYPE(OBJECT)};
    return (struct parameter){"value", types[property->type],
                              .class_name = property->type == FIELD_RESOURCE ? property->hint_text
                                                                             : property->enum_name};
}

static variant read_field(void *self, const struct property *property) {
    const void *field = field_of(self, property);
    switch (property->type) {
    case FIELD_FLOAT:
        return from_float(*(const float *)field);
    case FIELD_U16:
        return from_int(*(const uint16_t *)field);
    case FIELD_I32:
        return from_int(*(const int32_t *)field);
    case FIELD_U32:
        return from_int(*(const uint32_t *)field);
    case FIELD_FLAG:
        return from_bool(*(const uint32_t *)field & property->flag);
    case FIELD_VECTOR3:
    case FIELD_TRANSFORM:
        return from_value(parameter_of(property).type, field);
    case FIELD_NODE_PATH:
    case FIELD_RESOURCE:
        break;
    }
    return *(const variant *)field;
}

static void store_field(void *field, const struct property *property, variant value) {
    switch (property->type) {
    case FIELD_FLOAT:
        *(float *)field = (float)to_float(value);
        break;
    case FIELD_U16:
        *(uint16_t *)field = (uint16_t)to_int(value);
        break;
    case FIELD_I32:
    case FIELD_U32:
        *(uint32_t *)field = (uint32_t)to_int(value);
        break;
    case FIELD_FLAG:
        *(uint32_t *)field = (*(uint32_t *)field & ~property->flag) | (to_bool(value) ? property->flag : 0);
        break;
    case FIELD_VECTOR3:
    case FIELD_TRANSFORM:
        to_value(parameter_of(property).type, value, field);
        break;
    case FIELD_NODE_PATH:
    case FIELD_RESOURCE:
        retain(field, value);
        break;
    }
}

static bool check_value(const struct property *property, variant value, struct error *error) {
    /* A float is checked as it will be stored, so that a limit such as 0.005 is itself allowed. */
    if (property->type == FIELD_FLOAT)
        return check_field(property->name, (float)to_float(value), (float)property->min, (float)property->max,
                           error);
    if (property->type < FIELD_FLAG)
        return check_field(property->name, to_float(value), property->min, property->max, error);
    const bool has_floats = property->type == FIELD_VECTOR3 || property->type == FIELD_TRANSFORM;
    return !has_floats || to_bool(CALL(value, "is_finite")) ||
           error_set(error, "%s is %s; it must be finite", property->name, to_text(value));
}

static void write_field(void *self, const struct property *property, variant value) {
    struct error error;
    if (!check_value(property, value, &error)) {
        push_error("%s.%s.", class_of(self)->name, error.text);
        return;
    }
    store_field(field_of(self, property), property, value);
    if (property->on_change) property->on_change(self);
}

static void get_by_variant(void *row, GDExtensionClassInstancePtr self,
                           const GDExtensionConstVariantPtr *given, GDExtensionInt count,
                           GDExtensionVariantPtr result, GDExtensionCallError *error) {
    SCOPE;
    if (read_arguments(&(const struct parameter){0}, given, (size_t)count, NULL, error))
        retain(result, read_field(self, row));
}

static void get_by_pointer(void *row, GDExtensionClassInstancePtr self, const GDExtensionConstTypePtr *given,
                           GDExtensionTypePtr result) {
    SCOPE;
    (void)given;
    const struct parameter parameter = parameter_of(row);
    write_pointer(&parameter, read_field(self, row), result);
}

static void set_by_variant(void *row, GDExtensionClassInstancePtr self,
                           const GDExtensionConstVariantPtr *given, GDExtensionInt count,
                           GDExtensionVariantPtr result, GDExtensionCallError *error) {
    SCOPE;
    (void)result;
    const struct parameter parameters[MAX_PARAMETERS] = {parameter_of(row)};
    variant value = NIL;
    if (read_arguments(parameters, given, (size_t)count, &value, error)) write_field(self, row, value);
}

static void set_by_pointer(void *row, GDExtensionClassInstancePtr self, const GDExtensionConstTypePtr *given,
                           GDExtensionTypePtr result) {
    SCOPE;
    (void)result;
    write_field(self, row, read_pointer(parameter_of(row).type, given[0]));
}

/* ---- Registration. Godot copies all that it is given. */

static GDExtensionPropertyInfo describe(const struct parameter *parameter, const char *hint_text,
                                        struct info_strings *strings) {
    *strings = (struct info_strings){from_name(parameter->name ? parameter->name : ""),
                                     from_name(parameter->class_name ? parameter->class_name : ""),
                                     from_text(hint_text ? hint_text : "")};
    const bool is_enum = parameter->type == TYPE(INT) && parameter->class_name;
    return (GDExtensionPropertyInfo){.type = parameter->type,
                                     .name = value_inside(&strings->name),
                                     .class_name = value_inside(&strings->class_name),
                                     .hint_string = value_inside(&strings->hint_text),
                                     .usage = USAGE_DEFAULT | (is_enum ? USAGE_CLASS_IS_ENUM : 0)};
}

/* `info` has the functions to call, and the rest comes from the method. */
static void register_method(const void *class_name, const struct method *method,
                            GDExtensionClassMethodInfo info) {
    struct info_strings strings[MAX_PARAMETERS], result_strings;
    GDExtensionPropertyInfo parameters[MAX_PARAMETERS],
        result = describe(&method->result, NULL, &result_strings);
    GDExtensionClassMethodArgumentMetadata metadata[MAX_PARAMETERS] = {0};
    variant name = from_name(method->name), defaults[MAX_PARAMETERS];
    GDExtensionVariantPtr default_addresses[MAX_PARAMETERS];
    info.argument_count = (uint32_t)count_parameters(method->parameters);
    for (uint32_t i = 0; i < info.argument_count; i++) {
        parameters[i] = describe(&method->parameters[i], NULL, &strings[i]);
        if (!method->parameters[i].is_optional) continue;
        defaults[i] = default_of(&method->parameters[i]);
        default_addresses[info.default_argument_count++] = &defaults[i];
    }
    info.name = value_inside(&name);
    info.method_flags =
        GDEXTENSION_METHOD_FLAG_NORMAL | (method->is_const ? GDEXTENSION_METHOD_FLAG_CONST : 0);
    info.has_return_value = method->result.type != TYPE(NIL);
    info.return_value_info = &result;
    info.arguments_info = parameters;
    info.arguments_metadata = metadata;
    info.default_arguments = default_addresses;
    godot.classdb_register_extension_class_method(godot.library, class_name, &info);
}

static void register_property(const void *class_name, const struct property *property) {
    char getter[NAME_BYTES], setter[NAME_BYTES];
    struct parameter value = parameter_of(property);
    (void)snprintf(getter, sizeof getter, "get_%s", property->name);
    (void)snprintf(setter, sizeof setter, "set_%s", property->name);
    register_method(class_name, &(struct method){.name = getter, .result = value, .is_const = true},
                    (GDExtensionClassMethodInfo){.method_userdata = (void *)property,
                                                 .call_func = get_by_variant,
                                                 .ptrcall_func = get_by_pointer});
    register_method(class_name, &(struct method){.name = setter, .parameters = {value}},
                    (GDExtensionClassMethodInfo){.method_userdata = (void *)property,
                                                 .call_func = set_by_variant,
                                                 .ptrcall_func = set_by_pointer});
    if (property->group) {
        variant group = from_text(property->group), prefix = from_text("");
        godot.classdb_register_extension_class_property_group(godot.library, class_name, value_inside(&group),
                                                              value_inside(&prefix));
    }
    struct info_strings strings;
    variant getter_name = from_name(getter), setter_name = from_name(setter);
    value.name = property->name;
    GDExtensionPropertyInfo info = describe(&value, property->hint_text, &strings);
    info.hint = property->hint;
    godot.classdb_register_extension_class_property(godot.library, class_name, &info,
                                                    value_inside(&setter_name), value_inside(&getter_name));
}

static void register_signal(const void *class_name, const struct signal *signal) {
    struct info_strings strings[MAX_PARAMETERS];
    GDExtensionPropertyInfo parameters[MAX_PARAMETERS] = {0};
    variant name = from_name(signal->name);
    const size_t count = count_parameters(signal->parameters);
    for (size_t i = 0; i < count; i++) parameters[i] = describe(&signal->parameters[i], NULL, &strings[i]);
    godot.classdb_register_extension_class_signal(godot.library, class_name, value_inside(&name), parameters,
                                                  (GDExtensionInt)count);
}

static void register_constant(const void *class_name, const struct constant *constant) {
    variant name = from_name(constant->name), enum_name = from_name(constant->enum_name);
    godot.classdb_register_extension_class_integer_constant(godot.library, class_name,
                                                            value_inside(&enum_name), value_inside(&name),
                                                            constant->value, constant->is_flag);
}

void class_register(const struct class_info *class) {
    SCOPE;
    variant class_name = from_name(class->name), parent = from_name(class->parent);
    const void *name = value_inside(&class_name);
    godot.classdb_register_extension_class4(godot.library, name, value_inside(&parent),
                                            &(GDExtensionClassCreationInfo4){
                                                .is_exposed = true,
                                                .notification_func = notify,
                                                .create_instance_func = create_instance,
                                                .free_instance_func = free_instance,
                                                .get_virtual_func = find_virtual,
                                                .class_userdata = (void *)class,
                                            });
    for (const struct constant *constant = class->constants; constant && constant->name; constant++)
        register_constant(name, constant);
    for (const struct property *property = class->properties; property && property->name; property++)
        register_property(name, property);
    for (const struct signal *signal = class->signals; signal && signal->name; signal++)
        register_signal(name, signal);
    for (int table = 0; table < MAX_METHOD_TABLES; table++)
        for (const struct method *method = class->methods[table]; method && method->name; method++)
            register_method(name, method,
                            (GDExtensionClassMethodInfo){.method_userdata = (void *)method,
                                                         .call_func = call_by_variant,
                                                         .ptrcall_func = call_by_pointer});
}

void class_unregister(const struct class_info *class) {
    SCOPE;
    variant name = from_name(class->name);
    godot.classdb_unregister_extension_class(godot.library, value_inside(&name));
}
