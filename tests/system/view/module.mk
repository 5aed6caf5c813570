$(BUILD)/tests/system/view/view_test $(BUILD)/tests/system/view/derived_test: $(call helpers_in,tests/system/recording)

$(BUILD)/tests/system/view/write_samples: $(call objects,tests/system/view/write_samples.c tests/system/view/sample.c) \
    $(CTL_ARCHIVES)
	@mkdir -p $(@D)
	$(LINK) $^ $(CTL_LIBS) -o $@

.PHONY: check-page
check-page:
	@$(PACKAGES) install build browser
	@$(MAKE) $(IN_PARALLEL) all $(BUILD)/tests/system/view/write_samples
	@NODE_PATH="$$NODE_PATH:/usr/share/nodejs" JOSTLE_BUILD='$(abspath $(BUILD))' node tests/system/view/page_check.js
