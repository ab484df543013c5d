jobshell_folder(jobshell_pmix_server EXCLUDE "^native/client/")
target_link_libraries(jobshell_pmix_server PUBLIC jobshell_support pmix_headers ${CMAKE_DL_LIBS})
add_subdirectory(native/client)
add_subdirectory(trace)
