file(GLOB server_sources CONFIGURE_DEPENDS *.cpp)
add_executable(js-openpmix ${server_sources})
target_link_libraries(js-openpmix PRIVATE jobshell_pmix_server PkgConfig::HWLOC Threads::Threads)
# listener.* say why the library must find four of libc's functions here.
target_link_options(js-openpmix PRIVATE
                    LINKER:--dynamic-list=${CMAKE_CURRENT_SOURCE_DIR}/exports.list)
set_target_properties(js-openpmix PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${JOBSHELL_BUILD_PRIVATE_DIR})
install(TARGETS js-openpmix DESTINATION ${JOBSHELL_PRIVATE_DIR})
cmake_language(DEFER DIRECTORY ${PROJECT_SOURCE_DIR} CALL add_dependencies jobshell js-openpmix)
