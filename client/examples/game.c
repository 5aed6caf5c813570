/* A thousand soldiers rush to one flag, and jostle keeps them apart. Start jostled, then run this. */
#include <jostle.h>
#include <stdio.h>
#include <stdlib.h>

enum { SOLDIERS = 1000 };
static jostle_agent soldiers[SOLDIERS];
static jostle_options options; /* what is left zero takes the default */

static void check(jostle_status status) {
    if (status == JOSTLE_OK) return;
    (void)fprintf(stderr, "%s\n", jostle_last_error());
    exit(1);
}

int main(void) {
    for (uint32_t i = 0; i < SOLDIERS; i++) {
        const uint32_t column = i % 40, row = i / 40;
        soldiers[i].id = i + 1;
        soldiers[i].position[0] = column - 19.5; /* metres, z up */
        soldiers[i].position[1] = row - 12.0;
        soldiers[i].radius = 0.4f;
        soldiers[i].height = 1.8f;
        soldiers[i].mass = 80;
    }
    jostle_world *world;
    options.size = sizeof options;
    check(jostle_open(&options, &world));

    const jostle_output *output = NULL;
    for (int tick = 0; tick < 300; tick++) {
        jostle_frame *frame;
        check(jostle_begin_frame(world, &frame));
        frame->agent_count = SOLDIERS;
        for (uint32_t i = 0; i < SOLDIERS; i++) {
            const float x = (float)soldiers[i].position[0], y = (float)soldiers[i].position[1];
            /* desired velocity, max acceleration, impulse, floor height */
            const jostle_handoff to_flag = {{-x / 8, -y / 8, 0}, 10, {0, 0, 0}, 0};
            frame->agents[i] = soldiers[i];
            frame->handoffs[i] = to_flag;
        }
        uint64_t sequence;
        check(jostle_submit(world, &sequence)); /* returns at once: do other work here */
        check(jostle_wait(world, sequence, -1, &output));
        jostle_apply(soldiers, output->results, SOLDIERS);
    }
    printf("hash after 5 s: %016llx\n", (unsigned long long)output->hash);
    jostle_close(world);
    return 0;
}
