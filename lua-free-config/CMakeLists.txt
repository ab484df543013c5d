jobshell_folder(jobshell_config)
target_include_directories(jobshell_config SYSTEM PRIVATE ${TOML_INCLUDE_DIR})
target_link_libraries(jobshell_config PUBLIC jobshell_support)

install(DIRECTORY example/ DESTINATION ${CMAKE_INSTALL_DATADIR}/jobshell/example-config)
