.PHONY: check-csharp
check-csharp:
	@$(PACKAGES) install build csharp
	@$(MAKE) $(IN_PARALLEL) all $(BUILD)/examples/game
	@JOSTLE_BUILD='$(abspath $(BUILD))' CC='$(CC)' tests/bindings/csharp/check.sh
