# Builds the benchmark, and a driver program for each peer: another physics engine that jostle is compared with.
BENCH := $(BUILD)/bench
BENCH_OBJECTS := $(call objects,$(filter-out %/main.c %_test.c,$(wildcard tests/bench/*.c tests/bench/studies/*.c \
    tests/bench/navigation/*.c)))

$(BENCH)/benchmark: $(call objects,tests/bench/main.c) $(BENCH_OBJECTS) $(CTL_ARCHIVES)
	@mkdir -p $(@D)
	$(LINK) $^ $(CTL_LIBS) -o $@

# A peer is built if Debian's package is installed, or if a variable names an installed copy.
HAS_CXX := $(shell command -v $(firstword $(CXX)))
# Debian's Recast has no pkg-config module.
HAS_RECAST := $(if $(HAS_CXX),$(shell $(CXX) $(CPPFLAGS) -E -x c++ -include recastnavigation/Recast.h /dev/null \
    >/dev/null 2>&1 && echo yes))
ALL_PEERS := box2d3 box3d box2d2 bullet jolt rvo2 detour
PEERS := $(if $(BOX2D3_PREFIX),box2d3) $(if $(BOX3D_PREFIX),box3d) $(if $(JOLT_PREFIX),jolt) \
         $(if $(RVO2_PREFIX),rvo2) $(if $(HAS_RECAST),detour) \
         $(if $(HAS_CXX),$(shell pkg-config --max-version=2.99 box2d 2>/dev/null && echo box2d2)) \
         $(if $(HAS_CXX),$(shell pkg-config --exists bullet 2>/dev/null && echo bullet))
HARNESS_OBJECTS := $(call objects,tests/bench/peers/harness.c tests/bench/navigation/crossing.c) $(call archives,ctl)

# $(call build_named_peer,PREFIX_VARIABLE,LIBRARY). Only this driver may see the headers under that prefix, because
# Box2D v3 and 2.4 both have a box2d/box2d.h.
define build_named_peer
@mkdir -p $(@D)
@test -f '$($(1))/include/$(2)/types.h' || \
    { echo '$(1)=$($(1)) is not an installed copy: it has no include/$(2)/types.h' >&2; exit 1; }
$(LINK) $(PROJECT_CPPFLAGS) $(CPPFLAGS) $(WARNINGS) $(PROJECT_CFLAGS) -isystem '$($(1))/include' $< \
    $(HARNESS_OBJECTS) $(foreach lib,lib lib64,-L'$($(1))/$(lib)' -Wl,-rpath,'$($(1))/$(lib)') \
    -l$(2) -lm -o $@
endef

# $(call build_packaged_peer,PKG_CONFIG_MODULE). CC compiles the C++ too, so that all objects use one sanitizer runtime.
define build_packaged_peer
@mkdir -p $(@D)
$(LINK) $(PROJECT_CPPFLAGS) $(CPPFLAGS) -std=c++17 -Wall -Wextra \
    $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(1))) $< $(HARNESS_OBJECTS) \
    $(shell pkg-config --libs $(1)) -lstdc++ -lm -o $@
endef

# These two are always rebuilt, because the variable may name a different copy than last time.
.PHONY: $(BENCH)/peers/box2d3 $(BENCH)/peers/box3d
$(BENCH)/peers/box2d3: tests/bench/peers/box2d3.c $(HARNESS_OBJECTS)
	$(call build_named_peer,BOX2D3_PREFIX,box2d)
$(BENCH)/peers/box3d: tests/bench/peers/box3d.c $(HARNESS_OBJECTS)
	$(call build_named_peer,BOX3D_PREFIX,box3d)
$(BENCH)/peers/box2d2: tests/bench/peers/box2d2.cpp $(HARNESS_OBJECTS)
	$(call build_packaged_peer,box2d)
$(BENCH)/peers/bullet: tests/bench/peers/bullet.cpp $(HARNESS_OBJECTS)
	$(call build_packaged_peer,bullet)

$(BENCH)/peers/detour: $(addprefix tests/bench/peers/,detour.cpp recast_navmesh.cpp recast_navmesh.h detour_protocol.h)
	@mkdir -p $(@D)
	$(LINK) $(PROJECT_CPPFLAGS) $(CPPFLAGS) -std=c++17 -Wall -Wextra $(filter %.cpp,$^) \
	    -lDetourCrowd -lDetour -lRecast -lstdc++ -lm -o $@

# A copy that was built without OpenMP would use one core, and so flatter jostle. It is refused.
.PHONY: $(BENCH)/peers/rvo2
$(BENCH)/peers/rvo2: tests/bench/peers/rvo2.cpp $(HARNESS_OBJECTS)
	@mkdir -p $(@D)
	@test -f '$(RVO2_PREFIX)/include/RVO/RVO.h' || \
	    { echo 'RVO2_PREFIX=$(RVO2_PREFIX) is not an installed copy: it has no include/RVO/RVO.h' >&2; exit 1; }
	@grep -qsE 'GOMP_parallel|__kmpc_fork_call' '$(RVO2_PREFIX)'/lib*/libRVO.* || \
	    { echo 'RVO2_PREFIX=$(RVO2_PREFIX) has no libRVO that was built with OpenMP' >&2; exit 1; }
	$(LINK) $(PROJECT_CPPFLAGS) $(CPPFLAGS) -std=c++17 -Wall -Wextra -fopenmp -isystem '$(RVO2_PREFIX)/include' $< \
	    $(HARNESS_OBJECTS) $(foreach lib,lib lib64,-L'$(RVO2_PREFIX)/$(lib)' -Wl,-rpath,'$(RVO2_PREFIX)/$(lib)') \
	    -lRVO -lstdc++ -lm -o $@

# Jolt's headers must see the definitions that the library was built with. The defaults match its
# Distribution build for x86-64, which has AVX2 and link-time optimisation.
JOLT_FLAGS ?= -O3 -flto=auto -ffp-contract=fast -fno-rtti -fno-exceptions -DNDEBUG -DJPH_OBJECT_STREAM \
              -mavx2 -mbmi -mpopcnt -mlzcnt -mf16c -mfma
JOLT_LIBRARIES := $(if $(JOLT_PREFIX),$(wildcard $(JOLT_PREFIX)/lib*/libJolt.*))
# Linking is slow, so the driver is cached under a name that hashes the prefix and the flags.
JOLT_DRIVER := $(BUILD)/obj/tests/bench/peers/jolt-$(if $(JOLT_PREFIX),$(firstword \
    $(shell echo '$(abspath $(JOLT_PREFIX)) $(JOLT_FLAGS)' | cksum)))
$(JOLT_DRIVER): tests/bench/peers/jolt.cpp $(call objects,tests/bench/studies/walk_scene.c) \
        tests/bench/studies/walk_scene.h $(JOLT_LIBRARIES)
	@mkdir -p $(@D)
	@test -f '$(JOLT_PREFIX)/include/Jolt/Jolt.h' || \
	    { echo 'JOLT_PREFIX=$(JOLT_PREFIX) is not an installed copy: it has no include/Jolt/Jolt.h' >&2; exit 1; }
	$(LINK) $(PROJECT_CPPFLAGS) $(CPPFLAGS) -std=c++17 $(JOLT_FLAGS) -isystem '$(JOLT_PREFIX)/include' \
	    $(filter %.cpp %.o,$^) $(foreach lib,lib lib64,-L'$(JOLT_PREFIX)/$(lib)' -Wl,-rpath,'$(JOLT_PREFIX)/$(lib)') \
	    -lJolt -lstdc++ -lm -o $@

.PHONY: $(BENCH)/peers/jolt
$(BENCH)/peers/jolt: $(JOLT_DRIVER)
	@mkdir -p $(@D)
	@ln -f $< $@

# The benchmark runs every driver that it finds, so drivers of peers that are no longer available are deleted.
.PHONY: bench-programs run-bench
bench-programs: $(BUILD)/lib/libjostle-embedded.so $(BUILD)/bin/jostlectl $(BUILD)/$(IMPORTER)
bench-programs: $(BENCH)/benchmark $(BUILD)/bin/jostled $(addprefix $(BENCH)/peers/,$(PEERS))
	@rm -f $(addprefix $(BENCH)/peers/,$(filter-out $(PEERS),$(ALL_PEERS)))

run-bench: bench-programs
	@$(BENCH)/benchmark $(BENCH_ARGS)

$(BUILD)/tests/bench/targets_test: $(BENCH_OBJECTS)
$(BUILD)/tests/bench/benchmark_test: $(BENCH_OBJECTS) | bench-programs
