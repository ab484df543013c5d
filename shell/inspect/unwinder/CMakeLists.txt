# The only program that links libdw, so a job that nobody asks about never loads it.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(js-unwind ${sources})
target_include_directories(js-unwind PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(js-unwind PRIVATE jobshell_support PkgConfig::DW)
set_target_properties(js-unwind PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${JOBSHELL_BUILD_PRIVATE_DIR})
add_dependencies(jobshell js-unwind)
install(TARGETS js-unwind DESTINATION ${JOBSHELL_PRIVATE_DIR})
