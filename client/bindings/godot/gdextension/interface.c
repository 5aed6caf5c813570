#include "client/bindings/godot/gdextension/interface.h"

#include <stdarg.h>
#include <stdio.h>

enum { MESSAGE_BYTES = 1024 };

struct godot_interface godot;

bool godot_load(GDExtensionInterfaceGetProcAddress get_function, GDExtensionClassLibraryPtr library) {
    bool has_all = true;
    godot.get_function = get_function;
    godot.library = library;
#define LOAD(name, type)                                                 \
    godot.name = (GDExtension##type)(void (*)(void))get_function(#name); \
    has_all &= godot.name != NULL;
    GODOT_FUNCTIONS(LOAD)
#undef LOAD
    return has_all;
}

static void print(GDExtensionInterfacePrintError printer, const char *format, va_list arguments) {
    char message[MESSAGE_BYTES];
    (void)vsnprintf(message, sizeof message, format, arguments);
    printer(message, "jostle", "addons/jostle", 0, false);
}

void push_error(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print(godot.print_error, format, arguments);
    va_end(arguments);
}

void push_warning(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print(godot.print_warning, format, arguments);
    va_end(arguments);
}

void *allocated(void *block) {
    if (block) return block;
    push_error("jostle is out of memory.");
    abort();
}

void *array_grow(struct array *array, size_t count, size_t item_bytes) {
    const bool has_capacity = array_reserve(array, array->count + count, item_bytes);
    unsigned char *items = allocated(has_capacity ? array->items : NULL);
    array->count += count;
    return items + (array->count - count) * item_bytes;
}
