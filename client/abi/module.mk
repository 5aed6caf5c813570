# make abi-baseline takes the libraries as they are now for the released ones, unless that would hide a break.
ABI_LIBRARIES := $(BUILD)/lib/libjostle.so.1 $(BUILD)/lib/libjostle-embedded.so.1
ABI = CC='$(CC)' client/abi/abi.sh

.PHONY: abi-baseline
abi-baseline: $(ABI_LIBRARIES)
	@$(PACKAGES) install abi
	$(ABI) check $^
	$(ABI) record $<

$(LINT)/abi: $(ABI_LIBRARIES) $(wildcard client/abi/*)
	@mkdir -p $(@D)
	$(ABI) check $(ABI_LIBRARIES)
	$(ABI) covers $<
	@touch $@

lint-files: $(if $(filter client client/ client/abi client/include shm shm/,$(LINT_ONLY:./%=%)),$(LINT)/abi)
