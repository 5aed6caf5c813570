# Man pages are generated from --help, the manual and the headers, so they cannot become outdated separately.
# Generating them runs the programs, so it is off by default when cross-compiling.
MAN_PAGES ?= $(if $(findstring $(patsubst i%86,86,$(shell uname -m | sed 's/^armv.*/arm/')),$(shell $(CC) -dumpmachine)),yes)
MAN_FILES := $(addprefix $(BUILD)/man/,jostlectl.1 jostle.3 jostle.yaml.5 jostle-scene.5 jostled.8)

all: $(if $(filter yes,$(MAN_PAGES)),$(MAN_FILES))

$(BUILD)/man/jostlectl.1: $(BUILD)/bin/jostlectl
$(BUILD)/man/jostle.3: docs/reference/api.md $(wildcard client/include/*.h client/include/jostle/*.h shm/include/jostle/*.h)
$(BUILD)/man/jostle.yaml.5: docs/reference/configuration.md
$(BUILD)/man/jostle-scene.5: docs/reference/scenes.md
$(BUILD)/man/jostled.8: $(BUILD)/bin/jostled docs/reference/daemon.md

$(MAN_FILES): $(wildcard docs/man/*) shm/base/version.h
	@mkdir -p $(@D)
	docs/man/page.sh $(@F) $(BUILD)/bin $(VERSION) >$@
