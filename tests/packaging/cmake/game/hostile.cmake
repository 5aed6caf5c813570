# Global settings that a game might have, each of which could change jostle's results or break its build.
set(CMAKE_C_FLAGS "-Ofast -march=native -ffp-contract=fast -flto -Wall -Wextra -Wpadded -pedantic-errors -Werror")
set(CMAKE_CXX_FLAGS "-Ofast -Wall -Wextra -Wold-style-cast -pedantic-errors -Werror")
set(CMAKE_SHARED_LINKER_FLAGS "-ffast-math -Wl,--no-undefined")
set(CMAKE_C_STANDARD 99)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)
set(CMAKE_UNITY_BUILD ON)

# CMake drops a target's option if it repeats one of these.
add_compile_options(-O2 -fno-fast-math -ffp-contract=off -O0 -ffast-math -ffp-contract=fast -fno-rtti)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    add_compile_options(-fsingle-precision-constant)
endif()
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    add_compile_options($<$<COMPILE_LANGUAGE:C>:-mfma> $<$<COMPILE_LANGUAGE:C>:-mavx2>)
endif()

# These options follow a target's own.
add_library(game_options INTERFACE)
target_compile_options(game_options INTERFACE -funsafe-math-optimizations -ffinite-math-only)
link_libraries(game_options)
