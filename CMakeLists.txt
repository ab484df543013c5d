cmake_minimum_required(VERSION 3.20)
project(jobshell VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "A fast launcher for every MPI, with a PMIx server inside")

include(GNUInstallDirs)
include(CTest)
include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Folders.cmake)

add_subdirectory(support)
add_subdirectory(lua-free-config)
add_subdirectory(personalities)
add_subdirectory(pmix_server)
add_subdirectory(shell)
add_subdirectory(bench)
if(BUILD_TESTING)
    add_subdirectory(tests)
endif()
