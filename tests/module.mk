# Every *_test.c under tests/ is a cmocka program, and every *_test.sh a script. A program is linked with the other
# sources of its folder, tests/support/ and the product. A folder's module.mk adds whatever else its tests need.
CMOCKA_TESTS := $(patsubst %.c,$(BUILD)/%,$(filter %_test.c,$(call sources,tests)))
# Those of the Debian packages take too long, and make check-packages runs them.
SCRIPT_TESTS := $(filter-out tests/packaging/debian/%,$(sort $(shell find tests -name '*_test.sh')))
TEST_PROGRAMS := $(CMOCKA_TESTS) $(SCRIPT_TESTS)
TEST_TIMEOUT_S ?= 110

$(eval $(call archive,support,tests/support,$(call objects,$(call sources,tests/support))))

# The sources of a folder that have no main function.
helpers_in = $(call objects,$(if $(wildcard $(1)/*.c),$(shell grep -L '^int main' $(1)/*.c)))
UNDER_TEST = $(call archives,importer) $(CTL_ARCHIVES)
UNDER_TEST_LIBS = $(CTL_LIBS) $(IMPORTER_LIBS)

$(CMOCKA_TESTS): $(BUILD)/%: $(BUILD)/obj/%.o $$(call helpers_in,$$(*D)) $(call archives,support) $$(UNDER_TEST)
	@mkdir -p $(@D)
	$(LINK) $(filter %.o,$^) $(filter %.a,$^) $(WRAPS) -lcmocka $(UNDER_TEST_LIBS) -o $@

# A test that is built by name may run these.
$(filter-out $(BUILD)/tests/unit/%,$(CMOCKA_TESTS)): | $(BUILD)/bin/jostled $(BUILD)/bin/jostlectl

# TEST_ONLY=config runs just the programs whose path holds that word.
CHOSEN_TESTS = $(strip $(foreach program,$(TEST_PROGRAMS), \
    $(if $(findstring $(or $(TEST_ONLY),/),$(program:$(BUILD)/%=/%)),$(program))))

# One more than there are CPUs, since some programs mostly wait.
.PHONY: test-programs run-tests
run-tests: test-programs
	@JOSTLE_BUILD='$(abspath $(BUILD))' CC='$(CC)' CXX='$(CXX)' CFLAGS='$(CFLAGS)' \
	    tests/run.sh $$(($(JOBS) + 1)) $(TEST_TIMEOUT_S) $(CHOSEN_TESTS)
