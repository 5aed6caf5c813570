/* The request functions that a route table in another file refers to. The routes of a pending connection are
 * in server.c, and those of a client are in world_client.c and store_client.c. */
#pragma once
#include "daemon/server/state.h"

/* world_client.c and store_client.c. These make a pending connection a client. */
request_function on_world_hello, on_store_hello;

/* status.c. The connection stays pending, and may ask for further pages. */
request_function on_status_request;

/* record_request.c. The first is for a pending connection, which it drops. The second records a client's own
 * world. */
request_function on_record_named_world, on_record_own_world;

/* level_upload.c. A level that is invalid or over a limit gets an error in its reply, and does not end the
 * connection. */
request_function on_level_upload, on_level_drop;

/* For a client that is leaving. Does nothing if it has no upload in progress. */
void level_upload_cancel(struct world_client *client);

/* Starts the world's flight recorder, if a client that has just been added asks for one and there is none. A
 * game that is resuming goes on without it rather than fail. */
bool start_flight_recorder(const struct connection *connection, bool is_resuming, struct error *error);
