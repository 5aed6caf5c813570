# The scenes and their measures need no daemon, so tests and the drivers of peers link them alone.
SCENE_OBJECTS := $(call objects,$(addprefix client/ctl/,scene.c scene_hard.c measure.c timing.c figures.c))
CTL_OBJECTS = $(call objects,$(filter-out %/main.c,$(wildcard client/ctl/*.c client/ctl/store/*.c))) \
              $(sort $(CLIENT_OBJECTS) $(CONFIG_OBJECTS) $(SHM_OBJECTS))
CTL_LIBS = $(CONFIG_LIBS) -lcsv -lsqlite3 -lm
include client/ctl/run/module.mk

# Recordings are checked, and solved again, by the daemon's own code.
CTL_OBJECTS += $(call objects,$(wildcard client/ctl/recording/*.c) daemon/level_unpack.c daemon/digest.c) \
               $(call objects,$(addprefix daemon/,pool.c worker.c job.c claims.c)) $(RECORDING_OBJECTS) $(PHYSICS_OBJECTS)
CTL_LIBS += -lzstd
include client/ctl/view/module.mk
# For tests and the fuzzer, which read recordings without the commands.
RECORDING_READER_OBJECTS := $(RECORDING_OBJECTS) $(PHYSICS_OBJECTS) $(call objects,daemon/digest.c daemon/level_unpack.c \
    $(addprefix client/ctl/recording/,block.c compare.c decoder.c fields.c index.c reader.c stream.c))

all: $(BUILD)/bin/jostlectl

$(BUILD)/bin/jostlectl: $(call objects,client/ctl/main.c) $(CTL_OBJECTS)
	@mkdir -p $(@D)
	$(LINK) $^ $(CTL_LIBS) -o $@

.PHONY: run-demo
run-demo: $(BUILD)/bin/jostlectl $(BUILD)/bin/jostled
	@$(BUILD)/bin/jostlectl demo $(DEMO_ARGS)
