# make install and make uninstall.
VERSION := $(shell sed -n 's/^.define RELEASE_VERSION "\(.*\)"/\1/p' shm/base/version.h)

# systemd reads lib/systemd/system and lib/sysusers.d under /usr and /usr/local, and under no other prefix.
SYSTEM_PREFIX = $(filter /usr /usr/ /usr/local /usr/local/,$(PREFIX))
SYSCONFDIR ?= $(if $(SYSTEM_PREFIX),/etc,$(PREFIX)/etc)
# Under the prefix, such as lib64. Not from the environment, where the name is common.
LIB = lib
UNITDIR ?= $(PREFIX)/lib/systemd/system
SYSUSERSDIR ?= $(PREFIX)/lib/sysusers.d
# Until its cache is rebuilt, the loader does not find a new library in /usr/local/lib.
LDCONFIG ?= $(if $(DESTDIR),,$(if $(SYSTEM_PREFIX),-ldconfig))

DEST = $(DESTDIR)$(PREFIX)
CONFIG_FILE = $(SYSCONFDIR)/jostle/jostle.yaml
PUBLIC_HEADERS := $(wildcard shm/include/jostle/*.h client/include/jostle/*.h)
MANUAL := README.md CHANGELOG.md LICENSE config/jostle.yaml
COMPLETIONS = $(DEST)/share/bash-completion/completions
# Each leads to the library's page.
FUNCTION_PAGES = $(shell sed -n 's/^ *\(jostle_[a-z_]*\);/\1.3/p' client/lib/libjostle.map)
CMAKE_PACKAGE = $(DEST)/$(LIB)/cmake/jostle
LIB_TO_PREFIX = $(shell realpath --canonicalize-missing --no-symlinks --relative-to='$(PREFIX)/$(LIB)' '$(PREFIX)')
# The fifth byte of an ELF file is 1 for 32 bits, and 2 for 64.
POINTER_BYTES = $(if $(filter 1,$(shell od -An -j4 -N1 -tu1 $(BUILD)/lib/libjostle.so.1)),4,8)
man_folder = $(DEST)/share/man/man$(subst .,,$(suffix $(1)))

# $(call install_filled,TEMPLATE,FILE) writes nothing under $(BUILD), which root should not own.
install_filled = install -D -m 644 /dev/null '$(2)' && \
    sed -e 's|@PREFIX@|$(PREFIX)|g' -e 's|@LIB@|$(LIB)|g' -e 's|@VERSION@|$(VERSION)|g' \
    -e 's|@CONFIG_FILE@|$(CONFIG_FILE)|g' -e 's|@LIB_TO_PREFIX@|$(LIB_TO_PREFIX)|g' \
    -e 's|@POINTER_BYTES@|$(POINTER_BYTES)|g' \
    $(1) >'$(2)'

install_pages = $(foreach page,$(MAN_FILES),install -D -m 644 -t '$(call man_folder,$(page))' $(page) &&) \
    for name in $(FUNCTION_PAGES); do ln -sf jostle.3 '$(DEST)/share/man/man3/'$$name || exit; done

.PHONY: install uninstall check-prefix
# The prefix is written into a unit, a pkg-config file and a sed script, each with its own quoting.
check-prefix:
	@for path in '$(PREFIX)' '$(SYSCONFDIR)'; do case "$$path" in ''|[!/]*|*[\ \|\&\\%\"\#]*) \
	    echo "Cannot install to \"$$path\": give a full path from /, without ~, spaces or | & \\ % \" #" >&2; \
	    exit 1;; esac; done

install: check-prefix all
	install -D -m 755 -t '$(DEST)/bin' $(BUILD)/bin/jostled $(BUILD)/bin/jostlectl
	install -D -m 644 -t '$(DEST)/$(LIB)' $(BUILD)/lib/libjostle.so.1 $(BUILD)/lib/libjostle.a
	ln -sf libjostle.so.1 '$(DEST)/$(LIB)/libjostle.so'
	install -m 644 -t '$(DEST)/$(LIB)' $(BUILD)/lib/libjostle-embedded.so.1 $(BUILD)/lib/libjostle-embedded.a
	ln -sf libjostle-embedded.so.1 '$(DEST)/$(LIB)/libjostle-embedded.so'
	install -D -m 755 $(BUILD)/$(IMPORTER) '$(DEST)/$(IMPORTER)'
	install -D -m 644 -t '$(DEST)/share/jostle/scenes' $(wildcard config/scenes/*)
	install -D -m 644 -t '$(DEST)/share/jostle/prometheus' config/prometheus/alerts.yml
	install -D -m 644 client/ctl/completion.sh '$(COMPLETIONS)/jostlectl'
	ln -sf jostlectl '$(COMPLETIONS)/jostled'
	$(if $(filter yes,$(MAN_PAGES)),$(install_pages))
	install -D -m 644 -t '$(DEST)/include' client/include/jostle.h
	install -D -m 644 -t '$(DEST)/include/jostle' $(PUBLIC_HEADERS)
	install -D -m 644 -t '$(DEST)/share/doc/jostle' $(wildcard $(MANUAL))
	$(foreach folder,docs docs/guide docs/reference docs/internals, \
	    install -D -m 644 -t '$(DEST)/share/doc/jostle/$(folder)' $(wildcard $(folder)/*.*) &&) true
	install -D -m 644 -t '$(DEST)/share/doc/jostle/examples' $(wildcard client/examples/*.c)
	install -D -m 644 -t '$(DEST)/share/doc/jostle/examples/csharp' $(wildcard client/bindings/csharp/*.cs)
	install -D -m 644 -t '$(DESTDIR)$(UNITDIR)' systemd/jostle.socket
	install -D -m 644 systemd/jostle.sysusers '$(DESTDIR)$(SYSUSERSDIR)/jostle.conf'
	@$(call install_filled,systemd/jostle.service.in,$(DESTDIR)$(UNITDIR)/jostle.service)
	@$(call install_filled,client/lib/jostle.pc.in,$(DEST)/$(LIB)/pkgconfig/jostle.pc)
	@$(call install_filled,client/embedded/jostle-embedded.pc.in,$(DEST)/$(LIB)/pkgconfig/jostle-embedded.pc)
	@$(call install_filled,cmake/jostle-config.cmake.in,$(CMAKE_PACKAGE)/jostle-config.cmake)
	@$(call install_filled,cmake/jostle-config-version.cmake.in,$(CMAKE_PACKAGE)/jostle-config-version.cmake)
	@if [ -e '$(DESTDIR)$(CONFIG_FILE)' ] || [ -L '$(DESTDIR)$(CONFIG_FILE)' ]; then \
	    echo "Kept your $(DESTDIR)$(CONFIG_FILE)"; \
	else install -D -m 644 config/jostle.yaml '$(DESTDIR)$(CONFIG_FILE)'; fi
	$(LDCONFIG)
	@echo "Installed under $(DEST). docs/guide/install.md says how to start the service."

# An edited configuration stays.
uninstall: check-prefix
	@if cmp -s config/jostle.yaml '$(DESTDIR)$(CONFIG_FILE)'; then \
	    rm '$(DESTDIR)$(CONFIG_FILE)' && rmdir --ignore-fail-on-non-empty '$(DESTDIR)$(SYSCONFDIR)/jostle'; \
	elif [ -e '$(DESTDIR)$(CONFIG_FILE)' ]; then echo "Kept your $(DESTDIR)$(CONFIG_FILE)"; fi
	rm -f '$(DEST)/bin/jostled' '$(DEST)/bin/jostlectl' '$(DEST)/include/jostle.h'
	rm -f '$(DEST)/$(LIB)/libjostle.so.1' '$(DEST)/$(LIB)/libjostle.so' '$(DEST)/$(LIB)/libjostle.a'
	rm -f '$(DEST)/$(LIB)/libjostle-embedded.so.1' '$(DEST)/$(LIB)/libjostle-embedded.so'
	rm -f '$(DEST)/$(LIB)/libjostle-embedded.a' '$(DEST)/$(LIB)/pkgconfig/jostle-embedded.pc'
	rm -f '$(DEST)/$(LIB)/pkgconfig/jostle.pc' '$(DESTDIR)$(SYSUSERSDIR)/jostle.conf'
	rm -f '$(DESTDIR)$(UNITDIR)/jostle.socket' '$(DESTDIR)$(UNITDIR)/jostle.service'
	rm -f $(foreach page,$(notdir $(MAN_FILES)) $(FUNCTION_PAGES),'$(call man_folder,$(page))/$(page)')
	rm -f '$(COMPLETIONS)/jostlectl' '$(COMPLETIONS)/jostled'
	rm -rf '$(DEST)/include/jostle' '$(DEST)/share/doc/jostle' '$(DEST)/libexec/jostle' '$(CMAKE_PACKAGE)'
	rm -f $(foreach file,$(notdir $(wildcard config/scenes/*)),'$(DEST)/share/jostle/scenes/$(file)')
	rm -f '$(DEST)/share/jostle/prometheus/alerts.yml'
	@rmdir '$(DEST)/share/jostle/scenes' '$(DEST)/share/jostle/prometheus' '$(DEST)/share/jostle' 2>/dev/null || true
	$(LDCONFIG)
