PHYSICS_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/physics/*_test.c))
PHYSICS_TEST_SUPPORT := $(filter-out %_test.c,$(wildcard tests/physics/*.c)) client/ctl/scene.c client/ctl/scene_hard.c client/ctl/measure.c
TEST_PROGRAMS += $(PHYSICS_TESTS)

$(PHYSICS_TESTS): $(BUILD)/%: $(BUILD)/obj/%.o $(call objects,$(PHYSICS_TEST_SUPPORT)) $(PHYSICS_OBJECTS) \
    $(SHM_OBJECTS)
	@mkdir -p $(@D)
	$(LINK) $^ -lcmocka $(PHYSICS_LIBS) -o $@
