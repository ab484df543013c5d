# Programs to look into. They are optimised, and have no frame pointers.
foreach(mpi ompi4.1 mpich4)
    add_test_program(stuck.${mpi} stuck.c LINK mpi_${mpi})
    target_compile_options(stuck.${mpi} PRIVATE -O2 -g -fomit-frame-pointer)
endforeach()
add_test_program(stuck_in_cxx stuck_in_cxx.cpp)
target_compile_options(stuck_in_cxx PRIVATE -O2 -g -fomit-frame-pointer)

find_program(GFORTRAN gfortran REQUIRED)
add_custom_command(OUTPUT ${TEST_PROGRAMS_DIR}/stuck_in_fortran DEPENDS stuck.f90
    COMMAND ${GFORTRAN} -g -o ${TEST_PROGRAMS_DIR}/stuck_in_fortran ${CMAKE_CURRENT_SOURCE_DIR}/stuck.f90)
add_custom_target(fortran_program DEPENDS ${TEST_PROGRAMS_DIR}/stuck_in_fortran)
add_dependencies(test_programs fortran_program)

# The unwinder's parts that need no libdw.
add_library(unwinder_names STATIC ${PROJECT_SOURCE_DIR}/shell/inspect/unwinder/folding.cpp
            ${PROJECT_SOURCE_DIR}/shell/inspect/unwinder/names.cpp)
target_include_directories(unwinder_names PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(unwinder_names PUBLIC jobshell_support)
target_link_libraries(unit_tests PRIVATE unwinder_names)
