EXAMPLES := $(addprefix $(BUILD)/examples/,herds rts rts-embedded)
all: $(EXAMPLES)

$(BUILD)/examples/herds: client/examples/herds.c $(BUILD)/lib/libjostle.a
$(BUILD)/examples/rts: client/examples/rts.c $(BUILD)/lib/libjostle.a
$(BUILD)/examples/rts-embedded: client/examples/rts.c $(BUILD)/lib/libjostle-embedded.a

# An example is built the way that a game would be, from only the public headers and the library. The last two flags
# are those that docs/guide/lockstep.md asks of a game.
$(EXAMPLES):
	@mkdir -p $(@D)
	$(LINK) -Iclient/include -Ishm/include $(CPPFLAGS) $(WARNINGS) -std=c17 -ffp-contract=off -fno-tree-vectorize $^ -lm -o $@
