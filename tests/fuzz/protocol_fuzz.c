/* Fuzzes the socket protocol with several clients at once. The input is a series of steps. Every request must
 * get a reply, a well-behaved bystander must get the same results as if it were alone, and no descriptor may
 * leak. */
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/server/quota.h"
#include "shm/validate/ranges.h"
#include "tests/fuzz/client.h"
#include "tests/support/fixture.h"

enum { CLIENT_COUNT = 4, MAX_STEPS = 32, SAMPLE_AGENTS = 8 };
enum { FUZZED_FRAME_BYTES = offsetof(struct script_frame, shift) };
enum action { SEND, SUBMIT, DISCONNECT, RESET, RESTART, ACTION_COUNT };

/* Each step is followed by size_bytes bytes, which are a message, or the start of a script_frame: its header,
 * orders, goals and areas. */
struct step {
    uint8_t action, client, attachment, unused;
    uint16_t size_bytes, unused_too;
};

#define BYTES_OF(record) ((struct input){(const unsigned char *)&(record), sizeof(record)})

/* ---- The bystander */

static struct client open_bystander(struct host *host) {
    struct client bystander = client_make(host);
    struct hello hello = peer_hello(SAMPLE_AGENTS);
    hello.params.capacity.goals = SCRIPT_RECORDS;
    client_send(&bystander, BYTES_OF(hello), ATTACH_NOTHING);
    const struct attach packet = {.type = MESSAGE_ATTACH};
    client_send(&bystander, BYTES_OF(packet), ATTACH_RING);
    assert_int_equal(bystander.refused_count, 0);
    return bystander;
}

static uint64_t solve_for(struct client *bystander) {
    struct script_frame frame = sample_frame(0, 2, 0);
    frame.header.counts = (struct record_counts){.agents = 2, .profiles = 2, .obstacles = 1, .goals = 1};
    client_submit(bystander, &frame);
    while (ring_solved(&bystander->peer.ring) < bystander->submitted) {
        host_step(bystander->host);
        (void)sched_yield();
    }
    const struct frame_report *report = ring_report(&bystander->peer.ring, bystander->submitted);
    assert_int_equal(report->status, 0);
    return report->hash;
}

/* The fixture is reused between inputs, since starting its threads takes longer than most inputs do. */
struct fixture {
    struct host host;
    struct client bystander;
    uint64_t hash;
};

static void start_fixture(struct fixture *fixture) {
    host_start(&fixture->host);
    fixture->bystander = open_bystander(&fixture->host);
    fixture->hash = solve_for(&fixture->bystander);
}

/* The bystander must get the same hash from the new server's empty route cache and other instruction set. */
static void restart(struct fixture *fixture) {
    client_reset(&fixture->bystander);
    host_stop(&fixture->host);
    struct error error;
    assert_true(isa_choose(fixture->host.isa == ISA_SCALAR ? "auto" : "scalar", &fixture->host.isa, &error));
    host_start(&fixture->host);
    fixture->bystander = open_bystander(&fixture->host);
}

/* Waits until the fuzzed clients' resources are released. A leak is reported as a timeout. */
static void await_only_bystander(struct fixture *fixture, unsigned descriptor_count) {
    struct server *server = &fixture->host.server;
    do {
        host_step(&fixture->host);
        (void)sched_yield();
    } while (work_queue_backlog(&server->cleanup_queue) > 0 ||
             level_cache_usage(&server->level_cache).used_bytes > 0 ||
             count_descriptors(getpid()) > descriptor_count);
    const struct quota_usage used = quota_count(server, EVERY_USER);
    assert_int_equal(used.clients, 1);
    assert_int_equal(used.worlds, 1);
    assert_int_equal(used.agents, SAMPLE_AGENTS);
}

/* ---- The fuzzed clients */

static void submit(struct client *client, uint32_t number, struct input start) {
    struct script_frame frame = sample_frame(number, 0, 0);
    input_take(&start, &frame, start.size_bytes < FUZZED_FRAME_BYTES ? start.size_bytes : FUZZED_FRAME_BYTES);
    client_submit(client, &frame);
}

/* Returns false if the step is a restart of the server. */
static bool run_step(struct client clients[CLIENT_COUNT], struct input *input) {
    struct step step;
    input_take(input, &step, sizeof step);
    const struct input bytes = input_split(input, step.size_bytes);
    const enum action action = (enum action)(step.action % ACTION_COUNT);
    struct client *client = &clients[step.client % CLIENT_COUNT];
    if (action == SEND) client_send(client, bytes, (enum attachment)(step.attachment % ATTACHMENT_COUNT));
    if (action == SUBMIT) submit(client, step.client % CLIENT_COUNT, bytes);
    if (action == DISCONNECT) client_disconnect(client);
    if (action == RESET) client_reset(client);
    host_step(client->host);
    return action != RESTART;
}

bool target_run(struct input input) {
    static struct fixture fixture;
    if (!fixture.bystander.host) start_fixture(&fixture);
    const unsigned descriptor_count = count_descriptors(getpid());
    struct client clients[CLIENT_COUNT];
    for (int i = 0; i < CLIENT_COUNT; i++) clients[i] = client_make(&fixture.host);
    for (int i = 0; i < MAX_STEPS && input.size_bytes > 0; i++) {
        if (run_step(clients, &input)) continue;
        restart(&fixture);
        for (int k = 0; k < CLIENT_COUNT; k++) client_disconnect(&clients[k]);
    }
    assert_int_equal(solve_for(&fixture.bystander), fixture.hash);
    uint32_t refused_count = 0;
    for (int i = 0; i < CLIENT_COUNT; i++) {
        refused_count += clients[i].refused_count;
        client_reset(&clients[i]);
    }
    await_only_bystander(&fixture, descriptor_count);
    return refused_count == 0;
}

/* ---- Seeds */

static void add_step(enum action action, uint8_t client, enum attachment attachment, struct input bytes) {
    const struct step step = {.action = (uint8_t)action,
                              .client = client,
                              .attachment = (uint8_t)attachment,
                              .size_bytes = (uint16_t)bytes.size_bytes};
    seed_add(&step, sizeof step);
    if (bytes.size_bytes > 0) seed_add(bytes.bytes, bytes.size_bytes);
}

static struct hello sample_hello(uint32_t solver) {
    struct hello hello = peer_hello(SAMPLE_AGENTS);
    hello.params = (struct world_params){.settings = sample_settings(solver),
                                         .capacity.agents = SAMPLE_AGENTS,
                                         .ring_slots = 2,
                                         .straggler_timeout_ms = 1};
    for (int array = 0; array < OPTIONAL_ARRAY_COUNT; array++) hello.params.capacity.of[array] = 4;
    hello.params.capacity.goals = 0;
    return hello;
}

static void add_opening(uint8_t client, const struct hello *hello) {
    const struct attach packet = {.type = MESSAGE_ATTACH};
    add_step(SEND, client, ATTACH_TOKEN, BYTES_OF(*hello));
    add_step(SEND, client, ATTACH_RING, BYTES_OF(packet));
}

static void add_frame(uint8_t client, uint32_t level_count) {
    const struct frame_header header = sample_frame(client, SAMPLE_AGENTS, level_count).header;
    add_step(SUBMIT, client, ATTACH_NOTHING, BYTES_OF(header));
}

static void add_frame_with_goals(uint8_t client) {
    const struct script_frame frame = sample_frame_with_goals(client, SAMPLE_AGENTS, 0);
    add_step(SUBMIT, client, ATTACH_NOTHING,
             (struct input){(const unsigned char *)&frame, FUZZED_FRAME_BYTES});
}

static void add_level(uint8_t client, uint64_t level_id) {
    struct {
        struct level_upload upload;
        unsigned char blob[2048];
    } packet = {.upload = {.type = MESSAGE_LEVEL_UPLOAD, .level_id = level_id}};
    size_t blob_bytes = 0;
    unsigned char *blob = sample_level(1, 0, &blob_bytes);
    assert_in_range(blob_bytes, 0, sizeof packet.blob);
    memcpy(packet.blob, blob, blob_bytes);
    free(blob);
    packet.upload.size_bytes = blob_bytes;
    add_step(SEND, client, ATTACH_LEVEL,
             (struct input){(const unsigned char *)&packet, sizeof packet.upload + blob_bytes});
}

static void add_patch(uint8_t client, uint64_t level_id, uint64_t parent_id) {
    const struct {
        struct level_upload upload;
        struct edit_tile tile;
    } packet = {{MESSAGE_LEVEL_UPLOAD, 0, level_id, sizeof packet.tile, parent_id},
                {.masks = {3}, .heights = {{0.5f}}}};
    add_step(SEND, client, ATTACH_LEVEL, BYTES_OF(packet));
}

static void save_private_world(void) {
    const struct status_request status = {
        .type = MESSAGE_STATUS_REQUEST, .magic = PROTOCOL_MAGIC, .protocol_version = PROTOCOL_VERSION};
    const struct level_drop drop = {.type = MESSAGE_LEVEL_DROP, .level_id = 2};
    struct hello hello = sample_hello(JOSTLE_SOLVER_PBD);
    memcpy(hello.preset, "horde", sizeof "horde");
    add_opening(0, &hello);
    add_frame(0, 0);
    add_step(SEND, 1, ATTACH_NOTHING, BYTES_OF(status));
    seed_save();
    add_opening(0, &hello);
    add_level(0, 1);
    add_patch(0, 2, 1);
    add_frame(0, 1);
    add_step(SEND, 0, ATTACH_NOTHING, BYTES_OF(drop));
    seed_save();
}

static void save_shared_world(uint32_t solver, bool restarts) {
    struct hello hello = sample_hello(solver);
    memcpy(hello.name, "lobby-1", sizeof "lobby-1");
    hello.members = 2;
    for (uint8_t client = 0; client < 2; client++) add_opening(client, &hello);
    for (uint8_t client = 0; client < 2; client++) add_frame(client, 0);
    if (restarts) add_step(RESTART, 0, ATTACH_NOTHING, (struct input){0});
    hello.is_resuming = 1;
    for (uint8_t client = 0; restarts && client < 2; client++) {
        hello.token_index = client;
        add_opening(client, &hello);
    }
    add_step(DISCONNECT, 1, ATTACH_NOTHING, (struct input){0});
    add_frame(0, 0);
    seed_save();
}

/* Only one member has capacity for goals. */
static void save_world_with_goals(void) {
    struct hello hello = sample_hello(JOSTLE_SOLVER_PBD);
    memcpy(hello.name, "lobby-2", sizeof "lobby-2");
    hello.members = 2;
    add_opening(1, &hello);
    hello.params.capacity.goals = SCRIPT_RECORDS;
    hello.params.route_cache_mib = MIN_ROUTE_CACHE_MIB;
    add_opening(0, &hello);
    add_frame(1, 0);
    add_frame_with_goals(0);
    seed_save();
}

void target_make_seeds(void) {
    save_world_with_goals();
    save_private_world();
    save_shared_world(JOSTLE_SOLVER_AVBD, false);
    save_shared_world(JOSTLE_SOLVER_PBD, true);
}
