# Finds sources by the makefiles' rules, and reads settings from them, so that the two builds cannot drift apart.

# Lists what the pattern's group captures in each matching line of the file.
function(jostle_read result file pattern)
    file(STRINGS "${CMAKE_CURRENT_SOURCE_DIR}/${file}" lines REGEX "${pattern}")
    if(NOT lines)
        message(FATAL_ERROR "No line of jostle's ${file} matches ${pattern}")
    endif()
    list(TRANSFORM lines REPLACE "${pattern}.*" "\\1")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
    set(${result} ${lines} PARENT_SCOPE)
endfunction()

# Lists the words of a make variable, whose value must be plain text on one line.
function(jostle_read_make result file variable)
    jostle_read(words ${file} "^${variable} [:+]= ([^$\\\\]+)$")
    string(REPLACE " " ";" words "${words}")
    set(${result} ${words} PARENT_SCOPE)
endfunction()

# The mode is GLOB or GLOB_RECURSE. Files that are written for the other operating system are dropped.
function(jostle_glob result mode pattern)
    # The folder's own name may have characters that a pattern reads as wildcards.
    string(REGEX REPLACE "([][*?])" "[\\1]" folder "${PROJECT_SOURCE_DIR}")
    file(${mode} files RELATIVE "${PROJECT_SOURCE_DIR}" CONFIGURE_DEPENDS "${folder}/${pattern}")
    if(WIN32)
        list(FILTER files EXCLUDE REGEX "_linux\\.c$")
    else()
        list(FILTER files EXCLUDE REGEX "_windows\\.c$")
    endif()
    set(${result} ${files} PARENT_SCOPE)
endfunction()
