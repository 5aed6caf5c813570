# A kernel is a source file named *_simd.c. Each is compiled once for every instruction set that the target may have.
KERNEL_MACHINE := $(shell $(CC) -dumpmachine)
KERNEL_ISAS := scalar $(if $(filter x86_64%,$(KERNEL_MACHINE)),sse2 avx2 avx512) \
	$(if $(filter aarch64%,$(KERNEL_MACHINE)),neon)
# CMake reads the KERNEL_FLAGS lines too, so each must be plain text on one line.
KERNEL_FLAGS_scalar := -DLANES_SCALAR
KERNEL_FLAGS_sse2 := -DLANES_SSE2
KERNEL_FLAGS_avx2 := -DLANES_AVX2 -mavx2 -mprfchw
KERNEL_FLAGS_avx512 := -DLANES_AVX512 -mavx512f -mavx512dq -mavx512bw -mavx512vl -mprfchw
KERNEL_FLAGS_neon := -DLANES_NEON
# This changes no result, and lets the compiler vectorise loops that compare doubles.
KERNEL_FLAGS := -fno-trapping-math
KERNEL_SOURCES := $(filter %_simd.c,$(call sources,daemon/engine))
# Debug information for inlined variables would double the time to compile a kernel. CFLAGS=-g3 keeps it.
KERNEL_DEBUG_FLAGS = $(if $(filter -g,$(CFLAGS)),-g1)

define kernel_rule
$$(BUILD)/obj/%.$(1).o: %.c | $$(BUILD)/libraries-found
	@mkdir -p $$(@D)
	$$(COMPILE) $$(KERNEL_FLAGS) $$(KERNEL_FLAGS_$(1)) $$(KERNEL_DEBUG_FLAGS) -c $$< -o $$@
endef
$(foreach isa,$(KERNEL_ISAS),$(eval $(call kernel_rule,$(isa))))

# A sanitized build may compile the kernels for just the sets in OWN_ISAS, and link those of the other sets from an
# up-to-date build in KERNELS_FROM.
kernel_build = $(if $(and $(KERNELS_FROM),$(filter-out $(OWN_ISAS),$(1))),$(KERNELS_FROM),$(BUILD))

ENGINE_SOURCES := $(call for_this_system,$(filter-out $(KERNEL_SOURCES),$(call sources,daemon/engine)))
KERNEL_OBJECTS := $(foreach isa,$(KERNEL_ISAS),$(KERNEL_SOURCES:%.c=$(call kernel_build,$(isa))/obj/%.$(isa).o))
ENGINE_OBJECTS := $(call objects,$(ENGINE_SOURCES)) $(KERNEL_OBJECTS)
$(eval $(call archive,engine,daemon/engine,$(ENGINE_OBJECTS)))
