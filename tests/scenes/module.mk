SCENE_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/scenes/*_test.c))
TEST_PROGRAMS += $(SCENE_TESTS)

.SECONDEXPANSION:
$(SCENE_TESTS): $(BUILD)/%: $(BUILD)/obj/%.o $$(SUPPORT_OBJECTS) $(CTL_OBJECTS) \
    $(call objects,tests/ctl/child.c tests/scenes/images.c tests/scenes/runs.c client/ctl/run/importer/ears.c)
	@mkdir -p $(@D)
	$(LINK) $^ $(CTL_LIBS) -lcmocka -o $@
