/* jostlectl store check */
#include <stdio.h>

#include "client/ctl/store/meter.h"
#include "client/ctl/store/store.h"

static enum exit_code check(jostle_store *store, const struct arguments *arguments, struct error *error) {
    struct meter meter = meter_begin("checking");
    const struct store_progress hook = meter_hook(&meter);
    struct store_totals totals;
    const jostle_status status = store_check(store, &hook, &totals);
    meter_end(&meter);
    if (status != JOSTLE_OK) return outcome_of(status, error);
    printf("Store '%s' is sound: %s in %s, at commit %s.\n",
           shown_name(arguments_text(arguments, "--name")).text, words_entities(totals.entity_count).text,
           words_counted(totals.chunk_count, "chunk").text, words_grouped(totals.commit).text);
    return CODE_DONE;
}

static enum exit_code run_check(const struct arguments *arguments, struct error *error) {
    return with_store(arguments, check, error);
}

const struct command store_check_command = {
    .name = "check",
    .summary = "Read all of a store's file, and name the first damage",
    .details = "It also fails if commits are missing, or cannot be saved. Games go on meanwhile.\n"
               "A store that was found damaged takes commits again once it passes.\n",
    .flags = {STORE_NAME_FLAG, SOCKET_FLAG},
    .required_operands = 1,
    .run = run_check,
};
