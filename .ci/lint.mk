# One stamp for each file and tool, so that lint runs in parallel and only on what has changed.
LINT := $(BUILD)/lint
LINT_ONLY ?= .ci client config daemon docs/man shm systemd tests
LINT_FILES = $(shell find $(LINT_ONLY:./%=%) -type f | sort)

# The kernels are written once, so each is analysed with one set of lanes. One that includes all of
# daemon/engine/physics/simd/ is analysed with every set, NEON's too.
LINT_MAIN_ISA := $(lastword $(filter scalar sse2 neon,$(KERNEL_ISAS)))
LINT_ISAS := $(sort $(KERNEL_ISAS) neon)
LINT_WITH_EVERY_ISA := daemon/engine/physics/writeback_simd.c
TIDY_TARGET_neon := --target=aarch64-linux-gnu

# Debian has no Box2D v3, Box3D, Jolt or RVO2, so their drivers compile only where a copy is named.
LINT_ABSENT := $(if $(BOX2D3_PREFIX),,tests/bench/peers/box2d3.c) \
               $(if $(BOX3D_PREFIX),,tests/bench/peers/box3d.c) \
               $(if $(JOLT_PREFIX),,tests/bench/peers/jolt.cpp) \
               $(if $(RVO2_PREFIX),,tests/bench/peers/rvo2.cpp)
# make check-windows compiles these.
LINT_ABSENT += $(filter %_windows.c,$(LINT_FILES))
# Each driver sees only its own peer: Box2D v3 and 2.4 both have a box2d/box2d.h.
LINT_INCLUDES_box2d3.c = $(BOX2D3_PREFIX)/include
LINT_INCLUDES_box3d.c = $(BOX3D_PREFIX)/include
LINT_INCLUDES_jolt.cpp = $(JOLT_PREFIX)/include
LINT_INCLUDES_rvo2.cpp = $(RVO2_PREFIX)/include
LINT_INCLUDES_bullet.cpp = $(patsubst -I%,%,$(shell pkg-config --cflags-only-I bullet))

# These describe $<, the file being checked. A header is checked through the files that include it.
is_kernel = $(filter $(KERNEL_SOURCES),$<)
compiled_isas = $(if $(is_kernel),$(KERNEL_ISAS),any)
analysed_isas = $(if $(filter $(LINT_WITH_EVERY_ISA),$<),$(LINT_ISAS),$(if $(is_kernel),$(LINT_MAIN_ISA),any))
# With WERROR, the build has already judged the warnings of what it compiled.
is_judged = $(and $(WERROR),$(wildcard $(BUILD)/obj/$(basename $<).o $(BUILD)/obj/$(basename $<).scalar.o))
lint_flags = $(PROJECT_CPPFLAGS) $(CPPFLAGS) -isystem $(dir $(GODOT_HEADER)) $(addprefix -isystem ,$(LINT_INCLUDES_$(<F)))
lint_standard = $(if $(filter %.cpp,$<),-std=c++17,-std=c17)
lint_compiler = $(if $(filter %.cpp,$<),$(CXX) -Wall -Wextra -Wconversion,$(CC) $(WARNINGS))

# A failed cmocka assertion leaves by longjmp without being declared noreturn, so in a test the analyzer
# follows paths that cannot happen.
TIDY_IN_TESTS := --checks=-clang-analyzer-core.NullDereference,-clang-analyzer-core.NonNullParamChecker
# Nor can it follow Jolt's atomic reference counts.
$(LINT)/tests/bench/peers/jolt.cpp.tidy: TIDY_IN_TESTS := $(TIDY_IN_TESTS),-clang-analyzer-cplusplus.NewDelete
# The analyzer gives up on a function after so many states. Most of lint's time goes on those that reach it.
ANALYZER_STATES = $(if $(filter tests/%,$<),25000,100000)
CPPCHECK := cppcheck --quiet --error-exitcode=1 --inline-suppr --library=posix --library=gnu \
            --enable=warning,performance,portability --platform=unix64 -D__GNUC__ -D__linux__

$(LINT)/%.format: % .clang-format
	@mkdir -p $(@D)
	clang-format --dry-run --Werror $<
	@touch $@

$(GODOT_SOURCES:%=$(LINT)/%.compile): $(GODOT_HEADER)

# Also finds the headers that the next two depend on. Some warnings need the optimiser.
$(LINT)/%.compile: % .ci/lint.mk
	@mkdir -p $(@D)
	$(foreach isa,$(compiled_isas),$(lint_compiler) $(lint_standard) $(lint_flags) $(KERNEL_FLAGS_$(isa)) -O2 -Werror \
	    -MMD -MP -MT $@ -MF $@.d $(if $(is_judged),-E,-S) $< -o /dev/null &&) true
	@touch $@

$(LINT)/%.tidy: % $(LINT)/%.compile .clang-tidy
	$(foreach isa,$(analysed_isas),clang-tidy --quiet $(if $(filter tests/%,$<),$(TIDY_IN_TESTS)) $< -- \
	    $(lint_standard) $(lint_flags) $(KERNEL_FLAGS_$(isa)) $(TIDY_TARGET_$(isa)) -fno-caret-diagnostics \
	    -Xclang -analyzer-config -Xclang max-nodes=$(ANALYZER_STATES) &&) true
	@touch $@

# cppcheck reads no system headers, so it can take the drivers of absent peers too.
$(LINT)/%.cppcheck: % .ci/lint.mk
	@mkdir -p $(@D)
	$(foreach isa,$(analysed_isas),$(CPPCHECK) $(PROJECT_CPPFLAGS) $(filter -D%,$(KERNEL_FLAGS_$(isa))) $< &&) true
	@touch $@

$(LINT)/%.shellcheck: %
	@mkdir -p $(@D)
	shellcheck --external-sources $<
	@touch $@

# One run for all, since starting takes longer than checking. Only Debian's own node looks in /usr/share/nodejs.
LINT_SCRIPTS = $(filter %.js,$(LINT_FILES))
.PHONY: lint-scripts
lint-scripts:
	NODE_PATH=/usr/share/nodejs eslint --format unix --report-unused-disable-directives $(LINT_SCRIPTS)

.PHONY: lint-layout
lint-layout:
	.ci/check-layout.sh

.PHONY: lint-files
ifneq ($(filter lint-files,$(MAKECMDGOALS)),)
LINT_CODE := $(filter %.c %.cpp,$(LINT_FILES))
LINT_COMPILED := $(filter-out $(LINT_ABSENT),$(LINT_CODE))
$(if $(LINT_FILES),,$(error LINT_ONLY=$(LINT_ONLY) names no files))

$(LINT_COMPILED:%=$(LINT)/%.cppcheck): $(LINT)/%.cppcheck: $(LINT)/%.compile
lint-files: $(patsubst %,$(LINT)/%.format,$(LINT_CODE) $(filter %.h,$(LINT_FILES))) \
            $(patsubst %,$(LINT)/%.shellcheck,$(filter %.sh .ci/run,$(LINT_FILES))) \
            $(if $(LINT_SCRIPTS),lint-scripts) $(if $(filter .ci,$(LINT_ONLY)),lint-layout) \
            $(LINT_COMPILED:%=$(LINT)/%.tidy) $(LINT_CODE:%=$(LINT)/%.cppcheck)
endif
