# make test runs it briefly, with a fixed seed.
SOAK := $(BUILD)/tests/soak/soak_test
SOAK_KILLS ?= 200
TEST_PROGRAMS += $(SOAK)

$(SOAK): $(call objects,$(wildcard tests/soak/*.c) $(addprefix tests/system/,fixture.c game.c stage.c) \
    tests/support/daemon.c tests/support/wait.c) $(LIBRARY_OBJECTS) $(PHYSICS_OBJECTS) | $(BUILD)/bin/jostled
	@mkdir -p $(@D)
	$(LINK) $^ -lcmocka $(PHYSICS_LIBS) -o $@

.PHONY: soak
soak:
	@$(PACKAGES) install build test
	@$(MAKE) $(IN_PARALLEL) $(SOAK)
	@JOSTLE_BUILD='$(abspath $(BUILD))' $(SOAK) '$(SOAK_KILLS)' '$(or $(SOAK_SEED),$(shell date +%s))'
