# Each folder's module.mk names its own sources and targets. Everything built goes under $(BUILD).
BUILD ?= build
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
JOBS ?= $(shell nproc)

WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla $(if $(WERROR),-Werror)
PROJECT_CPPFLAGS := -I. -Ishm/include -Iclient/include -D_GNU_SOURCE
# These come after CFLAGS because result bits depend on them. CMake reads this line too, so it must stay plain text.
PROJECT_CFLAGS := -std=c17 -fPIC -pthread -fno-fast-math -ffp-contract=off -fno-math-errno
# Under -march=native, gcc 12's vectoriser can fuse a multiply and an add in spite of -ffp-contract=off. The kernels
# turn their own instruction sets on again.
PROJECT_CFLAGS += $(if $(filter x86_64%,$(shell $(CC) -dumpmachine)),-mno-avx)

sources = $(sort $(shell find $(1) -name '*.c'))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
COMPILE = $(CC) $(PROJECT_CPPFLAGS) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) $(PROJECT_CFLAGS) -MMD -MP
LINK = $(CC) $(CFLAGS) -pthread -Wl,--as-needed $(LDFLAGS)

PACKAGES = CC='$(CC)' CXX='$(CXX)' CPPFLAGS='$(CPPFLAGS)' .ci/packages.sh
# For a make within make. A -j of the user's is passed down by itself.
IN_PARALLEL = --silent --output-sync=target $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))
MAKEFLAGS += --no-print-directory

.PHONY: all demo test bench fuzz lint clean
.SUFFIXES:
.SECONDARY:
.DELETE_ON_ERROR:
all:

# Names a missing library before the compiler can complain of it at length.
$(BUILD)/libraries-found:
	@$(PACKAGES) check build
	@mkdir -p $(@D) && touch $@

$(BUILD)/obj/%.o: %.c | $(BUILD)/libraries-found
	@mkdir -p $(@D)
	$(COMPILE) -c $< -o $@

# Each layer is an archive, so a program names layers rather than objects. These are thin: they refer to the objects.
$(BUILD)/archives/%.a:
	@mkdir -p $(@D)
	rm -f $@ && $(AR) qcsT $@ $(filter %.o,$^)

# $(eval $(call archive,NAME,FOLDERS,OBJECTS)). Deleting a source changes its folder, which remakes the archive.
archive = $(BUILD)/archives/$(1).a: $(3) $(shell find $(2) -type d)
archives = $(patsubst %,$(BUILD)/archives/%.a,$(1))

IS_WINDOWS := $(findstring mingw,$(shell $(CC) -dumpmachine))
# Drops the files that are written for the other operating system.
for_this_system = $(filter-out $(if $(IS_WINDOWS),%_linux.c,%_windows.c),$(1))

.SECONDEXPANSION:
include shm/module.mk config/module.mk daemon/engine/module.mk daemon/module.mk
include client/lib/module.mk client/ctl/module.mk client/embedded/module.mk client/examples/module.mk
include $(wildcard client/bindings/*/module.mk)
include tests/module.mk $(wildcard tests/*/module.mk tests/*/*/module.mk)
include systemd/install.mk docs/man/module.mk debian/module.mk .ci/lint.mk client/abi/module.mk

# Only now has every module added its programs.
test-programs: all $(CHOSEN_TESTS)

# These go on in a new make, because modules look for packages as they are read.
demo:
	@$(PACKAGES) install build
	@echo "Building in $(BUILD)/ ..."
	@$(MAKE) $(IN_PARALLEL) all
	@$(MAKE) --silent run-demo

test:
	@$(PACKAGES) install build test
	@echo "Building in $(BUILD)/ ..."
	@$(MAKE) $(IN_PARALLEL) test-programs
	@$(MAKE) --silent run-tests

bench:
	@$(PACKAGES) install build bench
	@echo "Building in $(BUILD)/ ..."
	@$(MAKE) $(IN_PARALLEL) all bench-programs
	@$(MAKE) --silent run-bench

fuzz:
	@$(PACKAGES) install build test fuzz
	@echo "Building in $(BUILD)/fuzz/, then fuzzing each of $(FUZZ_ONLY) for $(FUZZ_SECONDS) s ..."
	@$(MAKE) $(IN_PARALLEL) --keep-going BUILD=$(BUILD)/fuzz CC=clang CFLAGS='$(FUZZ_CFLAGS)' run-fuzzers

lint:
	@$(PACKAGES) install build test bench fuzz lint abi aarch64
	@$(MAKE) $(IN_PARALLEL) --keep-going lint-files
	@echo "Lint found nothing."

clean:
	rm -rf $(BUILD)

# Not those of the rest of $(BUILD), which another make may be writing.
-include $(shell find $(BUILD)/obj $(if $(filter lint-files,$(MAKECMDGOALS)),$(LINT)) -name '*.d' 2>/dev/null)
