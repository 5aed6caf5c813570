# Makes the libraries as client/lib/module.mk and client/embedded/module.mk do.
set(public_includes "${PROJECT_SOURCE_DIR}/client/include" "${PROJECT_SOURCE_DIR}/shm/include")
set(version_script "${PROJECT_SOURCE_DIR}/client/lib/libjostle.map")

# Compiles sources as the target jostle_NAME. JOSTLE_C_FLAGS overrides the BEFORE flags, but not the AFTER flags.
function(jostle_add_part name type)
    cmake_parse_arguments(PARSE_ARGV 2 part "" "" "SOURCES;BEFORE;AFTER")
    add_library(jostle_${name} ${type} EXCLUDE_FROM_ALL ${part_SOURCES})
    target_include_directories(jostle_${name} BEFORE PRIVATE "${PROJECT_SOURCE_DIR}" ${public_includes})
    set_target_properties(jostle_${name} PROPERTIES UNITY_BUILD OFF)
    # A target's options would be dropped where they repeat the game's, and could be followed by those of its
    # link_libraries(). A source file's options come last and stay whole.
    set_property(TARGET jostle_${name}
        PROPERTY JOSTLE_FLAGS ${part_BEFORE} ${chosen_flags} ${required_flags} ${part_AFTER})
    set_property(SOURCE ${part_SOURCES} PROPERTY COMPILE_OPTIONS "$<GENEX_EVAL:$<TARGET_PROPERTY:JOSTLE_FLAGS>>")
endfunction()

# Links the parts into one object, so that the names they share can be made local and cannot clash with a game's.
function(jostle_merge object)
    list(TRANSFORM ARGN PREPEND jostle_ OUTPUT_VARIABLE parts)
    list(TRANSFORM parts REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE inputs)
    add_custom_command(OUTPUT "${object}"
        COMMAND "${CMAKE_LINKER}" -r ${inputs} $<TARGET_FILE:jostle_shm> -o "${object}"
        COMMAND "${CMAKE_OBJCOPY}" --wildcard --keep-global-symbol=jostle_* "${object}"
        DEPENDS ${parts} ${inputs} jostle_shm
        COMMAND_EXPAND_LISTS VERBATIM)
endfunction()

function(jostle_export_functions target file_name)
    if(WIN32)
        jostle_read(functions client/lib/libjostle.map "^ *(jostle_[a-z_]+)")
        list(JOIN functions "\n" functions)
        file(CONFIGURE OUTPUT ${file_name}.def CONTENT "EXPORTS\n${functions}\n")
        target_sources(${target} PRIVATE "${PROJECT_BINARY_DIR}/${file_name}.def")
        # With -static, the DLL needs none of MinGW's DLLs beside it.
        target_link_options(${target} PRIVATE -static)
        set_target_properties(${target} PROPERTIES PREFIX "")
    else()
        target_link_options(${target} PRIVATE "LINKER:--version-script=${version_script}")
        set_target_properties(${target} PROPERTIES SOVERSION 1 LINK_DEPENDS "${version_script}")
    endif()
endfunction()

# Makes jostle::NAME_static and jostle::NAME_shared of the parts that follow. jostle::NAME is one of the two.
function(jostle_add_library name file_name)
    set(object "${PROJECT_BINARY_DIR}/${name}$<CONFIG>.o")
    jostle_merge("${object}" ${ARGN})
    foreach(kind static shared)
        set(target jostle_${name}_${kind})
        string(TOUPPER ${kind} type)
        add_library(${target} ${type} EXCLUDE_FROM_ALL "${object}")
        add_library(jostle::${name}_${kind} ALIAS ${target})
        # In a unity build, CMake 3.20 would look for the object of an empty configuration.
        set_target_properties(${target} PROPERTIES OUTPUT_NAME ${file_name} LINKER_LANGUAGE C UNITY_BUILD OFF)
        target_include_directories(${target} SYSTEM INTERFACE ${public_includes})
        target_link_libraries(${target} PRIVATE -pthread m)
    endforeach()
    # Otherwise a parallel build could write the object twice at once.
    add_dependencies(jostle_${name}_shared jostle_${name}_static)
    # Flags that are given as libraries come last on the link line.
    target_link_libraries(jostle_${name}_shared PRIVATE ${shared_link_flags})
    jostle_export_functions(jostle_${name}_shared ${file_name})

    if(BUILD_SHARED_LIBS)
        add_library(jostle::${name} ALIAS jostle_${name}_shared)
    else()
        add_library(jostle::${name} ALIAS jostle_${name}_static)
    endif()
endfunction()
