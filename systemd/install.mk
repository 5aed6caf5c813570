# make install and make uninstall.
VERSION := $(shell sed -n 's/^.define RELEASE_VERSION "\(.*\)"/\1/p' shm/version.h)

# systemd reads lib/systemd/system and lib/sysusers.d under /usr and /usr/local, and under no other prefix.
SYSTEM_PREFIX = $(filter /usr /usr/ /usr/local /usr/local/,$(PREFIX))
SYSCONFDIR ?= $(if $(SYSTEM_PREFIX),/etc,$(PREFIX)/etc)
UNITDIR ?= $(PREFIX)/lib/systemd/system
SYSUSERSDIR ?= $(PREFIX)/lib/sysusers.d
# Until its cache is rebuilt, the loader does not find a new library in /usr/local/lib.
LDCONFIG ?= $(if $(DESTDIR),,$(if $(SYSTEM_PREFIX),-ldconfig))

DEST = $(DESTDIR)$(PREFIX)
CONFIG_FILE = $(SYSCONFDIR)/jostle/jostle.yaml
PUBLIC_HEADERS := $(wildcard shm/include/jostle/*.h client/include/jostle/*.h)
MANUAL := README.md LICENSE config/jostle.yaml

# $(call install_filled,TEMPLATE,FILE) writes nothing under $(BUILD), which root should not own.
install_filled = install -D -m 644 /dev/null '$(2)' && \
    sed -e 's|@PREFIX@|$(PREFIX)|g' -e 's|@VERSION@|$(VERSION)|g' -e 's|@CONFIG_FILE@|$(CONFIG_FILE)|g' \
    $(1) >'$(2)'

.PHONY: install uninstall check-prefix
# The prefix is written into a unit, a pkg-config file and a sed script, each with its own quoting.
check-prefix:
	@for path in '$(PREFIX)' '$(SYSCONFDIR)'; do case "$$path" in ''|[!/]*|*[\ \|\&\\%\"\#]*) \
	    echo "Cannot install to \"$$path\": give a full path from /, without ~, spaces or | & \\ % \" #" >&2; \
	    exit 1;; esac; done

install: check-prefix all
	install -D -m 755 -t '$(DEST)/bin' $(BUILD)/bin/jostled $(BUILD)/bin/jostlectl
	install -D -m 644 -t '$(DEST)/lib' $(BUILD)/lib/libjostle.so.1 $(BUILD)/lib/libjostle.a
	ln -sf libjostle.so.1 '$(DEST)/lib/libjostle.so'
	install -m 644 -t '$(DEST)/lib' $(BUILD)/lib/libjostle-embedded.so.1 $(BUILD)/lib/libjostle-embedded.a
	ln -sf libjostle-embedded.so.1 '$(DEST)/lib/libjostle-embedded.so'
	install -D -m 644 -t '$(DEST)/include' client/include/jostle.h
	install -D -m 644 -t '$(DEST)/include/jostle' $(PUBLIC_HEADERS)
	install -D -m 644 -t '$(DEST)/share/doc/jostle' $(wildcard $(MANUAL))
	install -D -m 644 -t '$(DEST)/share/doc/jostle/docs' $(wildcard docs/*.md)
	install -D -m 644 -t '$(DESTDIR)$(UNITDIR)' systemd/jostle.socket
	install -D -m 644 systemd/jostle.sysusers '$(DESTDIR)$(SYSUSERSDIR)/jostle.conf'
	@$(call install_filled,systemd/jostle.service.in,$(DESTDIR)$(UNITDIR)/jostle.service)
	@$(call install_filled,client/jostle.pc.in,$(DEST)/lib/pkgconfig/jostle.pc)
	@$(call install_filled,client/embedded/jostle-embedded.pc.in,$(DEST)/lib/pkgconfig/jostle-embedded.pc)
	@if [ -e '$(DESTDIR)$(CONFIG_FILE)' ] || [ -L '$(DESTDIR)$(CONFIG_FILE)' ]; then \
	    echo "Kept your $(DESTDIR)$(CONFIG_FILE)"; \
	else install -D -m 644 config/jostle.yaml '$(DESTDIR)$(CONFIG_FILE)'; fi
	$(LDCONFIG)
	@echo "Installed under $(DEST). docs/install.md says how to start the service."

# An edited configuration stays.
uninstall: check-prefix
	@if cmp -s config/jostle.yaml '$(DESTDIR)$(CONFIG_FILE)'; then \
	    rm '$(DESTDIR)$(CONFIG_FILE)' && rmdir --ignore-fail-on-non-empty '$(DESTDIR)$(SYSCONFDIR)/jostle'; \
	elif [ -e '$(DESTDIR)$(CONFIG_FILE)' ]; then echo "Kept your $(DESTDIR)$(CONFIG_FILE)"; fi
	rm -f '$(DEST)/bin/jostled' '$(DEST)/bin/jostlectl' '$(DEST)/include/jostle.h'
	rm -f '$(DEST)/lib/libjostle.so.1' '$(DEST)/lib/libjostle.so' '$(DEST)/lib/libjostle.a'
	rm -f '$(DEST)/lib/libjostle-embedded.so.1' '$(DEST)/lib/libjostle-embedded.so'
	rm -f '$(DEST)/lib/libjostle-embedded.a' '$(DEST)/lib/pkgconfig/jostle-embedded.pc'
	rm -f '$(DEST)/lib/pkgconfig/jostle.pc' '$(DESTDIR)$(SYSUSERSDIR)/jostle.conf'
	rm -f '$(DESTDIR)$(UNITDIR)/jostle.socket' '$(DESTDIR)$(UNITDIR)/jostle.service'
	rm -rf '$(DEST)/include/jostle' '$(DEST)/share/doc/jostle'
	$(LDCONFIG)
