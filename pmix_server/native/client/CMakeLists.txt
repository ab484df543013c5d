# The client goes into users' programs. It carries the little C++ runtime and libsodium that it
# uses, so it needs libc alone. It is built from the sources, as the libraries may have a sanitizer.
file(GLOB client_sources CONFIGURE_DEPENDS *.cpp ../shared/*.cpp)
set(borrowed support/error.cpp support/fd.cpp support/frame.cpp support/layout.cpp
    support/local_socket.cpp support/rank_set.cpp support/text.cpp pmix_server/exchange/directives.cpp
    pmix_server/exchange/pmix_calls.cpp pmix_server/exchange/reserved_keys.cpp
    pmix_server/exchange/tree_shape.cpp)
list(TRANSFORM borrowed PREPEND ${PROJECT_SOURCE_DIR}/)
add_library(jobshell_client SHARED ${client_sources} ${borrowed})
target_include_directories(jobshell_client PRIVATE ${PROJECT_BINARY_DIR}/include/jobshell_support
                           ${PROJECT_BINARY_DIR}/include/jobshell_pmix_server)
target_link_libraries(jobshell_client PRIVATE pmix_headers static_sodium ${CMAKE_DL_LIBS})
target_compile_definitions(jobshell_client PRIVATE JOBSHELL_VERSION="${PROJECT_VERSION}")
target_link_options(jobshell_client PRIVATE -static-libstdc++ -static-libgcc LINKER:-z,defs
                    LINKER:-z,nodelete
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(jobshell_client PROPERTIES
    OUTPUT_NAME jobshell-client CXX_VISIBILITY_PRESET hidden
    INTERPROCEDURAL_OPTIMIZATION_RELEASE ON
    LIBRARY_OUTPUT_DIRECTORY ${JOBSHELL_BUILD_PRIVATE_DIR})
install(TARGETS jobshell_client LIBRARY DESTINATION ${JOBSHELL_PRIVATE_DIR})

add_subdirectory(../preload preload)
add_dependencies(jobshell_client jobshell_preload)
