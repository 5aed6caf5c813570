DAEMON_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/daemon/*_test.c))
TEST_PROGRAMS += $(DAEMON_TESTS)

$(DAEMON_TESTS): $(BUILD)/%: $(BUILD)/obj/%.o $(call objects,$(wildcard tests/support/*.c)) $(DAEMON_OBJECTS) \
    $(PHYSICS_OBJECTS) $(CONFIG_OBJECTS) $(SHM_OBJECTS)
	@mkdir -p $(@D)
	$(LINK) $^ $(WRAPS) -lcmocka $(DAEMON_LIBS) $(CONFIG_LIBS) -o $@

$(BUILD)/tests/daemon/allocation_test: $(CLIENT_OBJECTS) \
    $(call objects,$(addprefix tests/system/,fixture.c game.c stage.c troupe.c))
$(BUILD)/tests/daemon/allocation_test: WRAPS := \
    $(foreach name,malloc calloc realloc reallocarray aligned_alloc posix_memalign mmap,-Wl,--wrap=$(name))
