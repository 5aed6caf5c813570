# Each tests/*/module.mk appends cmocka programs or executable scripts to TEST_PROGRAMS.
TEST_TIMEOUT_S ?= 110

# TEST_ONLY=config runs just the programs whose path holds that word.
CHOSEN_TESTS = $(strip $(foreach program,$(TEST_PROGRAMS), \
    $(if $(findstring $(or $(TEST_ONLY),/),$(program:$(BUILD)/%=/%)),$(program))))

# One more than there are CPUs, since some programs mostly wait.
.PHONY: test-programs run-tests
run-tests: test-programs
	@JOSTLE_BUILD='$(abspath $(BUILD))' CC='$(CC)' CXX='$(CXX)' CFLAGS='$(CFLAGS)' \
	    tests/run.sh $$(($(JOBS) + 1)) $(TEST_TIMEOUT_S) $(CHOSEN_TESTS)
