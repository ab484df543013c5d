# An ordinary MPI project, which knows nothing of jobshell. To have its tests started by jobshell:
#     cmake -B build -DMPIEXEC_EXECUTABLE=PREFIX/lib/jobshell/bin/mpiexec
cmake_minimum_required(VERSION 3.20)
project(ring LANGUAGES C)
enable_testing()

find_package(MPI REQUIRED)
add_executable(ring ring.c)
target_link_libraries(ring PRIVATE MPI::MPI_C)

add_test(NAME ring COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 4 ${MPIEXEC_PREFLAGS}
                           $<TARGET_FILE:ring> ${MPIEXEC_POSTFLAGS} 4)
