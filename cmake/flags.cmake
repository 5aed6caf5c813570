# Chooses the instruction sets and compiler flags. The game's own flags stay, since they may name a sysroot or a
# sanitizer. These follow them, and undo the ones that could change result bits or break the build.
include(CheckSymbolExists)

# Toolchain files often leave CMAKE_SYSTEM_PROCESSOR unset, so ask the compiler. A warning must not fail the probe.
set(CMAKE_REQUIRED_FLAGS -w)
set(CMAKE_REQUIRED_QUIET ON)
set(CMAKE_REQUIRED_LIBRARIES "")
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
check_symbol_exists(__x86_64__ "" JOSTLE_IS_X86_64)
check_symbol_exists(__aarch64__ "" JOSTLE_IS_AARCH64)

separate_arguments(chosen_flags NATIVE_COMMAND "${JOSTLE_C_FLAGS}")
jostle_read_make(required_flags Makefile PROJECT_CFLAGS)
# objcopy cannot hide names in an object that is left for the linker to compile. The version script and objcopy
# choose what is exported. jostle's own build checks its warnings, which a game's -Werror must not turn into errors.
list(APPEND required_flags -D_GNU_SOURCE -fno-lto -fvisibility=default -w)
if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
    list(APPEND required_flags -fno-single-precision-constant)
else()
    # Clang refuses the opposite flag without -flto.
    list(APPEND required_flags -fno-whole-program-vtables)
endif()

set(isas scalar)
if(JOSTLE_IS_X86_64)
    list(APPEND isas sse2 avx2 avx512)
    # -mno-avx also turns off FMA, which gcc 12's vectoriser uses despite -ffp-contract=off. It costs little, since
    # each kernel turns its own instruction set on again.
    list(APPEND required_flags -mno-avx -mfpmath=sse)
elseif(JOSTLE_IS_AARCH64)
    list(APPEND isas neon)
endif()

if(WIN32)
    jostle_read_make(heap_flags client/embedded/module.mk PROJECT_CPPFLAGS)
    list(APPEND required_flags ${heap_flags})
    if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
        jostle_read_make(stack_flags client/embedded/module.mk PROJECT_CFLAGS)
        list(APPEND required_flags ${stack_flags})
    endif()
endif()

jostle_read_make(kernel_flags daemon/engine/module.mk KERNEL_FLAGS)
# Debug information for inlined variables would double the time to compile a kernel.
set(kernel_debug_flags "$<$<CONFIG:Debug,RelWithDebInfo>:-g1>")

# With fast math on its link line, a shared library would make every process that loads it flush denormals.
set(shared_link_flags -O2 -fno-fast-math -fno-unsafe-math-optimizations)
