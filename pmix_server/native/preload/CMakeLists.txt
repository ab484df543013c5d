# This goes into every process of a task, which may be in a container with an older C library. So
# it is linked against none: its few imports carry no version, and bind to the process's own.
add_library(jobshell_preload MODULE preload.c own_libpmix.c redirect.c loaded_object.c bystanders.c
            python_output.c tuning.c yield.c yield_in_init.c ucx_finalize.c find_mpich.c
            ../../pmi/preload/stale_descriptor.c
            ../../pmi/preload/containers.c ${PROJECT_SOURCE_DIR}/personalities/tuning/precedence.c)
target_compile_definitions(jobshell_preload PRIVATE _GNU_SOURCE)
target_compile_options(jobshell_preload PRIVATE -U_FORTIFY_SOURCE -fno-stack-protector)
target_link_options(jobshell_preload PRIVATE -nostdlib LINKER:-Bsymbolic-functions
                    LINKER:-z,noseparate-code) # two mappings fewer in every task
target_link_libraries(jobshell_preload PRIVATE gcc)
set_target_properties(jobshell_preload PROPERTIES
    OUTPUT_NAME jobshell-pmix C_VISIBILITY_PRESET hidden
    LIBRARY_OUTPUT_DIRECTORY ${JOBSHELL_BUILD_PRIVATE_DIR})
install(TARGETS jobshell_preload LIBRARY DESTINATION ${JOBSHELL_PRIVATE_DIR})
