# The loader puts this into tasks, so it needs libc alone.
add_library(jobshell-trace MODULE auditor.c ../native/preload/loaded_object.c)
target_compile_definitions(jobshell-trace PRIVATE _GNU_SOURCE)
target_link_libraries(jobshell-trace PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(jobshell-trace PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY ${JOBSHELL_BUILD_PRIVATE_DIR})
install(TARGETS jobshell-trace DESTINATION ${JOBSHELL_PRIVATE_DIR})
