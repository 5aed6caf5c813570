# The golden hashes. Their program reuses the scenes of tests/support/physics, compiled again without cmocka.
GOLDEN := $(BUILD)/tests/golden/physics_hashes
GOLDEN_BARE_SOURCES := $(wildcard tests/golden/*.c) $(patsubst %,tests/support/physics/%.c,mixed_scene orders_scene orders_sim random_scene sim test_geometry)
GOLDEN_SOURCES := $(patsubst %,client/ctl/bench/%.c,scene scene_battle scene_town)
TEST_PROGRAMS += $(GOLDEN)

$(BUILD)/obj/%.bare.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -Itests/golden/bare -c $< -o $@

$(GOLDEN): $(GOLDEN_BARE_SOURCES:%.c=$(BUILD)/obj/%.bare.o) $(call objects,$(GOLDEN_SOURCES)) \
    $(call archives,engine shm)
	@mkdir -p $(@D)
	$(LINK) $^ -lm -o $@

.PHONY: golden-hashes check-aarch64
golden-hashes: $(GOLDEN)
	$(GOLDEN) --print >$(GOLDEN).h
	cp $(GOLDEN).h tests/golden/hashes.h
	@cat tests/golden/hashes.h

# Warnings are errors here, because lint never compiles the NEON code. The daemon's libraries are not needed,
# so --old-file skips the check for them.
AARCH64_CC ?= aarch64-linux-gnu-gcc
AARCH64_GOLDEN := $(GOLDEN:$(BUILD)/%=$(BUILD)/aarch64/%)
check-aarch64:
	@AARCH64_CC='$(AARCH64_CC)' $(PACKAGES) install aarch64 qemu
	@$(MAKE) $(IN_PARALLEL) BUILD=$(BUILD)/aarch64 --old-file=$(BUILD)/aarch64/libraries-found CC='$(AARCH64_CC)' \
	    CFLAGS=-O2 WERROR=1 LDFLAGS=-static $(AARCH64_GOLDEN)
	@echo "On aarch64, under qemu-user:"
	@printf '%s\n' scalar neon | xargs -n 1 -P $(JOBS) qemu-aarch64 -cpu cortex-a72 $(AARCH64_GOLDEN)

# For a machine that has AVX2 and no AVX-512, which qemu does not emulate: SIMDe stands in for the intrinsics.
SIMDE_GOLDEN := $(GOLDEN:$(BUILD)/%=$(BUILD)/simde/%)
SIMDE_FLAGS := -DLANES_AVX512 -mavx2 -O1 -Wno-psabi
.PHONY: check-avx512-emulated
check-avx512-emulated: $(GOLDEN)
	@$(PACKAGES) install simde
	@$(MAKE) $(IN_PARALLEL) BUILD=$(BUILD)/simde KERNELS_FROM=$(BUILD) OWN_ISAS=avx512 \
	    KERNEL_FLAGS_avx512='$(SIMDE_FLAGS)' CPPFLAGS='-include tests/golden/emulate_avx512.h' $(SIMDE_GOLDEN)
	@echo "With SIMDe in place of the instructions:"
	@$(SIMDE_GOLDEN) avx512
