/* The game that units_test.sh runs against the system daemon. It prints a line for each frame until its
 * standard input closes. It then compares its last hash with that of the same frames solved in-process. */
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/support/fixture.h"
#include "tests/support/game.h"

enum { AGENT_COUNT = 100, PAUSE_MS = 10 };

int main(void) {
    struct game game = game_open(AGENT_COUNT, (jostle_options){0});
    uint32_t frame_count = 0;
    printf("substeps %u\n", jostle_get_info(game.world)->options->substeps);
    do {
        game_play(&game, 1);
        printf("frame %u\n", ++frame_count);
        (void)fflush(stdout);
    } while (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, PAUSE_MS) == 0);
    const bool is_right = game.hash == expected_hash(AGENT_COUNT, frame_count);
    game_close(&game);
    puts(is_right ? "the hash is right" : "the hash is not that of the default settings");
    return is_right ? 0 : 1;
}
