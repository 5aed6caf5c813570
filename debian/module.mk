# dpkg-buildpackage writes into the source folder and its parent, so it works on a copy.
DEB_FOLDER := $(BUILD)/deb
DEB_SOURCES := Makefile README.md LICENSE .ci client config daemon debian docs shm systemd tests

.PHONY: deb check-packages
deb:
	@$(PACKAGES) install build deb
	@echo "Building packages in $(DEB_FOLDER)/ ..."
	@rm -rf $(DEB_FOLDER) && mkdir -p $(DEB_FOLDER)/jostle && cp -R $(DEB_SOURCES) $(DEB_FOLDER)/jostle
	@cd $(DEB_FOLDER)/jostle && env -u MAKEFLAGS -u MAKELEVEL -u CFLAGS -u CPPFLAGS -u LDFLAGS \
	    dpkg-buildpackage --build=binary --no-sign --jobs=$(JOBS) >../log 2>&1 || \
	    { tail -n 30 ../log; echo "All of the output is in $(DEB_FOLDER)/log."; exit 1; } >&2
	@rm -rf $(DEB_FOLDER)/jostle
	@ls $(DEB_FOLDER)/*.deb

check-packages: deb
	@$(PACKAGES) install test debcheck abi
	@$(MAKE) $(IN_PARALLEL) all $(BUILD)/examples/game
	@JOSTLE_BUILD='$(abspath $(BUILD))' tests/run.sh $(JOBS) 400 $(sort $(wildcard tests/packages/*_test.sh))
