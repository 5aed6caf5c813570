# Each folder's module.mk names its own sources and targets. Everything built goes under $(BUILD).
BUILD ?= build
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
JOBS ?= $(shell nproc)

WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
PROJECT_CPPFLAGS := -I. -Ishm/include -Iclient/include -D_GNU_SOURCE
# These come after CFLAGS because result bits depend on them.
PROJECT_CFLAGS := -std=c17 -fPIC -pthread -fno-fast-math -ffp-contract=off -fno-math-errno

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
COMPILE = $(CC) $(PROJECT_CPPFLAGS) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) $(PROJECT_CFLAGS) -MMD -MP
LINK = $(CC) $(CFLAGS) -pthread $(LDFLAGS)

.PHONY: all clean
.SECONDARY:
all:

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -c $< -o $@

SHM_OBJECTS := $(call objects,$(wildcard shm/*.c))

-include config/module.mk daemon/physics/module.mk daemon/module.mk client/module.mk client/ctl/module.mk
include tests/module.mk $(wildcard tests/*/module.mk)

# Only now has every module added its programs.
test-programs: all $(CHOSEN_TESTS)

.PHONY: test
test: run-tests

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
