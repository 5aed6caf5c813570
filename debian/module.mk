DEB_SOURCES := Makefile README.md CHANGELOG.md LICENSE .ci client cmake config daemon debian docs shm systemd tests

# $(call build_debs,FOLDER,OBJECTS) uses those objects instead of compiling them.
# dpkg-buildpackage writes into the source folder and its parent, so it works on a copy.
define build_debs
@echo "Building packages in $(1)/ ..."
@rm -rf $(1) && mkdir -p $(1)/jostle && cp -R $(DEB_SOURCES) $(1)/jostle
@$(foreach object,$(2),install -D $(object) $(object:$(BUILD)/%=$(1)/jostle/build-debian/%) &&) cd $(1)/jostle && \
    env -u MAKEFLAGS -u MAKELEVEL -u CFLAGS -u CPPFLAGS -u LDFLAGS \
    dpkg-buildpackage --build=binary --no-sign --jobs=$(JOBS) $(if $(2),--no-pre-clean) >../log 2>&1 || \
    { tail -n 30 ../log; echo "All of the output is in $(1)/log."; exit 1; } >&2
@rm -rf $(1)/jostle
endef

# The kernels take most of a build. The check compiles them with Debian's flags for one instruction set, the one
# that is likeliest to run, and borrows the rest.
DEB_COMPILED_ISA = $(lastword $(filter scalar avx2 neon,$(KERNEL_ISAS)))
DEB_BORROWED = $(foreach isa,$(filter-out $(DEB_COMPILED_ISA),$(KERNEL_ISAS)),$(filter %.$(isa).o,$(KERNEL_OBJECTS)))

.PHONY: deb check-packages
deb:
	@$(PACKAGES) install build deb
	$(call build_debs,$(BUILD)/deb)
	@ls $(BUILD)/deb/*.deb

check-packages:
	@$(PACKAGES) install build test deb debcheck abi
	@$(MAKE) $(IN_PARALLEL) all $(BUILD)/examples/game
	$(call build_debs,$(BUILD)/deb-check,$(DEB_BORROWED))
	@JOSTLE_BUILD='$(abspath $(BUILD))' tests/run.sh $(JOBS) 400 $(sort $(wildcard tests/packaging/debian/*_test.sh))
