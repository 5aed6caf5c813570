OBJCOPY ?= objcopy

CLIENT_OBJECTS := $(call objects,$(call for_this_system,$(call sources,client/lib)))
$(eval $(call archive,client,client/lib,$(CLIENT_OBJECTS)))
# Only jostlectl and the tests use the rest.
SHIPPED_OBJECTS := $(filter-out $(call objects,client/lib/daemon/status.c client/lib/store/store_admin.c),$(CLIENT_OBJECTS))

all: $(BUILD)/lib/libjostle.so $(BUILD)/lib/libjostle.a

# objcopy cannot hide names in an object that is left for the linker to compile.
$(SHIPPED_OBJECTS) $(SHM_OBJECTS): PROJECT_CFLAGS += -fno-lto

define link_shared
@mkdir -p $(@D)
$(LINK) -shared -Wl,-soname,$(@F) -Wl,--version-script=client/lib/libjostle.map $(filter %.o %.a,$^) -o $@
endef

# One object, so that the names its parts share can be made local and cannot clash with a game's.
define link_static
@mkdir -p $(@D)
$(LD) -r $^ -o $(BUILD)/obj/$(@F:.a=.o)
$(OBJCOPY) --wildcard --keep-global-symbol='jostle_*' $(BUILD)/obj/$(@F:.a=.o)
rm -f $@
$(AR) rcs $@ $(BUILD)/obj/$(@F:.a=.o)
endef

$(BUILD)/lib/libjostle.so.1: $(SHIPPED_OBJECTS) $(SHM_PUBLIC_OBJECT) $(call archives,shm) client/lib/libjostle.map
	$(link_shared)

$(BUILD)/lib/libjostle.so: $(BUILD)/lib/libjostle.so.1
	ln -sf $(<F) $@

$(BUILD)/lib/libjostle.a: $(SHIPPED_OBJECTS) $(SHM_PUBLIC_OBJECT) $(call archives,shm)
	$(link_static)
