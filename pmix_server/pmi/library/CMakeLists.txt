# libpmi2.so.0 and libpmi.so.0, for MPIs that load a PMI library. Like the native client, it needs
# libc alone and is built from the sources, as the libraries may have a sanitizer in them.
set(borrowed support/error.cpp support/fd.cpp support/text.cpp pmix_server/pmi/client.cpp
    pmix_server/pmi/line.cpp pmix_server/pmi/message.cpp)
list(TRANSFORM borrowed PREPEND ${PROJECT_SOURCE_DIR}/)
add_library(jobshell_libpmi SHARED session.cpp pmi1.cpp pmi2.cpp ${borrowed})
target_include_directories(jobshell_libpmi PRIVATE ${PROJECT_BINARY_DIR}/include/jobshell_support
                           ${PROJECT_BINARY_DIR}/include/jobshell_pmix_server)
target_link_libraries(jobshell_libpmi PRIVATE Threads::Threads)
target_link_options(jobshell_libpmi PRIVATE -static-libstdc++ -static-libgcc LINKER:-z,defs
                    LINKER:-Bsymbolic-functions
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(jobshell_libpmi PROPERTIES
    OUTPUT_NAME pmi2 SOVERSION 0 LIBRARY_OUTPUT_DIRECTORY ${JOBSHELL_BUILD_PRIVATE_DIR}/pmi)
install(TARGETS jobshell_libpmi LIBRARY DESTINATION ${JOBSHELL_PRIVATE_DIR}/pmi)

# Cray MPICH loads both. As one file they are loaded once, and so share the task's one connection.
file(MAKE_DIRECTORY ${JOBSHELL_BUILD_PRIVATE_DIR}/pmi)
foreach(name libpmi.so libpmi.so.0)
    file(CREATE_LINK libpmi2.so.0 ${JOBSHELL_BUILD_PRIVATE_DIR}/pmi/${name} SYMBOLIC)
    install(FILES ${JOBSHELL_BUILD_PRIVATE_DIR}/pmi/${name} DESTINATION ${JOBSHELL_PRIVATE_DIR}/pmi)
endforeach()
