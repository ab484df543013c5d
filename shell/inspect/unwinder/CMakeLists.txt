# The only program that links libdw, so a job that nobody asks about never loads it.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(jobshell_unwinder STATIC ${sources})
target_include_directories(jobshell_unwinder PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(jobshell_unwinder PUBLIC jobshell_support PkgConfig::DW)

add_executable(js-unwind main.cpp)
target_link_libraries(js-unwind PRIVATE jobshell_unwinder)
set_target_properties(js-unwind PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${JOBSHELL_BUILD_PRIVATE_DIR})
add_dependencies(jobshell js-unwind)
install(TARGETS js-unwind DESTINATION ${JOBSHELL_PRIVATE_DIR})

# The other half of a crash's stack: the handler, which goes into the library that tasks preload.
target_sources(jobshell_preload PRIVATE ../in_task/crash_handler.c)
