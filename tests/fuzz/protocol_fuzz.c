/* Several clients' talk with the server. The input is steps. Each request must be answered, a bystander must
 * be served as if it were alone, and no descriptor may be left. */
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/server/quota.h"
#include "tests/fuzz/caller.h"
#include "tests/support/fixture.h"

enum { CALLER_COUNT = 4, MAX_STEPS = 32, SAMPLE_AGENTS = 8 };
enum action { SEND, SUBMIT, HANG_UP, END, RESTART, ACTION_COUNT };

/* So many bytes follow: a message, or the header of a frame. */
struct step {
    uint8_t action, caller, enclosure, unused;
    uint16_t size_bytes, unused_too;
};

#define BYTES_OF(record) ((struct input){(const unsigned char *)&(record), sizeof(record)})

/* ---- The bystander */

static struct caller open_bystander(struct host *host) {
    struct caller bystander = caller_make(host);
    const struct hello hello = peer_hello(SAMPLE_AGENTS);
    caller_send(&bystander, BYTES_OF(hello), ENCLOSE_NOTHING);
    const struct attach packet = {.type = MESSAGE_ATTACH};
    caller_send(&bystander, BYTES_OF(packet), ENCLOSE_RING);
    assert_int_equal(bystander.refused_count, 0);
    return bystander;
}

static uint64_t solve_for(struct caller *bystander) {
    struct script_frame frame = sample_frame(0, 2, 0);
    frame.header = (struct frame_header){.dt = frame.header.dt, .counts.agents = 2, .counts.profiles = 2};
    caller_submit(bystander, &frame);
    while (ring_solved(&bystander->peer.ring) < bystander->submitted) {
        host_turn(bystander->host);
        (void)sched_yield();
    }
    const struct frame_report *report = ring_report(&bystander->peer.ring, bystander->submitted);
    assert_int_equal(report->status, 0);
    return report->hash;
}

/* It lasts from input to input, since starting its threads takes longer than most inputs do. */
struct scene {
    struct host host;
    struct caller bystander;
    uint64_t hash;
};

static void set_scene(struct scene *scene) {
    host_start(&scene->host);
    scene->bystander = open_bystander(&scene->host);
    scene->hash = solve_for(&scene->bystander);
}

static void restart(struct scene *scene) {
    caller_end(&scene->bystander);
    host_stop(&scene->host);
    host_start(&scene->host);
    scene->bystander = open_bystander(&scene->host);
}

/* Once the others have gone. What never goes away shows as a hang. */
static void await_only_bystander(struct scene *scene, unsigned descriptor_count) {
    struct server *server = &scene->host.server;
    do {
        host_turn(&scene->host);
        (void)sched_yield();
    } while (janitor_backlog(&server->janitor) > 0 || shelf_usage(&server->shelf).used_bytes > 0 ||
             count_descriptors(getpid()) > descriptor_count);
    const struct tally used = ledger_count(server, EVERY_USER);
    assert_true(used.clients == 1 && used.worlds == 1 && used.agents == SAMPLE_AGENTS);
}

/* ---- The others */

static void submit(struct caller *caller, uint32_t number, struct input header) {
    struct script_frame frame = sample_frame(number, 0, 0);
    input_take(&header, &frame.header, sizeof frame.header);
    caller_submit(caller, &frame);
}

/* False for a restart. */
static bool take_step(struct caller callers[CALLER_COUNT], struct input *input) {
    struct step step;
    input_take(input, &step, sizeof step);
    const struct input bytes = input_split(input, step.size_bytes);
    const enum action action = (enum action)(step.action % ACTION_COUNT);
    struct caller *caller = &callers[step.caller % CALLER_COUNT];
    if (action == SEND) caller_send(caller, bytes, (enum enclosure)(step.enclosure % ENCLOSURE_COUNT));
    if (action == SUBMIT) submit(caller, step.caller % CALLER_COUNT, bytes);
    if (action == HANG_UP) caller_hang_up(caller);
    if (action == END) caller_end(caller);
    host_turn(caller->host);
    return action != RESTART;
}

bool target_run(struct input input) {
    static struct scene scene;
    if (!scene.bystander.host) set_scene(&scene);
    const unsigned descriptor_count = count_descriptors(getpid());
    struct caller callers[CALLER_COUNT];
    for (int i = 0; i < CALLER_COUNT; i++) callers[i] = caller_make(&scene.host);
    for (int i = 0; i < MAX_STEPS && input.size_bytes > 0; i++) {
        if (take_step(callers, &input)) continue;
        restart(&scene);
        for (int k = 0; k < CALLER_COUNT; k++) caller_hang_up(&callers[k]);
    }
    assert_int_equal(solve_for(&scene.bystander), scene.hash);
    uint32_t refused_count = 0;
    for (int i = 0; i < CALLER_COUNT; i++) {
        refused_count += callers[i].refused_count;
        caller_end(&callers[i]);
    }
    await_only_bystander(&scene, descriptor_count);
    return refused_count == 0;
}

/* ---- Seeds */

static void add_step(enum action action, uint8_t caller, enum enclosure enclosure, struct input bytes) {
    const struct step step = {.action = (uint8_t)action,
                              .caller = caller,
                              .enclosure = (uint8_t)enclosure,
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
    return hello;
}

static void add_opening(uint8_t caller, const struct hello *hello) {
    const struct attach packet = {.type = MESSAGE_ATTACH};
    add_step(SEND, caller, ENCLOSE_SEAT, BYTES_OF(*hello));
    add_step(SEND, caller, ENCLOSE_RING, BYTES_OF(packet));
}

static void add_frame(uint8_t caller, uint64_t level_id) {
    const struct frame_header header = sample_frame(caller, SAMPLE_AGENTS, level_id).header;
    add_step(SUBMIT, caller, ENCLOSE_NOTHING, BYTES_OF(header));
}

static void add_level(uint8_t caller, uint64_t level_id) {
    struct {
        struct level_upload offer;
        unsigned char blob[2048];
    } packet = {.offer = {.type = MESSAGE_LEVEL_UPLOAD, .level_id = level_id}};
    size_t blob_bytes = 0;
    unsigned char *blob = sample_level(1, 0, &blob_bytes);
    assert_true(blob_bytes <= sizeof packet.blob);
    memcpy(packet.blob, blob, blob_bytes);
    free(blob);
    packet.offer.size_bytes = blob_bytes;
    add_step(SEND, caller, ENCLOSE_LEVEL,
             (struct input){(const unsigned char *)&packet, sizeof packet.offer + blob_bytes});
}

static void save_private_world(void) {
    const struct status_request status = {
        .type = MESSAGE_STATUS_REQUEST, .magic = PROTOCOL_MAGIC, .protocol_version = PROTOCOL_VERSION};
    const struct level_drop drop = {.type = MESSAGE_LEVEL_DROP, .level_id = 2};
    struct hello hello = sample_hello(JOSTLE_SOLVER_PBD);
    memcpy(hello.preset, "horde", sizeof "horde");
    add_opening(0, &hello);
    add_frame(0, 0);
    add_step(SEND, 1, ENCLOSE_NOTHING, BYTES_OF(status));
    seed_save();
    add_opening(0, &hello);
    add_level(0, 1);
    add_level(0, 2);
    add_frame(0, 1);
    add_step(SEND, 0, ENCLOSE_NOTHING, BYTES_OF(drop));
    seed_save();
}

static void save_shared_world(uint32_t solver, bool restarts) {
    struct hello hello = sample_hello(solver);
    memcpy(hello.name, "lobby-1", sizeof "lobby-1");
    hello.members = 2;
    for (uint8_t caller = 0; caller < 2; caller++) add_opening(caller, &hello);
    for (uint8_t caller = 0; caller < 2; caller++) add_frame(caller, 0);
    if (restarts) add_step(RESTART, 0, ENCLOSE_NOTHING, (struct input){0});
    hello.is_resuming = 1;
    for (uint8_t caller = 0; restarts && caller < 2; caller++) {
        hello.token_index = caller;
        add_opening(caller, &hello);
    }
    add_step(HANG_UP, 1, ENCLOSE_NOTHING, (struct input){0});
    add_frame(0, 0);
    seed_save();
}

void target_make_seeds(void) {
    save_private_world();
    save_shared_world(JOSTLE_SOLVER_AVBD, false);
    save_shared_world(JOSTLE_SOLVER_PBD, true);
}
