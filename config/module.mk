CONFIG_OBJECTS := $(call objects,$(wildcard config/*.c))
CONFIG_LIBS := -lcyaml -lyaml
