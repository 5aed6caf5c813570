STORE_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/store/*_test.c))
STORE_TEST_SUPPORT := $(filter-out %_test.c,$(wildcard tests/store/*.c)) tests/support/daemon.c tests/support/wait.c \
    $(addprefix tests/store/disk/,control.c workload.c) $(addprefix tests/system/,fixture.c game.c namespaces.c peer.c) \
    client/ctl/store/backup_file.c
FAULTY_DAEMON := $(BUILD)/tests/store/disk/jostled
TEST_PROGRAMS += $(STORE_TESTS)

$(STORE_TESTS): $(BUILD)/%: $(BUILD)/obj/%.o $(call objects,$(STORE_TEST_SUPPORT)) $(LIBRARY_OBJECTS) \
    $(PHYSICS_OBJECTS) | $(BUILD)/bin/jostled $(FAULTY_DAEMON)
	@mkdir -p $(@D)
	$(LINK) $^ -lcmocka -lsqlite3 $(PHYSICS_LIBS) -o $@

$(FAULTY_DAEMON): $(call objects,daemon/main.c tests/store/disk/faulty_disk.c) $(DAEMON_OBJECTS) $(PHYSICS_OBJECTS) \
    $(CONFIG_OBJECTS) $(SHM_OBJECTS)
	@mkdir -p $(@D)
	$(LINK) $^ $(foreach name,pread pwrite fsync fdatasync ftruncate rename unlink,-Wl,--wrap=$(name)) \
	    $(DAEMON_LIBS) $(CONFIG_LIBS) -o $@

# Every fault point of one workload, where make test tries a sample. FAULTS_ARGS is STRIDE SEED STEPS.
FAULTS_ARGS ?= 1
.PHONY: check-faults
check-faults: $(BUILD)/tests/store/faults_test
	@JOSTLE_BUILD='$(abspath $(BUILD))' $< $(FAULTS_ARGS)
