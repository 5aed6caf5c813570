all: $(BUILD)/examples/herds

# The example is built the way that a game would be, from only the public headers and the library.
$(BUILD)/examples/herds: client/examples/herds.c $(BUILD)/lib/libjostle.a
	@mkdir -p $(@D)
	$(LINK) -Iclient/include -Ishm/include $(CPPFLAGS) $(WARNINGS) -std=c17 $^ -lm -o $@
