/* jostlectl store evict */
#include <stdio.h>
#include <stdlib.h>

#include "client/ctl/store/store.h"
#include "config/yaml/scalar.h"

static bool read_pid(const struct arguments *arguments, uint64_t *pid, struct error *error) {
    const char *text = arguments_text(arguments, "--pid");
    const bool is_all = is_word(text, "all");
    uint32_t number = 0;
    if (!is_all && !argument_count("PID", text, 1, INT32_MAX, &number, error)) return false;
    *pid = is_all ? EVERY_PROCESS : number;
    return true;
}

static jostle_status count_claims(jostle_store *store, uint64_t pid, uint32_t *count) {
    struct claim_list list = {0};
    const jostle_status status = store_claims_fetch(store, &list);
    for (uint32_t i = 0; i < list.count; i++)
        *count +=
            list.claims[i].state != CLAIM_AWAITED && (pid == EVERY_PROCESS || pid == list.claims[i].pid);
    free(list.claims);
    return status;
}

static enum exit_code evict(jostle_store *store, const struct arguments *arguments, struct error *error) {
    const struct shown_name name = shown_name(arguments_text(arguments, "--name"));
    char holder[32] = "any process";
    uint64_t pid = 0;
    uint32_t count = 0;
    if (!read_pid(arguments, &pid, error)) return CODE_USAGE;
    if (pid != EVERY_PROCESS) (void)snprintf(holder, sizeof holder, "process %u", (uint32_t)pid);
    jostle_status status = count_claims(store, pid, &count);
    if (status != JOSTLE_OK) return outcome_of(status, error);
    if (count == 0) {
        error_set(error, "store '%s' has no claim of %s; `jostlectl store info` lists its claims", name.text,
                  holder);
        return CODE_FAILED;
    }
    if (!confirm(arguments, error,
                 "This takes %s of %s from store '%s'. What was not committed there is lost.",
                 words_counted(count, "claim").text, holder, name.text))
        return CODE_FAILED;
    status = store_evict(store, pid, &count);
    if (status == JOSTLE_OK)
        printf("Evicted %s from store '%s'.\n", words_counted(count, "claim").text, name.text);
    return outcome_of(status, error);
}

static enum exit_code run_evict(const struct arguments *arguments, struct error *error) {
    return with_store(arguments, evict, error);
}

const struct command store_evict_command = {
    .name = "evict",
    .summary = "Take away the claims of a process that is stuck",
    .details = "The process is told when it next fills a frame or ends its region, and can begin again.\n",
    .flags = {STORE_NAME_FLAG,
              {"--pid", "PID", "the process, as `store info` shows it; or all", true},
              FORCE_FLAG,
              SOCKET_FLAG},
    .required_operands = 2,
    .run = run_evict,
};
