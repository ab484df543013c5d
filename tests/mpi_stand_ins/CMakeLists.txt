# Stand-ins for what cannot be installed, written from its documentation or source.

# A library at program(FOLDER/libNAME.so.VERSION), with no search path of its own.
function(add_stand_in target)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "FOLDER;NAME;VERSION" LINK)
    add_library(${target} SHARED ${arg_UNPARSED_ARGUMENTS})
    target_link_libraries(${target} PRIVATE ${arg_LINK})
    target_compile_definitions(${target} PRIVATE _GNU_SOURCE)
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${arg_NAME} SKIP_BUILD_RPATH ON
                          LIBRARY_OUTPUT_DIRECTORY ${TEST_PROGRAMS_DIR}/${arg_FOLDER})
    if(arg_VERSION)
        set_target_properties(${target} PROPERTIES SOVERSION ${arg_VERSION})
    endif()
    add_dependencies(test_programs ${target})
endfunction()

# A Spectrum MPI root. Its PAMI is found only through the LD_LIBRARY_PATH that a launcher sets.
add_stand_in(stand_in_mpi_ibm mpi_ibm.c FOLDER spectrum/lib NAME mpi_ibm VERSION 3
             LINK ${CMAKE_DL_LIBS})
add_stand_in(stand_in_pami pami.c FOLDER spectrum/lib/pami_port NAME pami VERSION 3
             LINK pmix_headers ${CMAKE_DL_LIBS})
add_stand_in(stand_in_cuda_hook cuda_hook.c FOLDER spectrum/lib NAME pami_cudahook)
add_test_program(spectrum_app app.c LINK stand_in_mpi_ibm)

add_test_program(pami_app idle.c LINK -Wl,--no-as-needed stand_in_pami)

# Programs that are only looked at: one with MPICH's standard ABI, and one with Open MPI 6's layout.
add_test_program(mpich_abi_app idle.c LINK -Wl,--no-as-needed,--allow-shlib-undefined
                 ${JOBSHELL_PEERS}/mpich5/lib/libmpi_abi.so)
add_stand_in(stand_in_open_mpi_6_internals cuda_hook.c FOLDER ompi6 NAME open_mpi VERSION 0)
add_stand_in(stand_in_open_mpi_6 named_mpi.c FOLDER ompi6 NAME mpi_abi VERSION 1
             LINK -Wl,--no-as-needed stand_in_open_mpi_6_internals)
target_compile_definitions(stand_in_open_mpi_6 PRIVATE NAME="6")
add_test_program(open_mpi_6_app app.c LINK stand_in_open_mpi_6 -Wl,--allow-shlib-undefined)

# MPItrampoline, and wrappers that cannot find an MPI outside the system's directories.
add_stand_in(stand_in_trampoline trampoline.c FOLDER trampoline/lib NAME mpitrampoline VERSION 5
             LINK ${CMAKE_DL_LIBS})
foreach(mpi ompi4.1 ompi5 mpich4 mpich5)
    add_stand_in(stand_in_wrapper_${mpi} wrapper.c FOLDER trampoline/${mpi} NAME mpiwrapper
                 LINK mpi_${mpi})
endforeach()
add_test_program(trampoline_app app.c LINK stand_in_trampoline)

# Two installations of an MPI that says which it is, and programs built against the first.
foreach(name built other)
    add_stand_in(stand_in_prefix_${name} named_mpi.c FOLDER prefixes/${name}/lib NAME mpi VERSION 40)
    target_compile_definitions(stand_in_prefix_${name} PRIVATE NAME="${name}")
endforeach()
foreach(linking rpath runpath neither)
    add_test_program(${linking}_app app.c LINK stand_in_prefix_built)
endforeach()
target_link_options(rpath_app PRIVATE LINKER:--disable-new-dtags)
target_link_options(runpath_app PRIVATE LINKER:--enable-new-dtags)
set_target_properties(neither_app PROPERTIES SKIP_BUILD_RPATH ON)

# Libraries with the symbols by which a generation of PMIx is told, and programs that link them.
add_stand_in(stand_in_pmix2 pmix2.c FOLDER pmix2 NAME pmix VERSION 2)
add_test_program(pmix_init_app pmix_app.c LINK PkgConfig::PMIX)
add_test_program(pmix_spawn_app pmix_app.c LINK PkgConfig::PMIX)
target_compile_definitions(pmix_spawn_app PRIVATE SPAWNS)
foreach(program pmix_init_app pmix_spawn_app)
    target_link_options(${program} PRIVATE LINKER:--enable-new-dtags)
endforeach()

target_link_libraries(unit_tests PRIVATE test_harness)
add_dependencies(unit_tests test_programs jobshell-trace)
add_dependencies(e2e_tests jobshell-trace)
target_compile_definitions(e2e_tests PRIVATE SYSTEM_LIBPMIX="${JOBSHELL_OPENPMIX_LIBRARY}")
