# Builds and runs the tests. Every *_test.c under tests/ is a cmocka program, and every *_test.sh is a shell test.
# A program is linked with the other sources in its folder, with tests/support/ and with the product's archives.
# A folder's own module.mk adds anything else that its tests need.
CMOCKA_TESTS := $(patsubst %.c,$(BUILD)/%,$(filter %_test.c,$(call sources,tests)))
# The tests of the Debian packages are slow, so only `make check-packages` runs them.
SCRIPT_TESTS := $(filter-out tests/packaging/debian/%,$(sort $(shell find tests -name '*_test.sh')))
TEST_PROGRAMS := $(CMOCKA_TESTS) $(SCRIPT_TESTS)
TEST_TIMEOUT_S ?= 110

$(eval $(call archive,support,tests/support,$(call objects,$(call sources,tests/support))))

# $(call helpers_in,FOLDER) gives the objects of the folder's sources that have no main function.
helpers_in = $(call objects,$(if $(wildcard $(1)/*.c),$(shell grep -L '^int main' $(1)/*.c)))
UNDER_TEST = $(call archives,importer) $(CTL_ARCHIVES)
UNDER_TEST_LIBS = $(CTL_LIBS) $(IMPORTER_LIBS)

$(CMOCKA_TESTS): $(BUILD)/%: $(BUILD)/obj/%.o $$(call helpers_in,$$(*D)) $(call archives,support) $$(UNDER_TEST)
	@mkdir -p $(@D)
	$(LINK) $(filter %.o,$^) $(filter %.a,$^) $(WRAPS) -lcmocka $(UNDER_TEST_LIBS) -o $@

# Tests outside tests/unit/ start these programs, so building one such test builds them too.
$(filter-out $(BUILD)/tests/unit/%,$(CMOCKA_TESTS)): | $(BUILD)/bin/jostled $(BUILD)/bin/jostlectl

# TEST_ONLY=config runs only the programs whose path contains that word.
CHOSEN_TESTS = $(strip $(foreach program,$(TEST_PROGRAMS), \
    $(if $(findstring $(or $(TEST_ONLY),/),$(program:$(BUILD)/%=/%)),$(program))))

# Run one more program at a time than there are CPUs, because some programs mostly wait.
.PHONY: test-programs run-tests
run-tests: test-programs
	@JOSTLE_BUILD='$(abspath $(BUILD))' CC='$(CC)' CXX='$(CXX)' CFLAGS='$(CFLAGS)' \
	    tests/run.sh $$(($(JOBS) + 1)) $(TEST_TIMEOUT_S) $(CHOSEN_TESTS)
