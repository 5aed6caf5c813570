TEST_PROGRAMS += $(BUILD)/tests/pictures/view_test

# RECORDING_TEST_OBJECTS and SUPPORT_OBJECTS come from modules that are read later.
.SECONDEXPANSION:
$(BUILD)/tests/pictures/view_test: $(call objects,tests/pictures/view_test.c tests/pictures/sample.c) \
    $$(RECORDING_TEST_OBJECTS) $$(SUPPORT_OBJECTS) | $(BUILD)/bin/jostlectl
	@mkdir -p $(@D)
	$(LINK) $^ -lzstd -lz -lm -lcmocka -o $@

$(BUILD)/tests/pictures/write_samples: $(call objects,tests/pictures/write_samples.c tests/pictures/sample.c) \
    $(CTL_OBJECTS)
	@mkdir -p $(@D)
	$(LINK) $^ $(CTL_LIBS) -o $@

.PHONY: check-page
check-page:
	@$(PACKAGES) install build browser
	@$(MAKE) $(IN_PARALLEL) all $(BUILD)/tests/pictures/write_samples
	@JOSTLE_BUILD='$(abspath $(BUILD))' node tests/pictures/page_check.js
