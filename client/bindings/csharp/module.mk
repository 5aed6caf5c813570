# The NuGet package. A target nuget-RUNTIME builds one runtime's libraries, and gathers them for it.
NUGET_NATIVE := linux-$(patsubst x86_64,x64,$(patsubst aarch64,arm64,$(firstword $(subst -, ,$(KERNEL_MACHINE)))))
NUGET_KNOWN := $(sort $(NUGET_NATIVE) linux-arm64 win-x64)
NUGET_RUNTIMES ?= $(NUGET_KNOWN)
NUGET_FOLDER := $(BUILD)/nuget
NUGET_PACKAGE = $(NUGET_FOLDER)/Jostle.$(VERSION).nupkg
NUGET_WORK = '$(abspath $(NUGET_FOLDER))/Jostle.work'
WITH_DOTNET = '$(abspath .ci/dotnet.sh)' '$(abspath $(BUILD))/tools'

nuget_folder = $(NUGET_WORK)/runtimes/$(@:nuget-%=%)/native
# $(call nuget_library,OBJCOPY,LIBRARY,NAME) gathers a library without its debug information, which is most of its size.
nuget_library = mkdir -p $(nuget_folder) && $(1) --strip-debug $(2) $(nuget_folder)/$(3)

nuget_linux_targets = $(1)/lib/libjostle.so.1 $(1)/lib/libjostle-embedded.so.1
# $(call nuget_linux_libraries,OBJCOPY,BUILD)
define nuget_linux_libraries
@$(call nuget_library,$(1),$(2)/lib/libjostle.so.1,libjostle.so.1)
@$(call nuget_library,$(1),$(2)/lib/libjostle-embedded.so.1,libjostle-embedded.so)
endef

.PHONY: nuget $(NUGET_KNOWN:%=nuget-%)
# The SDK is looked for first, so that its absence does not cost a build. The project depends on no package, and
# --source keeps the restore off the network.
nuget:
	$(if $(filter-out $(NUGET_KNOWN),$(or $(NUGET_RUNTIMES),none)),$(error NUGET_RUNTIMES must name some of: $(NUGET_KNOWN)))
	@$(WITH_DOTNET) true
	@rm -rf $(NUGET_WORK) $(NUGET_PACKAGE)
	@$(foreach runtime,$(NUGET_RUNTIMES),$(MAKE) nuget-$(runtime) &&) true
	@cd client/bindings/csharp && $(WITH_DOTNET) dotnet pack --verbosity quiet --source $(NUGET_WORK) \
	    --artifacts-path $(NUGET_WORK) --output '$(abspath $(NUGET_FOLDER))' \
	    -p:RuntimesFolder=$(NUGET_WORK)/runtimes -p:Runtimes='$(NUGET_RUNTIMES)'
	@rm -rf $(NUGET_WORK)
	@echo "Packed $(NUGET_PACKAGE) for $(NUGET_RUNTIMES)"

nuget-$(NUGET_NATIVE):
	@$(PACKAGES) install build
	@$(MAKE) $(IN_PARALLEL) $(call nuget_linux_targets,$(BUILD))
	$(call nuget_linux_libraries,$(OBJCOPY),$(BUILD))

ifneq ($(NUGET_NATIVE),linux-arm64)
nuget-linux-arm64:
	@AARCH64_CC='$(AARCH64_CC)' $(PACKAGES) install aarch64
	@$(MAKE) $(IN_PARALLEL) BUILD=$(BUILD)/arm64 --old-file=$(BUILD)/arm64/libraries-found CC='$(AARCH64_CC)' \
	    $(call nuget_linux_targets,$(BUILD)/arm64)
	$(call nuget_linux_libraries,$$($(AARCH64_CC) -print-prog-name=objcopy),$(BUILD)/arm64)
endif

nuget-win-x64:
	@MINGW_CC='$(MINGW_CC)' $(PACKAGES) install windows
	@$(MAKE) $(FOR_WINDOWS) $(WINDOWS_BUILD)/lib/jostle-embedded.dll
	@$(call nuget_library,$(MINGW)-objcopy,$(WINDOWS_BUILD)/lib/jostle-embedded.dll,jostle-embedded.dll)
	@install -m 644 $(MINGW_LICENSE) $(nuget_folder)/LICENSE-mingw-w64.txt
