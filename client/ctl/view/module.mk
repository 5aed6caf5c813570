# jostlectl view, and the page that it carries.
PAGE_SOURCES := $(wildcard client/ctl/view/page/*)
PAGE_TEMPLATE := $(BUILD)/generated/page_template

CTL_OBJECTS += $(call objects,$(wildcard client/ctl/view/*.c)) $(PAGE_TEMPLATE).o
CTL_LIBS += -lz

$(PAGE_TEMPLATE).c: client/ctl/view/embed.sh $(PAGE_SOURCES)
	@mkdir -p $(@D)
	$< client/ctl/view/page >$@

$(PAGE_TEMPLATE).o: $(PAGE_TEMPLATE).c
	$(COMPILE) -c $< -o $@
