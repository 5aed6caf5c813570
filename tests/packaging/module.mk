# The game that tests/packaging/systemd/units_test.sh runs in its container.
PLAYER := $(BUILD)/tests/packaging/systemd/player
test-programs: $(PLAYER)

$(PLAYER): $(call objects,tests/packaging/systemd/player.c) $(call archives,support client engine shm)
	@mkdir -p $(@D)
	$(LINK) $^ -lcmocka -lm -o $@
