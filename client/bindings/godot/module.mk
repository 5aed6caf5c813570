# make godot builds the addon in $(GODOT_OUT)/addons/jostle/, and a demo project that has a copy of it.
GODOT_FOLDER := client/bindings/godot
GODOT_OUT = $(BUILD)/godot
GODOT_ADDON = $(GODOT_OUT)/addons/jostle
# The cross builds use the native build's header and addon folder.
GODOT_HEADER = $(GODOT_OUT)/include/gdextension_interface.h
GODOT_SOURCES := $(call sources,$(GODOT_FOLDER))
GODOT_OBJECTS := $(call objects,$(GODOT_SOURCES))
GODOT_LINKED := $(BUILD)/obj/godot_help.o $(BUILD)/lib/libjostle-embedded.a \
                $(if $(IS_WINDOWS),,$(BUILD)/obj/libjostle-renamed.a) $(call archives,shm)
GODOT_CPU := $(firstword $(subst -, ,$(KERNEL_MACHINE)))
GODOT_LIBRARY = $(GODOT_ADDON)/bin/$(if $(IS_WINDOWS),jostle-godot.$(GODOT_CPU).dll,libjostle-godot.$(GODOT_CPU).so)
FIND_GODOT = GODOT='$(GODOT)' .ci/godot.sh $(BUILD)/tools/godot

.PHONY: godot godot-windows godot-addon godot-library
godot:
	@$(PACKAGES) install build
	@$(MAKE) $(IN_PARALLEL) godot-addon
	@rm -rf $(GODOT_OUT)/demo && cp -R $(GODOT_FOLDER)/demo $(GODOT_OUT) && cp -R $(GODOT_OUT)/addons $(GODOT_OUT)/demo
	@mkdir $(GODOT_OUT)/demo/.godot && echo res://addons/jostle/jostle.gdextension >$(GODOT_OUT)/demo/.godot/extension_list.cfg
	@echo "Copy $(GODOT_OUT)/addons/ into a project. To see the demo: $$($(FIND_GODOT)) --path $(GODOT_OUT)/demo"

godot-windows: $(GODOT_HEADER)
	@MINGW_CC='$(MINGW_CC)' $(PACKAGES) install windows
	@$(MAKE) $(FOR_WINDOWS) GODOT_OUT=$(GODOT_OUT) godot-library
	@install -m 644 $(MINGW_LICENSE) $(GODOT_ADDON)/LICENSE-mingw-w64
	@$(MAKE) godot

godot-addon: godot-library $(GODOT_ADDON)/jostle.gdextension $(GODOT_ADDON)/LICENSE
godot-library: $(GODOT_LIBRARY)

$(GODOT_ADDON)/jostle.gdextension: $(GODOT_FOLDER)/jostle.gdextension
$(GODOT_ADDON)/LICENSE: LICENSE
$(GODOT_ADDON)/jostle.gdextension $(GODOT_ADDON)/LICENSE:
	install -D -m 644 $< $@

$(GODOT_HEADER):
	@mkdir -p $(@D)
	godot=$$($(FIND_GODOT)) && cd $(@D) && "$$godot" --headless --dump-gdextension-interface >/dev/null

$(GODOT_OBJECTS): $(GODOT_HEADER)
$(GODOT_OBJECTS): PROJECT_CPPFLAGS += -isystem $(dir $(GODOT_HEADER))
# gcc 12's vectoriser can drop a rounding to float, which would change a level's bits with the compiler.
$(filter $(BUILD)/obj/$(GODOT_FOLDER)/scene/%,$(GODOT_OBJECTS)): PROJECT_CFLAGS += -fno-tree-vectorize

$(BUILD)/obj/godot_help.c: $(wildcard $(GODOT_FOLDER)/help/*.xml)
	@mkdir -p $(@D)
	{ echo 'const char *const class_help[] = {'; \
	  for file in $^; do od -An -v -to1 $$file | sed 's/ /\\/g; s/.*/"&"/' && echo ,; done; echo '0};'; } >$@

$(BUILD)/obj/godot_help.o: $(BUILD)/obj/godot_help.c
	$(COMPILE) -c $< -o $@

# Both libraries go into one binary, so the functions of libjostle get the prefix that library.c expects.
$(BUILD)/obj/libjostle-renamed.a: $(BUILD)/lib/libjostle.a client/lib/libjostle.map
	$(OBJCOPY) $$(grep -oE 'jostle_[a-z_]+' client/lib/libjostle.map | sed 's/.*/--redefine-sym &=daemon_&/') $< $@

$(GODOT_LIBRARY): $(GODOT_OBJECTS) $(GODOT_LINKED) $(GODOT_FOLDER)/extension.map
	@mkdir -p $(@D)
	$(LINK) -shared $(if $(IS_WINDOWS),-static,-Xlinker --version-script=$(GODOT_FOLDER)/extension.map -z defs) \
	    $(filter %.o %.a,$^) -lm -o $@
