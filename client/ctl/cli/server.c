#include "client/ctl/cli/server.h"

#include <stdio.h>

#include "client/ctl/cli/words.h"
#include "client/lib/status.h"

static bool start_private(struct server *server, struct error *error) {
    if (!private_daemon_start(&server->own, NULL, error)) return false;
    server->is_private = true;
    server->socket = server->own.socket;
    server->summary = server->own.summary;
    return true;
}

static bool find_or_start(struct server *server, const char *socket, struct error *error) {
    if (resolve_socket(socket, &server->socket) != JOSTLE_OK)
        return error_set(error, "%s", jostle_last_error());

    struct daemon_status status;
    const jostle_status result = daemon_status_fetch(server->socket.text, &status);
    if (result == JOSTLE_E_UNAVAILABLE) {
        printf("No daemon answers at %s.\n", server->socket.text);
        return start_private(server, error);
    }
    if (result != JOSTLE_OK)
        return error_set(error, "%s\nWith --private this command starts a daemon of its own.",
                         jostle_last_error());
    server->summary = status.summary;
    daemon_status_free(&status);
    return true;
}

static void announce(const struct server *server) {
    if (server->is_private)
        printf("Started a private jostled");
    else
        printf("Using the jostled at %s", server->socket.text);
    printf(": %s, %s.\n", words_counted(server->summary.worker_count, "worker").text, server->summary.isa);
    (void)fflush(stdout);
}

bool server_use(const char *socket, bool insist_on_private,
                bool (*work)(const struct server *server, void *context, struct error *error), void *context,
                struct error *error) {
    struct server server = {0};
    if (!(insist_on_private ? start_private(&server, error) : find_or_start(&server, socket, error)))
        return false;
    announce(&server);
    const bool worked = work(&server, context, error);

    /* If the daemon crashed, its problem replaces the work's, which is only the symptom. */
    const bool stopped = !server.is_private || private_daemon_stop(&server.own, error);
    return worked && stopped;
}
