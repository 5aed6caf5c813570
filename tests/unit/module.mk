DAEMON_TESTS := $(filter $(BUILD)/tests/unit/daemon/%,$(CMOCKA_TESTS))
$(DAEMON_TESTS): UNDER_TEST = $(call archives,daemon client engine config shm)
$(DAEMON_TESTS): UNDER_TEST_LIBS = $(DAEMON_LIBS)

# The physics tests use the benchmark's scenes.
$(filter $(BUILD)/tests/unit/daemon/engine/physics/%,$(CMOCKA_TESTS)): UNDER_TEST = $(call archives,ctl engine shm)

$(BUILD)/tests/unit/daemon/allocation_test: WRAPS := \
    $(foreach name,malloc calloc realloc reallocarray aligned_alloc posix_memalign mmap,-Wl,--wrap=$(name))
