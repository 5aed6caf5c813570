# The game that tests/packaging/systemd/units_test.sh runs in its container.
PLAYER := $(BUILD)/tests/packaging/systemd/player
test-programs: $(PLAYER)

$(PLAYER): $(call objects,tests/packaging/systemd/player.c) $(call archives,support client engine shm)
	@mkdir -p $(@D)
	$(LINK) $^ -lcmocka -lm -o $@

# These are not part of make test, because they need CMake and one of them compiles the engine.
.PHONY: check-cmake
check-cmake:
	@$(PACKAGES) install build test cmake
	@$(MAKE) $(IN_PARALLEL) all $(BUILD)/tests/system/embedded/transcript-static
	@JOSTLE_BUILD='$(abspath $(BUILD))' CC='$(CC)' CXX='$(CXX)' CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) \
	    TRANSCRIPT_OBJECTS='$(TRANSCRIPT_OBJECTS)' tests/run.sh $(JOBS) 400 $(sort $(wildcard tests/packaging/cmake/*_check.sh))
