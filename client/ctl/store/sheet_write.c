#include "client/ctl/store/sheet_write.h"

#include "client/ctl/store/columns.h"
#include "client/ctl/store/titles.h"

void sheet_write_header(FILE *out, const jostle_component *components, uint32_t component_count) {
    for (uint32_t i = 0; i < AGENT_FIELD_COUNT; i++)
        (void)fprintf(out, "%s%s", i > 0 ? "," : "", agent_fields[i].name);
    for (uint32_t i = 0; i < component_count; i++) (void)fprintf(out, ",%s", title_of(&components[i]).text);
    (void)putc('\n', out);
}

void sheet_write_row(FILE *out, const jostle_component *components, const jostle_region *rows, uint32_t row) {
    jostle_agent agent = rows->agents[row];
    const bool has_capsule = agent.radius != 0;
    /* The store sets this by itself. Written out, it would disable whatever is given a capsule in the sheet.
     */
    if (!has_capsule) agent.flags &= (uint16_t)~JOSTLE_AGENT_DISABLED;

    for (uint32_t i = 0; i < AGENT_FIELD_COUNT; i++) {
        if (i > 0) (void)putc(',', out);
        if (has_capsule || agent_fields[i].need != NEED_FOR_CAPSULE)
            value_write(out, (const char *)&agent + agent_fields[i].offset_bytes, agent_fields[i].type);
    }
    for (uint32_t i = 0; i < rows->column_count; i++) {
        (void)putc(',', out);
        const jostle_column *column = &rows->columns[i];
        if (column->present[row])
            value_write(out, (const char *)column->values + (size_t)row * column->size_bytes,
                        component_value_type(&components[i]));
    }
    (void)putc('\n', out);
}
