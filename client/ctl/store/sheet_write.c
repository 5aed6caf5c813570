#include "client/ctl/store/sheet_write.h"

#include <inttypes.h>
#include <string.h>

#include "client/ctl/store/columns.h"
#include "client/ctl/store/shortest.h"
#include "client/ctl/store/titles.h"

void sheet_write_header(FILE *out, const jostle_component *components, uint32_t component_count) {
    for (uint32_t i = 0; i < FIELD_COUNT; i++)
        (void)fprintf(out, "%s%s", i > 0 ? "," : "", agent_fields[i].name);
    for (uint32_t i = 0; i < component_count; i++) (void)fprintf(out, ",%s", title_of(&components[i]).text);
    (void)putc('\n', out);
}

static void write_field(FILE *out, const jostle_agent *agent, const struct field *field) {
    union {
        uint64_t whole;
        float narrow;
        double wide;
    } value = {0};
    memcpy(&value, (const char *)agent + field->offset_bytes, field->type.size_bytes);
    if (field->type.kind != VALUE_REAL)
        (void)fprintf(out, "%" PRIu64, value.whole);
    else if (field->type.size_bytes == sizeof value.narrow)
        (void)fputs(shortest_float(value.narrow).text, out);
    else
        (void)fputs(shortest_double(value.wide).text, out);
}

static void write_component(FILE *out, const jostle_column *column, uint32_t row) {
    static const char digits[] = "0123456789abcdef";
    const uint8_t *bytes = (const uint8_t *)column->values + (size_t)row * column->size_bytes;
    (void)fputs("0x", out);
    for (uint32_t i = 0; i < column->size_bytes; i++) {
        (void)putc_unlocked(digits[bytes[i] >> 4], out);
        (void)putc_unlocked(digits[bytes[i] & 15], out);
    }
}

void sheet_write_row(FILE *out, const jostle_region *rows, uint32_t row) {
    jostle_agent agent = rows->agents[row];
    const bool has_capsule = agent.radius != 0;
    /* The store sets this by itself. Written out, it would disable whatever is given a capsule in the sheet.
     */
    if (!has_capsule) agent.flags &= (uint16_t)~JOSTLE_AGENT_DISABLED;

    for (uint32_t i = 0; i < FIELD_COUNT; i++) {
        if (i > 0) (void)putc(',', out);
        if (has_capsule || agent_fields[i].need != NEED_FOR_CAPSULE)
            write_field(out, &agent, &agent_fields[i]);
    }
    for (uint32_t i = 0; i < rows->column_count; i++) {
        (void)putc(',', out);
        if (rows->columns[i].present[row]) write_component(out, &rows->columns[i], row);
    }
    (void)putc('\n', out);
}
