# make fuzz comes back here with clang and these flags, in a build folder of its own.
FUZZ_CFLAGS := -O1 -gline-tables-only -fno-inline -fno-omit-frame-pointer -fno-sanitize-recover=all -DJOSTLE_FUZZING \
               -fsanitize=fuzzer-no-link,address,undefined,float-cast-overflow
# ASan aligns a frame to 32 bytes, and clang 14 then passes AVX-512 vectors on it as if it were aligned to 64.
FUZZ_CFLAGS += -mllvm -asan-realign-stack=64 -Wno-unused-command-line-argument
FUZZ_SECONDS ?= 300
FUZZ_ONLY ?= protocol frame level config scene store recording
FUZZERS := $(FUZZ_ONLY:%=$(BUILD)/fuzzers/%)

# Tracing the solver's comparisons, which are mostly of loop counters, only slows it.
ifneq ($(filter -DJOSTLE_FUZZING,$(CFLAGS)),)
$(PHYSICS_OBJECTS) $(call objects,daemon/digest.c): PROJECT_CFLAGS += -fno-sanitize-coverage=trace-cmp
endif

FUZZ_GAME_OBJECTS := $(call objects,tests/fuzz/script.c tests/fuzz/mutator.c $(wildcard tests/support/*.c) \
    $(addprefix tests/system/,fixture.c game.c peer.c stage.c)) $(CLIENT_OBJECTS) $(PHYSICS_OBJECTS)
FUZZ_WORLD_OBJECTS := $(call objects,tests/fuzz/rig.c tests/fuzz/inline_pool.c $(wildcard daemon/world/*.c) \
    $(addprefix daemon/,blueprint.c digest.c holdings.c janitor.c level_unpack.c log.c loop.c shelf.c timeslice.c) \
    $(wildcard daemon/poller_*.c) shm/recording/history.c)

$(BUILD)/fuzzers/protocol: $(call objects,tests/fuzz/host.c tests/fuzz/caller.c) $(FUZZ_GAME_OBJECTS) \
    $(DAEMON_OBJECTS) $(CONFIG_OBJECTS)
$(BUILD)/fuzzers/frame $(BUILD)/fuzzers/level: $(FUZZ_WORLD_OBJECTS) $(FUZZ_GAME_OBJECTS)
$(BUILD)/fuzzers/config: $(call objects,tests/config/support.c) $(CONFIG_OBJECTS)
$(BUILD)/fuzzers/scene: $(CONFIG_OBJECTS) $(SCENE_FILE_OBJECTS) $(call objects,tests/scenes/images.c \
    $(addprefix client/ctl/run/,formation.c heightmap.c props.c raw_heightmap.c raw_layout_detection.c turn.c) \
    $(filter-out %/main.c,$(wildcard client/ctl/run/importer/*.c)))
$(BUILD)/fuzzers/scene: CONFIG_LIBS += -lpng $(IMPORTER_LIBS)
$(BUILD)/fuzzers/store: $(call objects,$(addprefix daemon/store/,budget.c chain.c failure.c header.c \
    header_codec.c packed.c rows.c schema.c slabs.c))
$(BUILD)/fuzzers/recording: $(RECORDING_READER_OBJECTS)

$(BUILD)/fuzzers/%: $(BUILD)/obj/tests/fuzz/%_fuzz.o $(call objects,tests/fuzz/target.c) $(SHM_OBJECTS)
	@mkdir -p $(@D)
	$(LINK) -fsanitize=fuzzer -Wl,--wrap=munmap $^ -lcmocka $(DAEMON_LIBS) $(CONFIG_LIBS) -o $@

.PHONY: run-fuzzers $(FUZZ_ONLY:%=run-fuzzer-%)
run-fuzzers: $(FUZZ_ONLY:%=run-fuzzer-%)
$(FUZZ_ONLY:%=run-fuzzer-%): run-fuzzer-%: $(FUZZERS)
	@tests/fuzz/run.sh $(BUILD)/fuzzers/$* $(BUILD)/$* $(FUZZ_SECONDS) $(FUZZ_SEED)
