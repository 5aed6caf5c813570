/* Checks that frames allocate no memory. The server runs on a thread of this process, and the linker wraps
 * the allocation functions of both the server and the library with a counter. */
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "daemon/server/listener.h"
#include "daemon/server/server.h"
#include "tests/support/fixture.h"
#include "tests/support/split_crowd.h"
#include "tests/support/test_level.h"

static _Atomic unsigned allocation_count;

#define COUNTED(type, name, parameters, arguments) \
    type __real_##name parameters;                 \
    type __wrap_##name parameters;                 \
    type __wrap_##name parameters {                \
        allocation_count++;                        \
        return __real_##name arguments;            \
    }

/* clang-format off */
COUNTED(void *, malloc, (size_t bytes), (bytes))
COUNTED(void *, calloc, (size_t count, size_t bytes), (count, bytes))
COUNTED(void *, realloc, (void *old, size_t bytes), (old, bytes))
COUNTED(void *, reallocarray, (void *old, size_t count, size_t bytes), (old, count, bytes))
COUNTED(void *, aligned_alloc, (size_t alignment, size_t bytes), (alignment, bytes))
COUNTED(int, posix_memalign, (void **memory, size_t alignment, size_t bytes), (memory, alignment, bytes))
COUNTED(void *, mmap, (void *at, size_t bytes, int access, int flags, int fd, off_t offset),
        (at, bytes, access, flags, fd, offset))
/* clang-format on */

struct host {
    struct config config;
    struct core_plan cores;
    struct listener listener;
    struct server server;
    int stop_fd;
    pthread_t thread;
};

static void on_stop(void *loop) { loop_stop(loop); }

static void *run_loop(void *loop) {
    struct error error;
    return loop_run(loop, &error) ? loop : NULL;
}

static void host_start(struct host *host, const char *socket) {
    struct error error;
    sigset_t alarm_only; /* only the cleanup queue's thread may receive it */
    sigemptyset(&alarm_only);
    sigaddset(&alarm_only, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &alarm_only, NULL);
    config_defaults(&host->config);
    assert_int_equal(sched_getaffinity(0, sizeof host->cores.spare, &host->cores.spare), 0);
    assert_true(listener_open(socket, NO_GROUP, &host->listener, &error));
    struct server_setup setup = {.config = &host->config,
                                 .cores = &host->cores,
                                 .loop = loop_create(EVENT_LOOP_EPOLL, &error),
                                 .pool = pool_create("test", 2, 2 * SOLVER_STACK_BYTES),
                                 .listener = host->listener.fd};
    assert_non_null(setup.loop);
    assert_non_null(setup.pool);
    assert_true(isa_choose("auto", &setup.isa, &error));
    host->stop_fd = eventfd(0, EFD_CLOEXEC);
    assert_true(server_start(&host->server, &setup, &error));
    assert_true(loop_watch(setup.loop, host->stop_fd, on_stop, setup.loop));
    assert_int_equal(pthread_create(&host->thread, NULL, run_loop, setup.loop), 0);
}

static void host_stop(struct host *host) {
    assert_int_equal(eventfd_write(host->stop_fd, 1), 0);
    pthread_join(host->thread, NULL);
    server_stop(&host->server);
    pool_destroy(host->server.setup.pool);
    loop_close(host->server.setup.loop, host->stop_fd);
    loop_destroy(host->server.setup.loop);
    listener_close(&host->listener);
}

static void a_frame_with_the_same_levels_as_the_last_allocates_nothing(void **state) {
    const struct test_daemon *daemon = *state;
    static struct host host;
    host_start(&host, daemon->socket);
    struct game games[2];
    jostle_level *levels[2];
    for (uint32_t i = 0; i < 2; i++) {
        games[i] = game_open(600, (jostle_options){.solver = i ? JOSTLE_SOLVER_AVBD : JOSTLE_SOLVER_PBD});
        assert_ok(test_level_create(games[i].world, 8, 1, &levels[i]));
        fill_busy_frame(&games[i], levels[i]);
        assert_ok(jostle_submit(games[i].world, NULL));
        game_finish(&games[i], 1);
    }
    struct split_crowd split_crowd = split_crowd_open(300, 2, (jostle_options){.max_goals = BUSY_GOAL_COUNT});
    split_crowd_play(&split_crowd, 1);
    assert_int_not_equal(atomic_exchange(&allocation_count, 0), 0);
    for (uint32_t frame = 0; frame < 12; frame++) {
        uint64_t sequence = 0;
        fill_busy_frame(&games[frame % 2], levels[frame % 2]);
        assert_ok(jostle_submit(games[frame % 2].world, &sequence));
        game_finish(&games[frame % 2], sequence);
    }
    split_crowd_play(&split_crowd, 3);
    assert_int_equal(allocation_count, 0);
    split_crowd_close(&split_crowd);
    for (uint32_t i = 0; i < 2; i++) game_close(&games[i]);
    host_stop(&host);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(a_frame_with_the_same_levels_as_the_last_allocates_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
