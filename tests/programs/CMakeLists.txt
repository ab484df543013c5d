add_mpi_program(mpi_probe mpi_probe.c)
