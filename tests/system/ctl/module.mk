$(BUILD)/tests/system/ctl/example_test: | $(BUILD)/examples/game $(BUILD)/examples/game++

$(BUILD)/tests/system/ctl/store_test: | $(BUILD)/examples/herds

# A game sees the public headers and the library, and nothing else of this project.
GAME_NEEDS := client/examples/game.c $(BUILD)/lib/libjostle.a
GAME_FLAGS := -Iclient/include -Ishm/include -Wall -Wextra -Wpedantic -Wconversion -Werror

$(BUILD)/examples/game: $(GAME_NEEDS)
	@mkdir -p $(@D)
	$(LINK) $(GAME_FLAGS) -std=c99 $(GAME_NEEDS) -o $@

$(BUILD)/examples/game++: $(GAME_NEEDS)
	@mkdir -p $(@D)
	$(LINK) $(GAME_FLAGS) -std=c++11 -x c++ $< -x none $(BUILD)/lib/libjostle.a -lstdc++ -o $@
