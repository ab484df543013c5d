foreach(mpi ompi4.0 ompi4.1 ompi5 mpich4 mpich5 impi)
    add_test_program(dynamic.${mpi} dynamic.c LINK mpi_${mpi} Threads::Threads)
endforeach()

find_library(PMI2_LIBRARY pmi2 REQUIRED)
add_test_program(pmi2_probe pmi2_probe.c LINK ${PMI2_LIBRARY})
