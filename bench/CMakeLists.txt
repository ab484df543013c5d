jobshell_folder(jobshell_bench EXCLUDE "^(main.cpp|probe/)")
target_link_libraries(jobshell_bench PUBLIC jobshell_support)

add_executable(jobshell-bench main.cpp)
target_link_libraries(jobshell-bench PRIVATE jobshell_bench PkgConfig::HWLOC)
set_target_properties(jobshell-bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${JOBSHELL_BUILD_BIN_DIR})
install(TARGETS jobshell-bench DESTINATION bin)

# An ordinary PMIx program, so it has no sanitizer and a launcher may give it another libpmix.
file(GLOB probe_sources CONFIGURE_DEPENDS probe/*.cpp)
add_executable(jobshell-probe ${probe_sources})
target_link_libraries(jobshell-probe PRIVATE PkgConfig::PMIX)
target_link_options(jobshell-probe PRIVATE LINKER:--enable-new-dtags)
set_target_properties(jobshell-probe PROPERTIES INSTALL_RPATH ${PMIX_LIBDIR} BUILD_WITH_INSTALL_RPATH ON
                      RUNTIME_OUTPUT_DIRECTORY ${JOBSHELL_BUILD_PRIVATE_DIR})
add_dependencies(jobshell-bench jobshell-probe)
install(TARGETS jobshell-probe DESTINATION ${JOBSHELL_PRIVATE_DIR})

# Compiled when the benchmark runs, by each MPI that it finds.
configure_file(hello.c ${JOBSHELL_BUILD_PRIVATE_DIR}/hello.c COPYONLY)
install(FILES hello.c DESTINATION ${JOBSHELL_PRIVATE_DIR})
