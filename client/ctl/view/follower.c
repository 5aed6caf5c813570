#include "client/ctl/view/follower.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "client/ctl/cli/timing.h"
#include "client/ctl/monitor/watch.h"
#include "client/lib/connect.h"
#include "client/lib/error.h"

static jostle_status join(struct follower *follower, const char *world) {
    const struct tape_order order = {
        .world = world, .flags = RECORD_RESULTS_ONLY | RECORD_LIVE, .max_rate = follower->rate};
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return client_fail(JOSTLE_E_SYSTEM, "cannot make a pipe: %s", strerror(errno));
    const jostle_status status = tape_start(&follower->tape, &follower->socket, &order, ends[1]);
    close(ends[1]);
    if (status != JOSTLE_OK) {
        close(ends[0]);
        return status;
    }
    follower->pipe = ends[0];
    memcpy(follower->name, follower->tape.news.name, sizeof follower->name);
    return JOSTLE_OK;
}

static void leave(struct follower *follower) {
    tape_close(&follower->tape);
    if (follower_has_daemon(follower)) close(follower->pipe);
    follower->pipe = -1;
    follower->stream.filled_bytes = 0; /* a daemon may die in the middle of a block */
}

enum exit_code follower_open(struct follower *follower, const char *socket, const char *world, uint32_t rate,
                             struct error *error) {
    *follower = (struct follower){.rate = rate, .pipe = -1};
    jostle_status status = resolve_socket(socket, &follower->socket);
    if (status == JOSTLE_OK) status = join(follower, world);
    return status == JOSTLE_OK ? CODE_DONE : watch_refuse(status, error);
}

void follower_close(struct follower *follower) {
    leave(follower);
    recording_stream_free(&follower->stream);
}

/* The pipe has ended, and the last news says why. A name outlives its daemon, and a number does not. */
static enum follow_outcome explain_end(struct follower *follower, struct error *error) {
    const jostle_status status =
        tape_await(&follower->tape, RECORD_ENDED, monotonic_ns() + TIMEOUT_S * NS_PER_S);
    const bool lost_daemon =
        status == JOSTLE_E_UNAVAILABLE || follower->tape.news.state == RECORD_INTERRUPTED;
    leave(follower);
    follower->given_up_at_ns = monotonic_ns() + TIMEOUT_S * NS_PER_S;
    if (lost_daemon && *follower->name) return FOLLOW_WAITS;
    if (lost_daemon) {
        error_set(error,
                  "the daemon went away; `jostlectl status` gives a private world's number in the next");
        return FOLLOW_LOST;
    }
    if (status == JOSTLE_OK) return FOLLOW_CLOSED;
    error_set(error, "%s", jostle_last_error());
    return FOLLOW_FAILED;
}

static enum follow_outcome find_again(struct follower *follower, uint64_t deadline_ns, struct error *error) {
    timing_sleep_until(deadline_ns);
    if (join(follower, follower->name) == JOSTLE_OK || monotonic_ns() < follower->given_up_at_ns)
        return FOLLOW_WAITS;
    error_set(error, "the daemon went away, and the world was not back in %d s", TIMEOUT_S);
    return FOLLOW_LOST;
}

enum follow_outcome follower_next(struct follower *follower, uint64_t timeout_ns, struct error *error) {
    const uint64_t deadline_ns = monotonic_ns() + timeout_ns;
    if (!follower_has_daemon(follower)) return find_again(follower, deadline_ns, error);
    await_readable(follower->pipe, deadline_ns);

    /* The pipe may hold several small frames, of which only the last is of use. */
    bool has_frame = false;
    enum stream_outcome outcome;
    do {
        outcome = recording_stream_next(&follower->stream, follower->pipe, error);
        has_frame |= outcome == STREAM_FRAME;
    } while (outcome == STREAM_FRAME && monotonic_ns() < deadline_ns);
    if (outcome == STREAM_FAILED) return FOLLOW_FAILED;
    if (has_frame) return FOLLOW_FRAME;
    return outcome == STREAM_ENDED ? explain_end(follower, error) : FOLLOW_WAITS;
}
