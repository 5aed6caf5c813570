OBJCOPY ?= objcopy

CLIENT_OBJECTS := $(call objects,$(wildcard client/*.c))
LIBRARY_OBJECTS := $(CLIENT_OBJECTS) $(SHM_OBJECTS)
# Only jostlectl and the tests use the rest.
SHIPPED_OBJECTS := $(filter-out $(call objects,client/status.c client/store_admin.c),$(LIBRARY_OBJECTS))

all: $(BUILD)/lib/libjostle.so $(BUILD)/lib/libjostle.a

# objcopy cannot hide names in an object that is left for the linker to compile.
$(SHIPPED_OBJECTS): PROJECT_CFLAGS += -fno-lto

define link_shared
@mkdir -p $(@D)
$(LINK) -shared -Wl,-soname,$(@F) -Wl,--version-script=client/libjostle.map $(filter %.o,$^) -o $@
endef

# One object, so that the names its parts share can be made local and cannot clash with a game's.
define link_static
@mkdir -p $(@D)
$(LD) -r $^ -o $(BUILD)/obj/$(@F:.a=.o)
$(OBJCOPY) --wildcard --keep-global-symbol='jostle_*' $(BUILD)/obj/$(@F:.a=.o)
rm -f $@
$(AR) rcs $@ $(BUILD)/obj/$(@F:.a=.o)
endef

$(BUILD)/lib/libjostle.so.1: $(SHIPPED_OBJECTS) client/libjostle.map
	$(link_shared)

$(BUILD)/lib/libjostle.so: $(BUILD)/lib/libjostle.so.1
	ln -sf $(<F) $@

$(BUILD)/lib/libjostle.a: $(SHIPPED_OBJECTS)
	$(link_static)
