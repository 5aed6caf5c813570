# Only jostlectl reads scenes.
SCENE_FILE_OBJECTS := $(call objects,$(wildcard config/scene_*.c))
CONFIG_OBJECTS := $(filter-out $(SCENE_FILE_OBJECTS),$(call objects,$(wildcard config/*.c)))
CONFIG_LIBS := -lcyaml -lyaml
