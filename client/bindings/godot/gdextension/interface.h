/* The functions that Godot gives an extension, and the extension's error output.
 *
 * Threads: godot_load fills the table once, before anything reads it. */
#pragma once
#include <gdextension_interface.h>
#include <stdbool.h>

#include "shm/base/array.h"

/* Each row is a function's name, and the end of the name of its type. All are in Godot 4.5. */
#define GODOT_FUNCTIONS(ROW)                                                                       \
    ROW(print_error, InterfacePrintError)                                                          \
    ROW(print_warning, InterfacePrintWarning)                                                      \
    ROW(variant_new_copy, InterfaceVariantNewCopy)                                                 \
    ROW(variant_destroy, InterfaceVariantDestroy)                                                  \
    ROW(variant_call, InterfaceVariantCall)                                                        \
    ROW(variant_construct, InterfaceVariantConstruct)                                              \
    ROW(variant_get_named, InterfaceVariantGetNamed)                                               \
    ROW(variant_set_named, InterfaceVariantSetNamed)                                               \
    ROW(variant_get_indexed, InterfaceVariantGetIndexed)                                           \
    ROW(variant_get_type, InterfaceVariantGetType)                                                 \
    ROW(variant_stringify, InterfaceVariantStringify)                                              \
    ROW(variant_hash, InterfaceVariantHash)                                                        \
    ROW(variant_booleanize, InterfaceVariantBooleanize)                                            \
    ROW(variant_can_convert_strict, InterfaceVariantCanConvertStrict)                              \
    ROW(variant_get_object_instance_id, InterfaceVariantGetObjectInstanceId)                       \
    ROW(variant_get_ptr_destructor, InterfaceVariantGetPtrDestructor)                              \
    ROW(variant_get_ptr_internal_getter, InterfaceGetVariantGetInternalPtrFunc)                    \
    ROW(get_variant_from_type_constructor, InterfaceGetVariantFromTypeConstructor)                 \
    ROW(get_variant_to_type_constructor, InterfaceGetVariantToTypeConstructor)                     \
    ROW(string_new_with_utf8_chars, InterfaceStringNewWithUtf8Chars)                               \
    ROW(string_to_utf8_chars, InterfaceStringToUtf8Chars)                                          \
    ROW(string_name_new_with_latin1_chars, InterfaceStringNameNewWithLatin1Chars)                  \
    ROW(packed_int32_array_operator_index_const, InterfacePackedInt32ArrayOperatorIndexConst)      \
    ROW(packed_int64_array_operator_index_const, InterfacePackedInt64ArrayOperatorIndexConst)      \
    ROW(packed_float32_array_operator_index_const, InterfacePackedFloat32ArrayOperatorIndexConst)  \
    ROW(packed_float32_array_operator_index, InterfacePackedFloat32ArrayOperatorIndex)             \
    ROW(packed_vector2_array_operator_index_const, InterfacePackedVector2ArrayOperatorIndexConst)  \
    ROW(packed_vector3_array_operator_index_const, InterfacePackedVector3ArrayOperatorIndexConst)  \
    ROW(packed_color_array_operator_index_const, InterfacePackedColorArrayOperatorIndexConst)      \
    ROW(global_get_singleton, InterfaceGlobalGetSingleton)                                         \
    ROW(object_set_instance, InterfaceObjectSetInstance)                                           \
    ROW(object_set_instance_binding, InterfaceObjectSetInstanceBinding)                            \
    ROW(object_get_instance_binding, InterfaceObjectGetInstanceBinding)                            \
    ROW(object_get_instance_from_id, InterfaceObjectGetInstanceFromId)                             \
    ROW(object_method_bind_ptrcall, InterfaceObjectMethodBindPtrcall)                              \
    ROW(classdb_get_method_bind, InterfaceClassdbGetMethodBind)                                    \
    ROW(ref_set_object, InterfaceRefSetObject)                                                     \
    ROW(classdb_construct_object2, InterfaceClassdbConstructObject2)                               \
    ROW(classdb_register_extension_class4, InterfaceClassdbRegisterExtensionClass4)                \
    ROW(classdb_register_extension_class_method, InterfaceClassdbRegisterExtensionClassMethod)     \
    ROW(classdb_register_extension_class_property, InterfaceClassdbRegisterExtensionClassProperty) \
    ROW(classdb_register_extension_class_property_group,                                           \
        InterfaceClassdbRegisterExtensionClassPropertyGroup)                                       \
    ROW(classdb_register_extension_class_signal, InterfaceClassdbRegisterExtensionClassSignal)     \
    ROW(classdb_register_extension_class_integer_constant,                                         \
        InterfaceClassdbRegisterExtensionClassIntegerConstant)                                     \
    ROW(classdb_unregister_extension_class, InterfaceClassdbUnregisterExtensionClass)

struct godot_interface {
    GDExtensionInterfaceGetProcAddress get_function;
    GDExtensionClassLibraryPtr library;
#define DECLARE(name, type) GDExtension##type name;
    GODOT_FUNCTIONS(DECLARE)
#undef DECLARE
};

extern struct godot_interface godot;

/* Returns false if this Godot lacks one of the functions. */
bool godot_load(GDExtensionInterfaceGetProcAddress get_function, GDExtensionClassLibraryPtr library);

/* As push_error and push_warning in a script. */
void push_error(const char *format, ...) __attribute__((format(printf, 1, 2)));
void push_warning(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Returns what an allocation gave. Godot ends the process when it has no memory, and so does this. */
void *allocated(void *block) __attribute__((returns_nonnull));

/* Appends items to a struct array, and returns the first, which the caller fills in. */
void *array_grow(struct array *array, size_t count, size_t item_bytes) __attribute__((returns_nonnull));
#define APPEND(array, type) ((type *)array_grow(array, 1, sizeof(type)))
