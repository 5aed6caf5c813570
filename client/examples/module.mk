all: $(BUILD)/examples/herds

# Built as a game is: from the public headers and the library alone.
$(BUILD)/examples/herds: client/examples/herds.c $(BUILD)/lib/libjostle.a
	@mkdir -p $(@D)
	$(LINK) -Iclient/include -Ishm/include $(CPPFLAGS) $(WARNINGS) -std=c17 $^ -lm -o $@
