jobshell_folder(jobshell_pmix_server EXCLUDE "^(native/client|openpmix/server|pmi/library)/")
target_link_libraries(jobshell_pmix_server PUBLIC jobshell_support pmix_headers static_sodium
                      ${CMAKE_DL_LIBS})
add_subdirectory(native/client)
add_subdirectory(openpmix/server)
add_subdirectory(pmi/library)
add_subdirectory(trace)
