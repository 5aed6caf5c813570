CONFIG_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/config/*_test.c))
TEST_PROGRAMS += $(CONFIG_TESTS)

$(CONFIG_TESTS): $(BUILD)/%: $(BUILD)/obj/%.o $(call objects,tests/config/support.c shm/problem.c shm/extras.c) $(CONFIG_OBJECTS)
	@mkdir -p $(@D)
	$(LINK) $^ $(CONFIG_LIBS) -lcmocka -o $@
