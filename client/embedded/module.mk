# libjostle-embedded: the library's front and the daemon's solver, joined by the files of this folder.
EMBEDDED_SYSTEM := $(if $(findstring mingw,$(shell $(CC) -dumpmachine)),windows,linux)
EMBEDDED_SOURCES_linux := daemon/cgroup.c daemon/world/arena.c
EMBEDDED_SOURCES := $(filter-out client/embedded/system_%,$(wildcard client/embedded/*.c)) \
    client/embedded/system_$(EMBEDDED_SYSTEM).c $(EMBEDDED_SOURCES_$(EMBEDDED_SYSTEM)) \
    $(patsubst %,client/%.c,append error frame level level_copy offers_list options threads wait world) \
    $(patsubst %,daemon/%.c,claims digest job level_unpack pool terms worker world/sprint) config/defaults.c \
    $(patsubst %,shm/%.c,extras gameplay_check layout obstacle_check problem records rejection ring settings text)
EMBEDDED_OBJECTS := $(call objects,$(EMBEDDED_SOURCES)) $(PHYSICS_OBJECTS)

all: $(BUILD)/lib/libjostle-embedded.so $(BUILD)/lib/libjostle-embedded.a

$(EMBEDDED_OBJECTS): PROJECT_CFLAGS += -fno-lto

$(BUILD)/lib/libjostle-embedded.so.1: $(EMBEDDED_OBJECTS) client/libjostle.map
	$(link_shared) -Wl,--as-needed $(PHYSICS_LIBS)

$(BUILD)/lib/libjostle-embedded.so: $(BUILD)/lib/libjostle-embedded.so.1
	ln -sf $(<F) $@

$(BUILD)/lib/libjostle-embedded.a: $(EMBEDDED_OBJECTS)
	$(link_static)
