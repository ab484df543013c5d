# Registers one file of end-to-end cases with CTest, as several tests. Tags decide which:
#
#   [cluster]   runs only on the head node of tests/cluster/run   test cluster.FILE, label cluster
#   [anywhere]  runs both there and on this machine alone
#   [mpi]       is slow because it runs many MPI jobs             test *.FILE.mpi, label mpi
#   [release]   counts memory, or is too slow under a sanitizer   test *.FILE.release, label release
#
# Every one of these tests has the label e2e. The cluster of grid_engine_test.cpp has Grid Engine,
# and in that of srun_binding_test.cpp Slurm binds tasks.
# cluster.slurm runs again under the newest Slurm, without the cases that are tagged [old_slurm].
function(add_e2e_suites source)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
    cmake_path(GET source STEM stem)
    string(REGEX REPLACE "_test$" "" name ${stem})
    file(READ ${source} text)
    string(REPLACE ";" "" text "${text}")
    string(REGEX MATCHALL "\nTEST_CASE[^{]*{" cases "${text}")

    set(suites "")
    foreach(case IN LISTS cases)
        set(suffix "")
        if(case MATCHES "\\[(mpi|release)\\]")
            set(suffix .${CMAKE_MATCH_1})
        endif()
        if(case MATCHES "\\[(cluster|anywhere)\\]")
            list(APPEND suites cluster.${name}${suffix})
        endif()
        if(NOT case MATCHES "\\[cluster\\]")
            list(APPEND suites e2e.${name}${suffix})
        endif()
    endforeach()
    list(REMOVE_DUPLICATES suites)

    foreach(suite IN LISTS suites)
        set(labels e2e)
        set(filter "[#${stem}]~[mpi]~[release]")
        if(suite MATCHES "^[^.]+\\.[^.]+\\.(mpi|release)$")
            list(APPEND labels ${CMAKE_MATCH_1})
            set(filter "[#${stem}][${CMAKE_MATCH_1}]")
        endif()
        set(run $<TARGET_FILE:e2e_tests> --filenames-as-tags)
        if(suite MATCHES "^cluster")
            list(APPEND labels cluster)
            if(name STREQUAL grid_engine)
                list(PREPEND run ${CMAKE_CURRENT_SOURCE_DIR}/cluster/with-grid-engine)
            endif()
            add_test(NAME ${suite} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/cluster/run 4 ${run}
                                           "${filter}[cluster],${filter}[anywhere]")
        else()
            add_test(NAME ${suite} COMMAND ${run} "${filter}~[cluster]")
        endif()
        set_tests_properties(${suite} PROPERTIES LABELS "${labels}" TIMEOUT 900)
        if(suite STREQUAL cluster.slurm)
            add_test(NAME ${suite}.newest
                     COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/cluster/with-newest-slurm
                             ${CMAKE_CURRENT_SOURCE_DIR}/cluster/run 4 ${run} "${filter}~[old_slurm]")
            set_tests_properties(${suite}.newest PROPERTIES LABELS "${labels}" TIMEOUT 900)
        endif()
        if(name STREQUAL srun_binding)
            set_tests_properties(${suite} PROPERTIES
                ENVIRONMENT CLUSTER_PRETEND_AFFINITY=$<TARGET_FILE:pretend_affinity>)
        endif()
        if(JOBSHELL_SANITIZE AND release IN_LIST labels)
            set_tests_properties(${suite} PROPERTIES DISABLED ON)
        endif()
    endforeach()
endfunction()
