jobshell_folder(jobshell_shell EXCLUDE "^main.cpp$|^cli/manual/")
target_link_libraries(jobshell_shell
    PUBLIC jobshell_personalities jobshell_pmix_server PkgConfig::HWLOC PkgConfig::SODIUM
           nlohmann_json::nlohmann_json)
set_source_files_properties(installation.cpp PROPERTIES COMPILE_DEFINITIONS
    "VERSION=\"${PROJECT_VERSION}\";PRIVATE_DIR=\"${JOBSHELL_PRIVATE_DIR}\";OPENPMIX_LIBRARY=\"${JOBSHELL_OPENPMIX_LIBRARY}\"")

add_executable(jobshell main.cpp)
target_link_libraries(jobshell PRIVATE jobshell_shell)
if(NOT JOBSHELL_SANITIZE) # whose runtimes need the shared one
    # Hidden, or they would mix with a shared runtime that one of our libraries brings in.
    target_link_options(jobshell PRIVATE -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL)
endif()
add_dependencies(jobshell jobshell_client jobshell-trace)
set_target_properties(jobshell PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${JOBSHELL_BUILD_BIN_DIR})
install(TARGETS jobshell DESTINATION bin)

add_subdirectory(cli/manual)

file(GLOB_RECURSE ordered_sources CONFIGURE_DEPENDS *.cpp *.hpp)
add_custom_command(OUTPUT folder-order.checked
                   COMMAND ${CMAKE_COMMAND} -P ${CMAKE_CURRENT_SOURCE_DIR}/FolderOrder.cmake
                   COMMAND ${CMAKE_COMMAND} -E touch folder-order.checked
                   DEPENDS FolderOrder.cmake ${ordered_sources})
add_custom_target(folder_order DEPENDS folder-order.checked)
add_dependencies(jobshell folder_order)
