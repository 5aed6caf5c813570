DAEMON_OBJECTS := $(call objects,$(filter-out daemon/main.c,$(wildcard daemon/*.c daemon/world/*.c daemon/store/*.c)))
DAEMON_OBJECTS += $(call objects,$(wildcard daemon/recording/*.c)) $(RECORDING_OBJECTS)
DAEMON_LIBS := -luring -lsystemd -lsqlite3 -lzstd $(PHYSICS_LIBS)

all: $(BUILD)/bin/jostled

$(BUILD)/bin/jostled: $(call objects,daemon/main.c) $(DAEMON_OBJECTS) $(PHYSICS_OBJECTS) $(CONFIG_OBJECTS) \
    $(SHM_OBJECTS)
	@mkdir -p $(@D)
	$(LINK) $^ $(DAEMON_LIBS) $(CONFIG_LIBS) -o $@
