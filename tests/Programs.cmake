# The programs that tests run as tasks. Like a user's own, they are built with no sanitizer.

if(DEFINED ENV{JOBSHELL_PEERS})
    set(peers $ENV{JOBSHELL_PEERS})
elseif(DEFINED ENV{XDG_CACHE_HOME})
    set(peers $ENV{XDG_CACHE_HOME}/jobshell-peers)
else()
    set(peers $ENV{HOME}/.cache/jobshell-peers)
endif()
set(JOBSHELL_PEERS ${peers} CACHE PATH "Where the tests' MPIs from conda-forge are installed")
set(TEST_PROGRAMS_DIR ${CMAKE_CURRENT_BINARY_DIR}/bin)
add_custom_target(test_programs)

# Each MPI is a target named mpi_NAME.
set(TEST_MPIS ompi3.1 ompi4.0 ompi4.1 ompi5 ompi-debian11 mpich4 mpich5 impi mvapich)

function(import_mpi name library)
    if(NOT EXISTS ${library})
        message(FATAL_ERROR "The tests need ${library}. Install their dependencies as the README "
                            "says, or configure with -DBUILD_TESTING=OFF.")
    endif()
    add_library(mpi_${name} SHARED IMPORTED)
    set_target_properties(mpi_${name} PROPERTIES IMPORTED_LOCATION ${library})
    target_include_directories(mpi_${name} INTERFACE ${ARGN})
    target_link_options(mpi_${name} INTERFACE LINKER:--allow-shlib-undefined)
endfunction()

pkg_check_modules(DEBIAN_OMPI REQUIRED ompi-c)
pkg_check_modules(DEBIAN_MPICH REQUIRED mpich)
list(GET DEBIAN_OMPI_LINK_LIBRARIES 0 debian_ompi)
list(GET DEBIAN_MPICH_LINK_LIBRARIES 0 debian_mpich)
import_mpi(ompi4.1 ${debian_ompi} ${DEBIAN_OMPI_INCLUDE_DIRS})
import_mpi(mpich4 ${debian_mpich} ${DEBIAN_MPICH_INCLUDE_DIRS})
foreach(name ompi3.1 ompi4.0 ompi5 mpich5 mvapich)
    import_mpi(${name} ${JOBSHELL_PEERS}/${name}/lib/libmpi.so ${JOBSHELL_PEERS}/${name}/include)
endforeach()
# Debian 11's is unpacked, not installed, so its programs lead it to its files.
set(debian11_root ${JOBSHELL_PEERS}/ompi-debian11)
set(DEBIAN11_LIB ${debian11_root}/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE})
import_mpi(ompi-debian11 ${DEBIAN11_LIB}/libmpi.so.40 ${DEBIAN_OMPI_INCLUDE_DIRS})
target_sources(mpi_ompi-debian11 INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/programs/unpacked_open_mpi.c)
target_compile_definitions(mpi_ompi-debian11 INTERFACE
                           UNPACKED_ROOT="${debian11_root}" UNPACKED_LIB="${DEBIAN11_LIB}")
# Intel's package has no headers, but the library has MPICH's ABI.
import_mpi(impi ${JOBSHELL_PEERS}/impi/lib/libmpi.so ${DEBIAN_MPICH_INCLUDE_DIRS})

# Builds what the harness calls program(NAME): add_test_program(NAME SOURCES... [LINK LIBRARIES...])
function(add_test_program name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" LINK)
    add_executable(${name} ${arg_UNPARSED_ARGUMENTS})
    target_link_libraries(${name} PRIVATE ${arg_LINK})
    target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${TEST_PROGRAMS_DIR})
    add_dependencies(test_programs ${name})
endfunction()

# Builds NAME.MPI for every MPI, which the harness calls mpi(MPI).program(NAME).
function(add_mpi_program name)
    foreach(mpi IN LISTS TEST_MPIS)
        add_test_program(${name}.${mpi} ${ARGN} LINK mpi_${mpi} ${CMAKE_DL_LIBS} -rdynamic)
    endforeach()
endfunction()
