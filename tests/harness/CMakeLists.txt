file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(test_harness STATIC ${sources})
target_link_libraries(test_harness PUBLIC jobshell_support Catch2::Catch2)
target_include_directories(test_harness PUBLIC ..)
target_compile_options(test_harness PUBLIC -O0)
target_compile_definitions(test_harness PUBLIC TESTS_SOURCE_DIR="${PROJECT_SOURCE_DIR}/tests")
set_source_files_properties(programs.cpp PROPERTIES COMPILE_DEFINITIONS
    "BUILD_DIR=\"${PROJECT_BINARY_DIR}\";PROGRAMS_DIR=\"${TEST_PROGRAMS_DIR}\";PEERS_DIR=\"${JOBSHELL_PEERS}\"")
