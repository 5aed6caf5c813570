TEST_PROGRAMS += tests/systemd/units_test.sh

test-programs: $(BUILD)/tests/systemd/player

$(BUILD)/tests/systemd/player: $(call objects,tests/systemd/player.c tests/system/fixture.c tests/system/game.c \
    $(wildcard tests/support/*.c)) $(LIBRARY_OBJECTS) $(PHYSICS_OBJECTS)
	@mkdir -p $(@D)
	$(LINK) $^ -lcmocka $(PHYSICS_LIBS) -o $@
