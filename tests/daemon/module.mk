DAEMON_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/daemon/*_test.c))
TEST_PROGRAMS += $(DAEMON_TESTS)

$(DAEMON_TESTS): $(BUILD)/%: $(BUILD)/obj/%.o $(call objects,$(wildcard tests/support/*.c)) $(DAEMON_OBJECTS) \
    $(PHYSICS_OBJECTS) $(CONFIG_OBJECTS) $(SHM_OBJECTS)
	@mkdir -p $(@D)
	$(LINK) $^ -lcmocka $(DAEMON_LIBS) $(CONFIG_LIBS) -o $@
