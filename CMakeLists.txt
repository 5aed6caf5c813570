# Builds only the libraries, for a game that vendors them: see docs/reference/cmake.md. The Makefile builds the rest.
cmake_minimum_required(VERSION 3.20...3.25)
if(CMAKE_CURRENT_BINARY_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
    message(FATAL_ERROR "Building here would overwrite jostle's Makefile. Name a build folder, as in -B build-cmake.")
endif()

include(cmake/sources.cmake)
jostle_read(version shm/base/version.h "^#define RELEASE_VERSION \"(.*)\"")
project(jostle VERSION ${version} LANGUAGES C)

if(WIN32 AND NOT MINGW)
    message(FATAL_ERROR
        "jostle uses gcc's extensions and POSIX threads, so MSVC and clang-cl cannot compile it. "
        "Build jostle-embedded.dll with MinGW, and link your game with that. "
        "The steps are under \"MSVC\" in ${PROJECT_SOURCE_DIR}/docs/reference/cmake.md.")
elseif(NOT CMAKE_C_COMPILER_ID MATCHES "^(GNU|Clang)$" OR NOT CMAKE_SIZEOF_VOID_P EQUAL 8
       OR NOT (MINGW OR CMAKE_SYSTEM_NAME STREQUAL "Linux"))
    message(FATAL_ERROR "jostle builds with gcc or clang for 64-bit Linux, and with MinGW for 64-bit Windows.")
endif()

set(JOSTLE_C_FLAGS -O2 CACHE STRING "Flags for jostle's sources, which override those of the game and its build type")
include(cmake/flags.cmake)
include(cmake/targets.cmake)

# Both libraries export these functions, whether or not they call them.
set(public_records shm/base/public_records.c)
jostle_glob(api GLOB client/lib/*.c)
jostle_add_part(api OBJECT SOURCES ${api} ${public_records})

# The embedded library does not use these files, which need a newer glibc than it does.
jostle_read_make(daemon_only shm/module.mk SHM_DAEMON_ONLY)
jostle_glob(shm GLOB_RECURSE shm/*.c)
list(REMOVE_ITEM shm ${public_records} ${daemon_only})
# This part is an archive, so that each library takes only the files that it uses.
jostle_add_part(shm STATIC SOURCES ${shm})

jostle_glob(backend GLOB client/embedded/*.c)
jostle_glob(engine GLOB_RECURSE daemon/engine/*.c)
jostle_glob(kernels GLOB_RECURSE daemon/engine/*_simd.c)
list(REMOVE_ITEM engine ${kernels})
jostle_add_part(engine OBJECT SOURCES ${backend} ${engine})
foreach(isa IN LISTS isas)
    jostle_read_make(isa_flags daemon/engine/module.mk KERNEL_FLAGS_${isa})
    jostle_add_part(${isa} OBJECT SOURCES ${kernels} BEFORE ${kernel_debug_flags} AFTER ${kernel_flags} ${isa_flags})
endforeach()
jostle_add_library(embedded jostle-embedded api engine ${isas})

if(NOT WIN32)
    jostle_glob(connection GLOB_RECURSE client/lib/*.c)
    # Only jostlectl and the tests use the two files that are named here.
    list(REMOVE_ITEM connection ${api} client/lib/daemon/status.c client/lib/store/store_admin.c)
    jostle_add_part(connection OBJECT SOURCES ${connection} ${daemon_only})
    jostle_add_library(client jostle api connection)
endif()

# Within a game, a library is built only if the game links it.
if(PROJECT_SOURCE_DIR STREQUAL CMAKE_SOURCE_DIR)
    set_target_properties(jostle_embedded_static jostle_embedded_shared PROPERTIES EXCLUDE_FROM_ALL OFF)
endif()
