# libjostle-embedded: the library's public functions, this folder's back end, and the engine.
EMBEDDED_SOURCES := $(call for_this_system,$(wildcard client/lib/*.c client/embedded/*.c))
EMBEDDED_OBJECTS := $(call objects,$(EMBEDDED_SOURCES))
EMBEDDED_INPUTS := $(EMBEDDED_OBJECTS) $(SHM_PUBLIC_OBJECT) $(call archives,engine shm)

all: $(BUILD)/lib/libjostle-embedded.so $(BUILD)/lib/libjostle-embedded.a

$(EMBEDDED_OBJECTS) $(ENGINE_OBJECTS): PROJECT_CFLAGS += -fno-lto

$(BUILD)/lib/libjostle-embedded.so.1: $(EMBEDDED_INPUTS) client/lib/libjostle.map
	$(link_shared) -lm

$(BUILD)/lib/libjostle-embedded.so: $(BUILD)/lib/libjostle-embedded.so.1
	ln -sf $(<F) $@

$(BUILD)/lib/libjostle-embedded.a: $(EMBEDDED_INPUTS)
	$(link_static)

# ---- Windows. make windows comes back here with MinGW, in a build folder of its own.
MINGW ?= x86_64-w64-mingw32
MINGW_CC ?= $(MINGW)-gcc-posix
# A DLL has MinGW's threads library inside, whose licence must go wherever the DLL does.
MINGW_LICENSE ?= /usr/share/doc/mingw-w64-common/copyright
WINDOWS_BUILD = $(BUILD)/windows
# The daemon's libraries are not needed, so their stamp counts as made.
FOR_WINDOWS = $(IN_PARALLEL) BUILD=$(WINDOWS_BUILD) --old-file=$(WINDOWS_BUILD)/libraries-found CC='$(MINGW_CC)' \
    LD=$(MINGW)-ld AR=$(MINGW)-ar OBJCOPY=$(MINGW)-objcopy

.PHONY: windows windows-libraries
windows:
	@MINGW_CC='$(MINGW_CC)' $(PACKAGES) install windows
	@$(MAKE) $(FOR_WINDOWS) windows-libraries
	@echo "Built jostle-embedded.dll, its .def and .dll.a, and libjostle-embedded.a in $(WINDOWS_BUILD)/lib/"

ifneq ($(IS_WINDOWS),)
windows-libraries: $(BUILD)/lib/jostle-embedded.dll $(BUILD)/lib/libjostle-embedded.a

# gcc spills AVX registers with moves that need 32 bytes' alignment, and Win64 gives the stack 16 (gcc bug 54412).
PROJECT_CFLAGS += -Wa,-muse-unaligned-vector-move
# _GNU_SOURCE brings MinGW's own C99 printf, but gcc would check formats against Microsoft's.
WARNINGS += -Wno-format
PROJECT_CPPFLAGS += -include daemon/engine/port/windows_heap.h

$(BUILD)/lib/jostle-embedded.def: client/lib/libjostle.map
	@mkdir -p $(@D)
	{ echo 'LIBRARY jostle-embedded.dll'; echo EXPORTS; grep -oE 'jostle_[a-z_]+' $<; } >$@

# -static, so that it needs none of MinGW's DLLs beside it.
$(BUILD)/lib/jostle-embedded.dll: $(BUILD)/lib/jostle-embedded.def $(EMBEDDED_INPUTS)
	$(LINK) -shared -static $^ -lm -Wl,--out-implib=$(@D)/libjostle-embedded.dll.a -o $@
endif
