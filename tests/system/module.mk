SUPPORT_OBJECTS := $(call objects,tests/support/daemon.c tests/support/wait.c)

SYSTEM_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/system/*_test.c))
SYSTEM_TEST_OBJECTS := $(call objects,$(filter-out %_test.c,$(wildcard tests/system/*.c)))
TEST_PROGRAMS += $(SYSTEM_TESTS) $(wildcard tests/system/*_test.sh)

$(SYSTEM_TESTS): $(BUILD)/%: $(BUILD)/obj/%.o $(SYSTEM_TEST_OBJECTS) $(SUPPORT_OBJECTS) $(LIBRARY_OBJECTS) \
    $(PHYSICS_OBJECTS) | $(BUILD)/bin/jostled
	@mkdir -p $(@D)
	$(LINK) $^ -lcmocka $(PHYSICS_LIBS) -o $@
