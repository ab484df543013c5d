# These are built against Slurm's headers and libraries, which -o mpi=cray replaces.
find_library(PMI1_LIBRARY pmi REQUIRED)
find_library(PMI2_LIBRARY pmi2 REQUIRED)
add_test_program(pmi1_probe pmi1_probe.c LINK ${PMI1_LIBRARY})

# Cray MPICH, with a PMI library of its own that lets each rank run alone. The second finds that by
# DT_RPATH, and the first only on the search path.
add_library(stand_in_cray_pmi SHARED cray_pmi.c)
set_target_properties(stand_in_cray_pmi PROPERTIES OUTPUT_NAME pmi2 SOVERSION 0
                      LIBRARY_OUTPUT_DIRECTORY ${TEST_PROGRAMS_DIR}/cray/pmi)
foreach(compiler gnu_123 cray)
    add_library(stand_in_mpi_${compiler} SHARED cray_mpich.c)
    target_link_libraries(stand_in_mpi_${compiler} PRIVATE stand_in_cray_pmi)
    set_target_properties(stand_in_mpi_${compiler} PROPERTIES OUTPUT_NAME mpi_${compiler} SOVERSION 12
                          LIBRARY_OUTPUT_DIRECTORY ${TEST_PROGRAMS_DIR}/cray)
    add_test_program(cray_app.${compiler} cray_app.c LINK stand_in_mpi_${compiler})
endforeach()
target_link_options(stand_in_mpi_gnu_123 PRIVATE LINKER:--enable-new-dtags)
target_link_options(stand_in_mpi_cray PRIVATE LINKER:--disable-new-dtags)

# The library finds the end of the program's data by a symbol, which mold does not export.
find_library(OSHMEM_LIBRARY oshmem HINTS ${DEBIAN_OMPI_LIBRARY_DIRS} REQUIRED)
add_test_program(shmem_exit shmem_exit.c LINK ${OSHMEM_LIBRARY} mpi_ompi4.1 -fuse-ld=bfd)
