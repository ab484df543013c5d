# The unwinder by itself. These tests start no program, so they also run under an emulator.
add_executable(unwinder_tests own_stack_test.cpp python_memory_test.cpp
               ${PROJECT_SOURCE_DIR}/shell/inspect/registers.cpp)
target_link_libraries(unwinder_tests PRIVATE jobshell_unwinder catch_main)
set_source_files_properties(own_stack_test.cpp PROPERTIES COMPILE_OPTIONS "-O2;-g")
add_test(NAME unwinder COMMAND unwinder_tests)
set_tests_properties(unwinder PROPERTIES LABELS unit)
if(CMAKE_CROSSCOMPILING)
    return()
endif()

target_link_libraries(unit_tests PRIVATE jobshell_unwinder)

# Programs to look into. They are optimised, and have no frame pointers.
function(add_inspected_program name)
    add_test_program(${name} ${ARGN})
    target_compile_options(${name} PRIVATE -O2 -g -fomit-frame-pointer)
endfunction()

foreach(mpi ompi4.1 mpich4)
    foreach(name stuck crash imbalance)
        add_inspected_program(${name}.${mpi} ${name}.c LINK mpi_${mpi} Threads::Threads)
    endforeach()
endforeach()
add_inspected_program(whole_calls whole_calls.c LINK mpi_mpich4 Threads::Threads)
add_inspected_program(stuck_thread stuck_thread.c LINK mpi_ompi4.1 Threads::Threads -fopenmp)
target_compile_options(stuck_thread PRIVATE -fopenmp)
add_inspected_program(own_handler own_handler.c)
add_inspected_program(stuck_in_cxx stuck_in_cxx.cpp)
add_inspected_program(crash_in_cxx crash_in_cxx.cpp)

find_program(GFORTRAN gfortran REQUIRED)
foreach(name stuck crash)
    set(program ${TEST_PROGRAMS_DIR}/${name}_in_fortran)
    add_custom_command(OUTPUT ${program} DEPENDS ${name}.f90
        COMMAND ${GFORTRAN} -g -o ${program} ${CMAKE_CURRENT_SOURCE_DIR}/${name}.f90)
    add_custom_target(fortran_${name} DEPENDS ${program})
    add_dependencies(test_programs fortran_${name})
endforeach()
