DAEMON_TESTS := $(filter $(BUILD)/tests/unit/daemon/%,$(CMOCKA_TESTS))
$(DAEMON_TESTS): UNDER_TEST = $(call archives,daemon client engine config shm)
$(DAEMON_TESTS): UNDER_TEST_LIBS = $(DAEMON_LIBS)

# The solver's tests use the benchmark's scenes.
SOLVER_TEST_PATTERNS := $(addprefix $(BUILD)/tests/unit/daemon/engine/,physics/% navigation/%)
$(filter $(SOLVER_TEST_PATTERNS),$(CMOCKA_TESTS)): UNDER_TEST = $(call archives,ctl engine shm)

$(BUILD)/tests/unit/daemon/allocation_test: WRAPS := \
    $(foreach name,malloc calloc realloc reallocarray aligned_alloc posix_memalign mmap,-Wl,--wrap=$(name))
