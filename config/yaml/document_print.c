#include "config/yaml/document.h"

enum { INDENT = 2 };

static void print_section(const struct setting *table, const void *target, int indent, FILE *out);

static void print_collection(const struct setting *setting, const void *owner, int indent, FILE *out) {
    const char *name;
    const void *target = setting->collection->get(owner, 0, &name);
    (void)fputs(target ? "\n" : " {}\n", out);
    for (uint32_t next = 1; target; target = setting->collection->get(owner, next++, &name)) {
        (void)fprintf(out, "%*s", indent, "");
        print_text(name, out);
        (void)fputs(":\n", out);
        print_section(setting->members, target, indent + INDENT, out);
    }
}

static void print_section(const struct setting *table, const void *target, int indent, FILE *out) {
    for (const struct setting *setting = table; setting->key; setting++) {
        const void *value = (const char *)target + setting->offset;
        (void)fprintf(out, "%*s%s:", indent, "", setting->key);
        if (setting->type) {
            (void)fputc(' ', out);
            setting->type->print(setting, value, out);
            (void)fputc('\n', out);
        } else if (setting->collection) {
            print_collection(setting, value, indent + INDENT, out);
        } else {
            (void)fputc('\n', out);
            print_section(setting->members, value, indent + INDENT, out);
        }
    }
}

void document_print(const struct setting *table, const void *target, FILE *out) {
    print_section(table, target, 0, out);
}
