# `make soak` runs the soak test for longer than `make test` does, and with a new seed each time.
SOAK := $(BUILD)/tests/soak/soak_test
SOAK_KILLS ?= 200

.PHONY: soak
soak:
	@$(PACKAGES) install build test
	@$(MAKE) $(IN_PARALLEL) $(SOAK)
	@JOSTLE_BUILD='$(abspath $(BUILD))' $(SOAK) '$(SOAK_KILLS)' '$(or $(SOAK_SEED),$(shell date +%s))'
