RECORDING_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/recording/*_test.c))
RECORDING_TEST_OBJECTS := $(RECORDING_READER_OBJECTS) $(CLIENT_OBJECTS) $(SHM_OBJECTS) $(call objects,tests/recording/support.c \
    $(addprefix tests/system/,fixture.c game.c namespaces.c peer.c stage.c troupe.c walker.c))
TEST_PROGRAMS += $(RECORDING_TESTS)

$(BUILD)/tests/recording/tap_test: $(call objects,daemon/world/tap.c client/embedded/blueprint.c)

# SUPPORT_OBJECTS comes from a module that is read later.
.SECONDEXPANSION:
$(RECORDING_TESTS): $(BUILD)/%: $(BUILD)/obj/%.o $(RECORDING_TEST_OBJECTS) $$(SUPPORT_OBJECTS) \
    | $(BUILD)/bin/jostled $(BUILD)/bin/jostlectl
	@mkdir -p $(@D)
	$(LINK) $^ -lzstd -lm -lcmocka -o $@
