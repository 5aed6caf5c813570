# libjostle-embedded: the library's front and the daemon's solver, joined by the files of this folder.
EMBEDDED_SYSTEM := $(if $(findstring mingw,$(shell $(CC) -dumpmachine)),windows,linux)
EMBEDDED_SOURCES_linux := client/record_file_linux.c daemon/cgroup.c daemon/recording/outlet.c daemon/world/arena.c
EMBEDDED_SOURCES := $(filter-out client/embedded/system_%,$(wildcard client/embedded/*.c)) \
    client/embedded/system_$(EMBEDDED_SYSTEM).c $(EMBEDDED_SOURCES_$(EMBEDDED_SYSTEM)) \
    $(patsubst %,client/%.c,append error frame level level_copy offers_list options record_file threads wait world) \
    $(patsubst %,daemon/%.c,claims digest job level_unpack pool recording/reserve terms worker world/sprint world/tap) \
    config/defaults.c \
    $(patsubst %,shm/%.c,extras gameplay_check layout obstacle_check problem records rejection ring settings text)
EMBEDDED_OBJECTS := $(call objects,$(EMBEDDED_SOURCES)) $(RECORDING_OBJECTS) $(PHYSICS_OBJECTS)

all: $(BUILD)/lib/libjostle-embedded.so $(BUILD)/lib/libjostle-embedded.a

$(EMBEDDED_OBJECTS): PROJECT_CFLAGS += -fno-lto

$(BUILD)/lib/libjostle-embedded.so.1: $(EMBEDDED_OBJECTS) client/libjostle.map
	$(link_shared) -Wl,--as-needed $(PHYSICS_LIBS)

$(BUILD)/lib/libjostle-embedded.so: $(BUILD)/lib/libjostle-embedded.so.1
	ln -sf $(<F) $@

$(BUILD)/lib/libjostle-embedded.a: $(EMBEDDED_OBJECTS)
	$(link_static)

# ---- Windows. make windows comes back here with MinGW, in a build folder of its own.
MINGW ?= x86_64-w64-mingw32
MINGW_CC ?= $(MINGW)-gcc-posix
WINDOWS_BUILD = $(BUILD)/windows
# The daemon's libraries are not needed, so their stamp counts as made.
FOR_WINDOWS = $(IN_PARALLEL) BUILD=$(WINDOWS_BUILD) --old-file=$(WINDOWS_BUILD)/libraries-found CC='$(MINGW_CC)' \
    LD=$(MINGW)-ld AR=$(MINGW)-ar OBJCOPY=$(MINGW)-objcopy

.PHONY: windows windows-libraries
windows:
	@MINGW_CC='$(MINGW_CC)' $(PACKAGES) install windows
	@$(MAKE) $(FOR_WINDOWS) windows-libraries
	@echo "Built jostle-embedded.dll, its .def and .dll.a, and libjostle-embedded.a in $(WINDOWS_BUILD)/lib/"

ifeq ($(EMBEDDED_SYSTEM),windows)
windows-libraries: $(BUILD)/lib/jostle-embedded.dll $(BUILD)/lib/libjostle-embedded.a

# gcc spills AVX registers with moves that need 32 bytes' alignment, and Win64 gives the stack 16 (gcc bug 54412).
PROJECT_CFLAGS += -Wa,-muse-unaligned-vector-move
# _GNU_SOURCE brings MinGW's own C99 printf, but gcc would check formats against Microsoft's.
WARNINGS += -Wno-format
$(EMBEDDED_OBJECTS): PROJECT_CPPFLAGS += -include client/embedded/windows_heap.h

$(BUILD)/lib/jostle-embedded.def: client/libjostle.map
	@mkdir -p $(@D)
	{ echo 'LIBRARY jostle-embedded.dll'; echo EXPORTS; grep -oE 'jostle_[a-z_]+' $<; } >$@

# -static, so that it needs none of MinGW's DLLs beside it.
$(BUILD)/lib/jostle-embedded.dll: $(BUILD)/lib/jostle-embedded.def $(EMBEDDED_OBJECTS)
	$(LINK) -shared -static $^ $(PHYSICS_LIBS) -Wl,--out-implib=$(@D)/libjostle-embedded.dll.a -o $@
endif
