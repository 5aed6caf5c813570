/* Checks that each instruction set reproduces the golden hashes, which are the recorded hashes of the
 * solver's output on fixed workloads. The program needs only libc, so that it can be cross-compiled and run
 * under an emulator.
 *
 * physics_hashes           checks every instruction set that this machine has
 * physics_hashes ISA...    checks the named ones, and fails if the machine lacks one
 * physics_hashes --print   prints a new hashes.h, computed with the scalar kernels */
#include <inttypes.h>
#include <stdio.h>

#include "shm/base/version.h"
#include "tests/golden/hashes.h"
#include "tests/golden/workloads.h"
#include "tests/support/test.h"

enum { SOLVER_COUNT = 2, SKIPPED_STATUS = 77 };

static const struct {
    const char *name;
    uint64_t (*run)(struct solver_variant variant);
} workloads[] = {
    {"scenes", hash_scenes}, {"mixed agents", hash_mixed_agents}, {"mixed scenes", hash_mixed_scenes},
    {"siege", hash_siege},   {"large crowd", hash_large_crowd},   {"orders", hash_orders}};

static int print_hashes(void) {
    puts("/* Written by `make golden-hashes`. Any change to a hash must raise SIMULATION_VERSION. */");
    printf("#pragma once\n#include <stdint.h>\n\nenum { GOLDEN_VERSION = %d };\n\n", SIMULATION_VERSION);
    puts("/* One row for each workload: the hash under PBD, then under AVBD. */\nstatic const uint64_t "
         "golden_hashes[][2] = {");
    for (size_t i = 0; i < COUNT_OF(workloads); i++)
        printf("    {0x%016" PRIx64 ", 0x%016" PRIx64 "}, /* %s */\n",
               workloads[i].run((struct solver_variant){ISA_SCALAR, false}),
               workloads[i].run((struct solver_variant){ISA_SCALAR, true}), workloads[i].name);
    puts("};");
    return fflush(stdout) != 0;
}

static bool check_isa(enum isa isa) {
    bool matches = true;
    for (size_t i = 0; i < COUNT_OF(workloads); i++) {
        for (int avbd = 0; avbd < SOLVER_COUNT; avbd++) {
            const uint64_t hash = workloads[i].run((struct solver_variant){isa, avbd});
            const uint64_t golden = i < COUNT_OF(golden_hashes) ? golden_hashes[i][avbd] : 0;
            if (hash == golden) continue;
            printf("%s: %s under %s gives 0x%016" PRIx64 ", not 0x%016" PRIx64 "\n", isa_name(isa),
                   workloads[i].name, avbd ? "AVBD" : "PBD", hash, golden);
            matches = false;
        }
    }
    printf("golden hashes, %s: %s\n", isa_name(isa), matches ? "the same" : "DIFFERENT");
    (void)fflush(stdout);
    return matches;
}

static bool check_named(const char *name) {
    enum isa isa;
    struct error error;
    if (isa_choose(name, &isa, &error)) return check_isa(isa);
    puts(error.text);
    return false;
}

/* A sanitizer makes the kernels fifteen times slower, so such a build checks only the widest instruction
 * set. */
static bool check_all(void) {
    if (IS_SANITIZED) return check_named("auto");
    bool matches = true;
    for (enum isa isa = ISA_SCALAR; isa < ISA_COUNT; isa++) {
        if (isa_available(isa))
            matches &= check_isa(isa);
        else
            printf("golden hashes, %s: not on this machine\n", isa_name(isa));
    }
    return matches;
}

int main(int argc, char **argv) {
#ifdef __SANITIZE_THREAD__
    puts("# requires no-sanitizer");
    return SKIPPED_STATUS; /* the program is single-threaded, so there is no race to find */
#endif
    if (argc == 2 && strcmp(argv[1], "--print") == 0) return print_hashes();
    bool matches = argc > 1 || check_all();
    for (int i = 1; i < argc; i++) matches &= check_named(argv[i]);
    if ((int)GOLDEN_VERSION != (int)SIMULATION_VERSION) {
        printf("The hashes are of simulation version %d, and this is %d.\n", GOLDEN_VERSION,
               SIMULATION_VERSION);
        matches = false;
    }
    if (!matches)
        puts("If results were meant to change, raise SIMULATION_VERSION and run `make golden-hashes`.");
    return !matches;
}
