# Builds jostlectl, and the mesh importer that it runs.
CTL_SOURCES := $(filter-out client/ctl/main.c client/ctl/importer/%,$(call sources,client/ctl))
CTL_ARCHIVES := $(call archives,ctl client engine config shm)
CTL_LIBS := -lcsv -lsqlite3 -lpng -lzstd -lz -ljansson -lm $(CONFIG_LIBS)
PAGE_TEMPLATE := $(BUILD)/generated/page_template
$(eval $(call archive,ctl,client/ctl,$(call objects,$(CTL_SOURCES)) $(PAGE_TEMPLATE).o))

all: $(BUILD)/bin/jostlectl

$(BUILD)/bin/jostlectl: $(call objects,client/ctl/main.c) $(CTL_ARCHIVES)
	@mkdir -p $(@D)
	$(LINK) $^ $(CTL_LIBS) -o $@

# The page that jostlectl view writes, as a C array.
$(PAGE_TEMPLATE).c: client/ctl/view/embed.sh $(wildcard client/ctl/view/page/*)
	@mkdir -p $(@D)
	$< client/ctl/view/page >$@

$(PAGE_TEMPLATE).o: $(PAGE_TEMPLATE).c
	$(COMPILE) -c $< -o $@

# The mesh importer is a separate program. jostlectl finds it by the same relative path in the build folder and in
# an installation.
IMPORTER := libexec/jostle/import-mesh
IMPORTER_LIBS := -lassimp -ljansson -lxml2 -lz -lresolv -lm
IMPORTER_SOURCES := $(filter-out %/main.c,$(call sources,client/ctl/importer))
PROJECT_CPPFLAGS += $(patsubst -I%,-isystem %,$(shell xml2-config --cflags 2>/dev/null))
$(eval $(call archive,importer,client/ctl/importer,$(call objects,$(IMPORTER_SOURCES))))

all: $(BUILD)/$(IMPORTER)

$(BUILD)/$(IMPORTER): $(call objects,client/ctl/importer/main.c) $(call archives,importer ctl shm)
	@mkdir -p $(@D)
	$(LINK) $^ $(IMPORTER_LIBS) -o $@

.PHONY: run-demo
run-demo: $(BUILD)/bin/jostlectl $(BUILD)/bin/jostled
	@$(BUILD)/bin/jostlectl demo $(DEMO_ARGS)
