CONFIG_LIBS := -lcyaml -lyaml
$(eval $(call archive,config,config,$(call objects,$(call sources,config))))
