# make fuzz runs make again with clang and these flags, in a build folder of its own.
FUZZ_CFLAGS := -O1 -gline-tables-only -fno-inline -fno-omit-frame-pointer -fno-sanitize-recover=all -DJOSTLE_FUZZING \
               -fsanitize=fuzzer-no-link,address,undefined,float-cast-overflow
# ASan aligns a frame to 32 bytes, and clang 14 then passes AVX-512 vectors on it as if it were aligned to 64.
FUZZ_CFLAGS += -mllvm -asan-realign-stack=64 -Wno-unused-command-line-argument
FUZZ_SECONDS ?= 300
FUZZ_ONLY ?= protocol frame level config scene store recording
FUZZERS := $(FUZZ_ONLY:%=$(BUILD)/fuzzers/%)

# Tracing the solver's comparisons, which are mostly of loop counters, only slows it.
ifneq ($(filter -DJOSTLE_FUZZING,$(CFLAGS)),)
$(filter $(addprefix $(BUILD)/obj/daemon/engine/,physics/% navigation/% blake2b.o),$(ENGINE_OBJECTS)): \
    PROJECT_CFLAGS += -fno-sanitize-coverage=trace-cmp
endif

fuzz_objects = $(call objects,$(1:%=tests/fuzz/%.c))
$(BUILD)/fuzzers/protocol: $(call fuzz_objects,host client script mutator)
$(BUILD)/fuzzers/frame $(BUILD)/fuzzers/level: $(call fuzz_objects,rig inline_pool script mutator)
$(BUILD)/fuzzers/config: $(call objects,tests/unit/config/support.c)
$(BUILD)/fuzzers/scene: $(call objects,tests/system/scenes/images.c)

FUZZED = $(call archives,daemon client engine config shm)
$(BUILD)/fuzzers/scene $(BUILD)/fuzzers/recording: FUZZED = $(call archives,importer) $(CTL_ARCHIVES)

$(FUZZERS): $(BUILD)/fuzzers/%: $$(call fuzz_objects,$$*_fuzz target) $(call archives,support) $$(FUZZED)
	@mkdir -p $(@D)
	$(LINK) -fsanitize=fuzzer -Wl,--wrap=munmap $(filter %.o,$^) $(filter %.a,$^) -lcmocka $(DAEMON_LIBS) $(CTL_LIBS) \
	    $(IMPORTER_LIBS) -o $@

.PHONY: run-fuzzers $(FUZZ_ONLY:%=run-fuzzer-%)
run-fuzzers: $(FUZZ_ONLY:%=run-fuzzer-%)
$(FUZZ_ONLY:%=run-fuzzer-%): run-fuzzer-%: $(FUZZERS)
	@tests/fuzz/run.sh $(BUILD)/fuzzers/$* $(BUILD)/$* $(FUZZ_SECONDS) $(FUZZ_SEED)
