/* jostlectl store info */
#include <stdio.h>
#include <stdlib.h>

#include "client/ctl/store/shortest.h"
#include "client/ctl/store/store.h"
#include "shm/base/clock.h"
#include "shm/protocol/component_type.h"

static void print_figures(const jostle_store_info *info) {
    const jostle_store_options *options = info->options;
    printf("store %s\n", shown_name(options->name).text);
    printf("  %-12s%s of %s\n", "entities", words_grouped(info->entity_count).text,
           words_grouped(info->entity_limit).text);
    printf("  %-12s%s, of size %s\n", "chunks", words_grouped(info->chunk_count).text,
           shortest_float(options->chunk_size).text);
    printf("  %-12s%s per metre, with %s up\n", "units", shortest_float(options->units_per_metre).text,
           options->up_axis == JOSTLE_UP_Y ? "y" : "z");
    printf("  %-12s%s, saved up to %s\n", "commit", words_grouped(info->commit).text,
           words_grouped(info->saved_commit).text);
    printf("  %-12s%s\n", "file", words_bytes(info->file_bytes).text);
    printf("  %-12s%s\n", "memory", words_bytes(info->memory_bytes).text);
    printf("  %-12suser %u\n", "owner", info->owner);
    /* One of the handles is this command's. */
    printf("  %-12s%s, %s\n", "in use", words_counted(info->handle_count - 1, "handle").text,
           words_counted(info->region_count, "region").text);
}

static void print_warnings(const jostle_store_info *info) {
    if (info->flags & JOSTLE_STORE_RECOVERED)
        printf("  %-12safter a crash or a failed save, which may have cost the last commits\n", "recovered");
    if (info->flags & JOSTLE_STORE_UNWRITABLE)
        printf("  %-12s%s\n",
               info->flags & JOSTLE_STORE_INCOMPLETE ? "incomplete"
               : info->flags & JOSTLE_STORE_DAMAGED  ? "damaged"
                                                     : "unwritable",
               info->problem);
}

static void print_components(const jostle_store_info *info) {
    if (info->component_count > 0) printf("\n%9s %9s %6s  %s\n", "COMPONENT", "TYPE", "BYTES", "NAME");
    for (uint32_t i = 0; i < info->component_count; i++)
        printf("%9u %9s %6u  %s\n", i, component_type_name(&info->components[i]).text,
               info->components[i].size_bytes, shown_name(info->components[i].name).text);
}

static void print_claims(const struct claim_list *list) {
    if (list->count > 0) printf("\n%9s %9s %6s %9s  %s\n", "CLAIM", "PID", "UID", "SECONDS", "CHUNKS");
    for (uint32_t i = 0; i < list->count; i++) {
        const struct store_claim_message *claim = &list->claims[i];
        printf("%9s %9u %6u %9.1f  from (%g, %g) to (%g, %g)\n",
               claim->state == CLAIM_HELD      ? "held"
               : claim->state == CLAIM_AWAITED ? "awaited"
                                               : "away",
               claim->pid, claim->uid, (double)claim->age_ns / NS_PER_S, claim->min[0], claim->min[1],
               claim->max[0], claim->max[1]);
    }
}

static enum exit_code describe(jostle_store *store, const struct arguments *arguments, struct error *error) {
    (void)arguments;
    struct claim_list claims;
    const jostle_status status = store_claims_fetch(store, &claims);
    if (status != JOSTLE_OK) return outcome_of(status, error);
    const jostle_store_info *info = jostle_store_get_info(store);
    print_figures(info);
    print_warnings(info);
    print_components(info);
    print_claims(&claims);
    free(claims.claims);
    return CODE_DONE;
}

static enum exit_code run_info(const struct arguments *arguments, struct error *error) {
    return with_store(arguments, describe, error);
}

const struct command store_info_command = {
    .name = "info",
    .summary = "Show a store's figures, components and claims",
    .flags = {STORE_NAME_FLAG, SOCKET_FLAG},
    .required_operands = 1,
    .run = run_info,
};
