find_package(Catch2 2 REQUIRED)
add_library(catch_main STATIC catch_main.cpp)
target_link_libraries(catch_main PUBLIC Catch2::Catch2)
target_compile_options(catch_main PRIVATE -O0)

# An emulator can run only the suites that start no other program.
if(CMAKE_CROSSCOMPILING)
    add_subdirectory(concurrency)
    add_subdirectory(inspect)
    add_subdirectory(scale)
    return()
endif()

file(GLOB_RECURSE unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${unit_sources})
target_link_libraries(unit_tests PRIVATE jobshell_cli catch_main)
target_compile_options(unit_tests PRIVATE -O0)
target_compile_definitions(unit_tests PRIVATE TESTS_SOURCE_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
add_test(NAME unit COMMAND unit_tests)
set_tests_properties(unit PROPERTIES LABELS unit)

include(Programs.cmake)
include(Suites.cmake)

file(GLOB_RECURSE e2e_sources CONFIGURE_DEPENDS e2e/*.cpp)
add_executable(e2e_tests ${e2e_sources})
target_link_libraries(e2e_tests PRIVATE test_harness nlohmann_json::nlohmann_json catch_main)
add_dependencies(e2e_tests jobshell manual test_programs)
# These only drive jobshell, and instrumenting them would double the time to compile them.
target_compile_options(e2e_tests PRIVATE -fno-sanitize=all)
foreach(source IN LISTS e2e_sources)
    add_e2e_suites(${source})
endforeach()

file(GLOB folder_lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list_file IN LISTS folder_lists)
    cmake_path(GET list_file PARENT_PATH folder)
    add_subdirectory(${folder})
endforeach()
