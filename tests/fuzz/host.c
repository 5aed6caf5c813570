/* Configures, starts and stops the server that the protocol fuzzer talks to. */
#include "tests/fuzz/host.h"

#include <sys/eventfd.h>
#include <sys/un.h>
#include <unistd.h>

#include "shm/validate/ranges.h"
#include "tests/support/test.h"

static void configure(struct config *config) {
    config_defaults(config);
    struct capacity_config *capacity = &config->capacity;
    capacity->agents = 200;
    capacity->agents_per_client = 16;
    capacity->worlds = 3;
    capacity->clients = 4;
    capacity->level_mib = config->per_user.level_mib = 1;
    capacity->levels_per_world = 2;
    /* ASan takes time over all the memory that a world reserves, so the route caches must be small. */
    capacity->world_mib = 256;
    capacity->route_cache_mib = MIN_ROUTE_CACHE_MIB;
    for (enum frame_array array = 0; array < (int)OPTIONAL_ARRAY_COUNT; array++) {
        capacity->records[array] = 100;
        capacity->records_per_client[array] = 8;
    }
    capacity->records_per_client[ARRAY_GOALS] = 0;
    config->shared_names = (struct name_list){.count = 1, .names = {"lobby-*"}};
    config->presets[config->preset_count++] = (struct preset){.name = "horde", .physics = config->physics};
}

/* Binding without a name gives the socket an unused abstract address, so a crash leaves no file behind. */
static int listen_on_abstract_socket(struct host *host) {
    const int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    host->address = (struct sockaddr_un){.sun_family = AF_UNIX};
    host->address_bytes = sizeof host->address;
    assert_int_equal(bind(fd, (struct sockaddr *)&host->address, sizeof(sa_family_t)), 0);
    assert_int_equal(getsockname(fd, (struct sockaddr *)&host->address, &host->address_bytes), 0);
    assert_int_equal(listen(fd, SOMAXCONN), 0);
    return fd;
}

static void ignore(void *context) { (void)context; }

void host_start(struct host *host) {
    struct error error;
    configure(&host->config);
    host->cores = (struct core_plan){.worker_count = 1};
    assert_int_equal(sched_getaffinity(0, sizeof host->cores.spare, &host->cores.spare), 0);
    host->setup = (struct server_setup){.config = &host->config,
                                        .cores = &host->cores,
                                        .isa = host->isa,
                                        .loop = loop_create(EVENT_LOOP_EPOLL, &error),
                                        .pool = pool_create("test", 1, 2 * SOLVER_STACK_BYTES),
                                        .listener = listen_on_abstract_socket(host)};
    host->always_ready = eventfd(1, EFD_CLOEXEC);
    assert_non_null(host->setup.loop);
    assert_non_null(host->setup.pool);
    assert_int_not_equal(host->always_ready, -1);
    assert_true(loop_watch(host->setup.loop, host->always_ready, ignore, NULL));
    assert_true(server_start(&host->server, &host->setup, &error));
}

void host_stop(struct host *host) {
    server_stop(&host->server);
    assert_int_equal(level_cache_usage(&host->server.level_cache).used_bytes, 0);
    assert_true(TAILQ_EMPTY(&host->server.worlds));
    pool_destroy(host->setup.pool);
    loop_close(host->setup.loop, host->always_ready);
    loop_destroy(host->setup.loop);
    close(host->setup.listener);
}

int host_connect(const struct host *host) {
    const int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    assert_int_equal(connect(fd, (const struct sockaddr *)&host->address, host->address_bytes), 0);
    return fd;
}

void host_step(struct host *host) {
    struct error error;
    assert_true(loop_run_once(host->setup.loop, &error));
}
