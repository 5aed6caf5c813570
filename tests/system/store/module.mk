# The store's tests also need a daemon that is linked with the simulated disk.
FAULTY_DAEMON := $(BUILD)/tests/system/store/disk/jostled

$(filter $(BUILD)/tests/system/store/%,$(CMOCKA_TESTS)): \
    $(call objects,$(addprefix tests/system/store/disk/,control.c workload.c)) | $(FAULTY_DAEMON)

$(FAULTY_DAEMON): $(call objects,daemon/main.c tests/system/store/disk/faulty_disk.c) $(DAEMON_ARCHIVES)
	@mkdir -p $(@D)
	$(LINK) $^ $(foreach name,pread pwrite fsync fdatasync ftruncate rename unlink,-Wl,--wrap=$(name)) \
	    $(DAEMON_LIBS) -o $@

# Tries every fault point of one workload, of which make test tries only a sample. FAULTS_ARGS is STRIDE SEED STEPS.
FAULTS_ARGS ?= 1
.PHONY: check-faults
check-faults: $(BUILD)/tests/system/store/faults_test
	@JOSTLE_BUILD='$(abspath $(BUILD))' $< $(FAULTS_ARGS)
