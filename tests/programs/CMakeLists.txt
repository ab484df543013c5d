add_mpi_program(mpi_probe mpi_probe.c)

foreach(mpi ompi4.1 mpich4)
    add_test_program(mpi_probe_asan.${mpi} mpi_probe.c LINK mpi_${mpi} -fsanitize=address)
    target_compile_options(mpi_probe_asan.${mpi} PRIVATE -fsanitize=address)
endforeach()

file(GLOB pmix_probe_sources CONFIGURE_DEPENDS pmix_probe/*.c)
add_test_program(pmix_probe ${pmix_probe_sources} LINK PkgConfig::PMIX Threads::Threads)
add_test_program(pmix_by_dlopen pmix_by_dlopen.c LINK pmix_headers ${CMAKE_DL_LIBS})

# One build, against the headers of PMIx 4.2, for whichever libpmix it is told to open.
add_test_program(pmix_helpers pmix_helpers.c LINK pmix_headers ${CMAKE_DL_LIBS})
add_test_program(pmix_lacks_symbol pmix_lacks_symbol.c LINK PkgConfig::PMIX)
target_link_options(pmix_lacks_symbol PRIVATE
                    -rdynamic LINKER:-z,lazy LINKER:--unresolved-symbols=ignore-all)

add_test_program(static_wrapper wrapper.c LINK -static)
add_test_program(asan_wrapper wrapper.c LINK -fsanitize=address)

set(actor_sources actor/main.c actor/mischief.c)
add_test_program(actor.pmix ${actor_sources} actor/client_pmix.c LINK PkgConfig::PMIX)
add_test_program(actor.pmi ${actor_sources} actor/client_pmi.c)
