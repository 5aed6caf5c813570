RUN_OBJECTS := $(call objects,$(wildcard client/ctl/run/*.c)) $(SCENE_FILE_OBJECTS)
CTL_OBJECTS += $(RUN_OBJECTS)
CTL_LIBS += -lpng

# jostlectl finds it from its own folder, here as where it is installed.
IMPORTER := libexec/jostle/import-mesh
IMPORTER_LIBS := -lassimp -ljansson -lxml2 -lz -lresolv -lm
XML_CPPFLAGS := $(patsubst -I%,-isystem %,$(shell xml2-config --cflags 2>/dev/null))
PROJECT_CPPFLAGS += $(XML_CPPFLAGS)
all: $(BUILD)/$(IMPORTER)

$(BUILD)/$(IMPORTER): $(call objects,$(wildcard client/ctl/run/importer/*.c) client/ctl/run/turn.c shm/problem.c)
	@mkdir -p $(@D)
	$(LINK) $^ $(IMPORTER_LIBS) -o $@
