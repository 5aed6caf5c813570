$(BUILD)/tests/system/recording/tap_test: $(call objects,client/embedded/blueprint.c)
