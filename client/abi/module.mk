# make abi-baseline takes the libraries as they are now for the released ones.
ABI_LIBRARIES := $(BUILD)/lib/libjostle.so.1 $(BUILD)/lib/libjostle-embedded.so.1

.PHONY: abi-baseline
abi-baseline: $(LINT)/abi
	CC='$(CC)' client/abi/abi.sh record $(BUILD)/lib/libjostle.so.1

$(LINT)/abi: $(ABI_LIBRARIES) $(wildcard client/abi/*)
	@mkdir -p $(@D)
	CC='$(CC)' client/abi/abi.sh check $(ABI_LIBRARIES)
	@touch $@

lint-files: $(if $(filter client client/ client/abi client/include shm shm/,$(LINT_ONLY:./%=%)),$(LINT)/abi)
