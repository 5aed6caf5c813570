STORE_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/store/*_test.c))
STORE_TEST_SUPPORT := $(filter-out %_test.c,$(wildcard tests/store/*.c)) tests/support/daemon.c tests/support/wait.c \
    $(addprefix tests/system/,fixture.c game.c peer.c)
TEST_PROGRAMS += $(STORE_TESTS)

$(STORE_TESTS): $(BUILD)/%: $(BUILD)/obj/%.o $(call objects,$(STORE_TEST_SUPPORT)) $(LIBRARY_OBJECTS) \
    $(PHYSICS_OBJECTS) | $(BUILD)/bin/jostled
	@mkdir -p $(@D)
	$(LINK) $^ -lcmocka -lsqlite3 $(PHYSICS_LIBS) -o $@
