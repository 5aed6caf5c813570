# The archive that loads the daemon's configuration and scene files.
CONFIG_LIBS := -lyaml
$(eval $(call archive,config,config,$(call objects,$(call sources,config))))
