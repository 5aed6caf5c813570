PLAYER := $(BUILD)/tests/packaging/systemd/player
test-programs: $(PLAYER)

$(PLAYER): $(call objects,tests/packaging/systemd/player.c) $(call archives,support client engine shm)
	@mkdir -p $(@D)
	$(LINK) $^ -lcmocka -lm -o $@
