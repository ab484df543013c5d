# The client's code is built in, so that sanitizers see it. Its exports stay out: they would
# answer for the PMIx functions of the whole process.
file(GLOB client_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/pmix_server/native/client/*.cpp)
list(FILTER client_sources EXCLUDE REGEX "/(exports|own_libpmix)\\.cpp$")
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(concurrency_tests ${sources} ${client_sources})
target_link_libraries(concurrency_tests PRIVATE jobshell_pmix_server catch_main)
target_compile_definitions(concurrency_tests PRIVATE JOBSHELL_VERSION="${PROJECT_VERSION}")
target_compile_options(concurrency_tests PRIVATE -O0)
# direct_fence_test.cpp stands between the ranks and the network.
target_link_options(concurrency_tests PRIVATE LINKER:--wrap=sendto,--wrap=poll)
add_test(NAME concurrency COMMAND concurrency_tests)
set_tests_properties(concurrency PROPERTIES LABELS concurrency TIMEOUT 600)
