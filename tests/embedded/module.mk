EMBEDDED_TESTS := $(BUILD)/tests/embedded
TRANSCRIPT_OBJECTS := $(call objects,tests/embedded/transcript.c tests/embedded/skirmish.c)
EMBEDDED_PROGRAMS := $(EMBEDDED_TESTS)/world_test $(EMBEDDED_TESTS)/scribe_test
TEST_PROGRAMS += $(EMBEDDED_PROGRAMS) $(wildcard tests/embedded/*_test.sh)

test-programs: $(addprefix $(EMBEDDED_TESTS)/transcript-,daemon static shared)

# Each is linked as a game is: with one library, and nothing else of this project.
$(EMBEDDED_TESTS)/transcript-daemon: $(BUILD)/lib/libjostle.a
$(EMBEDDED_TESTS)/transcript-static $(EMBEDDED_TESTS)/transcript-static.exe: $(BUILD)/lib/libjostle-embedded.a
$(EMBEDDED_TESTS)/transcript-shared: $(BUILD)/lib/libjostle-embedded.so
$(EMBEDDED_TESTS)/transcript-shared.exe: $(BUILD)/lib/jostle-embedded.dll

$(addprefix $(EMBEDDED_TESTS)/transcript-,daemon static shared): $(TRANSCRIPT_OBJECTS)
	@mkdir -p $(@D)
	$(LINK) $(TRANSCRIPT_OBJECTS) $(filter-out %.o,$^) -Wl,-rpath,'$$ORIGIN/../../lib' -lm -o $@

$(addprefix $(EMBEDDED_TESTS)/transcript-,static.exe shared.exe): $(TRANSCRIPT_OBJECTS)
	@mkdir -p $(@D)
	$(LINK) $(if $(filter %.a,$^),-static) $(TRANSCRIPT_OBJECTS) $(filter-out %.o,$^) -o $@

$(EMBEDDED_PROGRAMS): $(BUILD)/%: $(BUILD)/obj/%.o $(call objects,tests/embedded/skirmish.c tests/support/wait.c) \
    $(call objects,tests/system/namespaces.c) $(BUILD)/lib/libjostle-embedded.a
	@mkdir -p $(@D)
	$(LINK) $^ -lcmocka -lm -o $@

.PHONY: check-windows
check-windows:
	@MINGW_CC='$(MINGW_CC)' $(PACKAGES) install build windows wine || \
	    { echo "The Windows check COULD NOT RUN: it needs MinGW and Wine." >&2; exit 1; }
	@$(MAKE) $(IN_PARALLEL) all $(EMBEDDED_TESTS)/transcript-static
	@$(MAKE) $(FOR_WINDOWS) $(addprefix $(WINDOWS_BUILD)/tests/embedded/transcript-,static.exe shared.exe)
	@JOSTLE_BUILD='$(abspath $(BUILD))' MINGW='$(MINGW)' tests/embedded/windows_check.sh
