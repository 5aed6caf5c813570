RUN_OBJECTS := $(call objects,$(wildcard client/ctl/run/*.c)) $(SCENE_FILE_OBJECTS)
CTL_OBJECTS += $(RUN_OBJECTS)
CTL_LIBS += -lpng

# jostlectl finds it from its own folder, here as where it is installed.
IMPORTER := libexec/jostle/import-mesh
all: $(BUILD)/$(IMPORTER)

$(BUILD)/$(IMPORTER): $(call objects,$(wildcard client/ctl/run/importer/*.c) shm/problem.c)
	@mkdir -p $(@D)
	$(LINK) $^ -lassimp -o $@
