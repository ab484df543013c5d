jobshell_folder(jobshell_hosts FOLDER hosts USES jobshell_support)
jobshell_folder(jobshell_inspect FOLDER inspect USES jobshell_support)
jobshell_folder(jobshell_model FOLDER model USES jobshell_hosts jobshell_personalities)
jobshell_folder(jobshell_placement FOLDER placement USES jobshell_model PkgConfig::HWLOC)
jobshell_folder(jobshell_schedulers FOLDER schedulers USES jobshell_model)
jobshell_folder(jobshell_plan FOLDER plan USES jobshell_placement jobshell_schedulers jobshell_pmix_server)
jobshell_folder(jobshell_tree FOLDER tree USES jobshell_model jobshell_inspect jobshell_pmix_server)
jobshell_folder(jobshell_node FOLDER node USES jobshell_tree jobshell_plan)
jobshell_folder(jobshell_root FOLDER root USES jobshell_node)
jobshell_folder(jobshell_cli FOLDER cli USES jobshell_root EXCLUDE "^main.cpp$|^manual/")

add_executable(jobshell cli/main.cpp)
target_link_libraries(jobshell PRIVATE jobshell_cli)
if(NOT JOBSHELL_SANITIZE) # whose runtimes need the shared one
    # Hidden, or they would mix with a shared runtime that one of our libraries brings in.
    target_link_options(jobshell PRIVATE -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL)
endif()
add_dependencies(jobshell jobshell_client jobshell_libpmi jobshell-trace)
set_target_properties(jobshell PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${JOBSHELL_BUILD_BIN_DIR})
install(TARGETS jobshell DESTINATION bin)

add_subdirectory(cli/manual)
