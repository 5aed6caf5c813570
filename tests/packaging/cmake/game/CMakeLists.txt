# A game in C++ alone. The checks copy it out of the checkout, and add an example from the manual as jostle.cmake.
cmake_minimum_required(VERSION 3.20)
project(game CXX)

# These are the transcript program's objects from the native build, so that only the library's arithmetic can differ.
file(GLOB objects *.o)
set(sources names.cpp ${objects})
add_executable(game ${sources})
include(jostle.cmake)

foreach(library client client_static client_shared embedded embedded_static embedded_shared)
    add_executable(${library} EXCLUDE_FROM_ALL ${sources})
    target_link_libraries(${library} PRIVATE jostle::${library})
endforeach()
