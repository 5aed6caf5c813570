/* The extension's entry point. It registers the classes, their help and the project settings. */
#include "client/bindings/godot/crowd/answers.h"
#include "client/bindings/godot/crowd/crowd.h"
#include "client/bindings/godot/crowd/crowd_node.h"
#include "client/bindings/godot/crowd/multimesh_node.h"

#ifdef _WIN32
#define EXPORTED __declspec(dllexport)
#else
#define EXPORTED
#endif

/* module.mk generates this from help/. The last entry is NULL. */
extern const char *const class_help[];

static const struct class_info *const classes[] = {&profile_class, &blast_class, &query_class,
                                                   &answers_class, &crowd_class, &multimesh_class};
enum { CLASS_COUNT = sizeof classes / sizeof classes[0] };

static void define_setting(const char *name, variant initial, enum hint hint, const char *hint_text) {
    const variant settings = get_singleton("ProjectSettings"), key = from_text(name);
    const variant info = CONSTRUCT(TYPE(DICTIONARY));
    if (!to_bool(CALL(settings, "has_setting", key))) CALL(settings, "set_setting", key, initial);
    CALL(info, "set", from_text("name"), key);
    CALL(info, "set", from_text("type"), from_int(type_of(initial)));
    CALL(info, "set", from_text("hint"), from_int(hint));
    CALL(info, "set", from_text("hint_string"), from_text(hint_text));
    CALL(settings, "add_property_info", info);
    CALL(settings, "set_initial_value", key, initial);
    CALL(settings, "set_as_basic", key, from_bool(true));
}

/* Only an editor has this function. */
static void load_help(void) {
    void (*const load)(const char *) =
        (void (*)(const char *))godot.get_function("editor_help_load_xml_from_utf8_chars");
    for (const char *const *xml = class_help; load && *xml; xml++) load(*xml);
}

static void initialize(void *unused, GDExtensionInitializationLevel level) {
    SCOPE;
    (void)unused;
    if (level == GDEXTENSION_INITIALIZATION_EDITOR) load_help();
    if (level != GDEXTENSION_INITIALIZATION_SCENE) return;
    for (size_t i = 0; i < CLASS_COUNT; i++) class_register(classes[i]);
    define_setting(SETTING_USE_DAEMON, from_bool(false), HINT_NONE, "");
    define_setting(SETTING_SOCKET, from_text(""), HINT_NONE, "");
    define_setting(SETTING_THREADS, from_int(0), HINT_RANGE, "0,256");
}

static void deinitialize(void *unused, GDExtensionInitializationLevel level) {
    (void)unused;
    if (level != GDEXTENSION_INITIALIZATION_SCENE) return;
    for (size_t i = CLASS_COUNT; i-- > 0;) class_unregister(classes[i]);
}

EXPORTED GDExtensionBool jostle_godot_init(GDExtensionInterfaceGetProcAddress get_function,
                                           GDExtensionClassLibraryPtr library,
                                           GDExtensionInitialization *out);

GDExtensionBool jostle_godot_init(GDExtensionInterfaceGetProcAddress get_function,
                                  GDExtensionClassLibraryPtr library, GDExtensionInitialization *out) {
    *out = (GDExtensionInitialization){GDEXTENSION_INITIALIZATION_SCENE, NULL, initialize, deinitialize};
    return godot_load(get_function, library);
}
