GODOT_TESTS := $(BUILD)/tests/bindings/godot

$(GODOT_TESTS)/native-town: $(call objects,tests/bindings/godot/native_town.c) $(BUILD)/lib/libjostle-embedded.a
	@mkdir -p $(@D)
	$(LINK) $^ -lm -o $@

$(GODOT_TESTS)/plain-dlopen.so: $(call objects,tests/bindings/godot/plain_dlopen.c)
	@mkdir -p $(@D)
	$(LINK) -shared $< -o $@

# A copy of the extension whose own code is sanitized.
GODOT_SANITIZE := -O1 -g1 -fno-omit-frame-pointer -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
$(BUILD)/obj/%.sanitized.o: %.c $(GODOT_HEADER)
	@mkdir -p $(@D)
	$(COMPILE) -isystem $(dir $(GODOT_HEADER)) $(GODOT_SANITIZE) -c $< -o $@

$(GODOT_TESTS)/sanitized.so: $(GODOT_SOURCES:%.c=$(BUILD)/obj/%.sanitized.o) $(GODOT_LINKED)
	@mkdir -p $(@D)
	$(LINK) $(GODOT_SANITIZE) -shared $^ -lm -o $@

.PHONY: check-godot bench-godot
check-godot: godot
	@$(MAKE) $(IN_PARALLEL) all $(addprefix $(GODOT_TESTS)/,native-town plain-dlopen.so sanitized.so)
	@JOSTLE_BUILD='$(abspath $(BUILD))' CC='$(CC)' GODOT=$$($(FIND_GODOT)) tests/bindings/godot/check.sh

bench-godot: godot
	@$(MAKE) $(IN_PARALLEL) $(GODOT_TESTS)/native-town
	@JOSTLE_BUILD='$(abspath $(BUILD))' GODOT=$$($(FIND_GODOT)) tests/bindings/godot/bench.sh $(BENCH_ARGS)
