DAEMON_SOURCES := $(filter-out daemon/main.c daemon/engine/%,$(call sources,daemon))
DAEMON_ARCHIVES := $(call archives,daemon engine config shm)
DAEMON_LIBS := -luring -lsystemd -lsqlite3 -lzstd -lm $(CONFIG_LIBS)
$(eval $(call archive,daemon,daemon,$(call objects,$(DAEMON_SOURCES))))

all: $(BUILD)/bin/jostled

$(BUILD)/bin/jostled: $(call objects,daemon/main.c) $(DAEMON_ARCHIVES)
	@mkdir -p $(@D)
	$(LINK) $^ $(DAEMON_LIBS) -o $@
