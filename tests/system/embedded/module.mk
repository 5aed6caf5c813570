EMBEDDED_TESTS := $(BUILD)/tests/system/embedded
TRANSCRIPT_OBJECTS := $(call objects,$(addprefix tests/system/embedded/,transcript.c sample_game.c job_queue.c))
$(filter $(EMBEDDED_TESTS)/%,$(CMOCKA_TESTS)): UNDER_TEST = $(BUILD)/lib/libjostle-embedded.a

test-programs: $(addprefix $(EMBEDDED_TESTS)/transcript-,daemon static shared)

# Each transcript program links as a game would: with one library, and nothing else from this project.
$(EMBEDDED_TESTS)/transcript-daemon: $(BUILD)/lib/libjostle.a
$(EMBEDDED_TESTS)/transcript-static $(EMBEDDED_TESTS)/transcript-static.exe: $(BUILD)/lib/libjostle-embedded.a
$(EMBEDDED_TESTS)/transcript-shared: $(BUILD)/lib/libjostle-embedded.so
$(EMBEDDED_TESTS)/transcript-shared.exe: $(BUILD)/lib/jostle-embedded.dll

$(addprefix $(EMBEDDED_TESTS)/transcript-,daemon static shared): $(TRANSCRIPT_OBJECTS)
	@mkdir -p $(@D)
	$(LINK) $(TRANSCRIPT_OBJECTS) $(filter-out %.o,$^) -Wl,-rpath,'$$ORIGIN/../../../lib' -lm -o $@

$(addprefix $(EMBEDDED_TESTS)/transcript-,static.exe shared.exe): $(TRANSCRIPT_OBJECTS)
	@mkdir -p $(@D)
	$(LINK) -static $(TRANSCRIPT_OBJECTS) $(filter-out %.o,$^) -o $@

.PHONY: check-windows
check-windows:
	@MINGW_CC='$(MINGW_CC)' $(PACKAGES) install build windows wine || \
	    { echo "The Windows check COULD NOT RUN: it needs MinGW and Wine." >&2; exit 1; }
	@$(MAKE) $(IN_PARALLEL) all $(EMBEDDED_TESTS)/transcript-static
	@$(MAKE) $(FOR_WINDOWS) $(addprefix $(WINDOWS_BUILD)/tests/system/embedded/transcript-,static.exe shared.exe)
	@JOSTLE_BUILD='$(abspath $(BUILD))' MINGW='$(MINGW)' tests/system/embedded/windows_check.sh
