.PHONY: check-csharp check-dotnet
check-csharp:
	@$(PACKAGES) install build csharp
	@$(MAKE) $(IN_PARALLEL) all $(BUILD)/examples/game
	@JOSTLE_BUILD='$(abspath $(BUILD))' CC='$(CC)' tests/bindings/csharp/check.sh

# The other runtimes take minutes to build and cannot run here, so this packs only the native one, in a folder of its own.
check-dotnet:
	@$(MAKE) nuget NUGET_RUNTIMES=$(NUGET_NATIVE) NUGET_FOLDER=$(BUILD)/nuget-check
	@$(MAKE) $(IN_PARALLEL) all $(BUILD)/examples/game
	@JOSTLE_BUILD='$(abspath $(BUILD))' CC='$(CC)' $(WITH_DOTNET) \
	    tests/bindings/csharp/dotnet_check.sh '$(abspath $(BUILD))/nuget-check' $(VERSION)
