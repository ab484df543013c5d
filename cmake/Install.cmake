# Users load an MPI module before they run jobshell, which puts that MPI's libevent, hwloc and
# libstdc++ on LD_LIBRARY_PATH. Only DT_RPATH outranks that, so it names even system directories.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libstdc++.so.6
                OUTPUT_VARIABLE cxx_runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
get_target_property(fmt_library fmt::fmt LOCATION)
set(own_directories "")
foreach(library IN LISTS cxx_runtime fmt_library EVENT_LINK_LIBRARIES HWLOC_LINK_LIBRARIES
                         ELF_LINK_LIBRARIES DW_LINK_LIBRARIES)
    file(REAL_PATH ${library} library)
    cmake_path(GET library PARENT_PATH directory)
    if(directory MATCHES "^(/usr)?/lib") # may hold older twins of the others
        list(APPEND own_directories ${directory})
    else()
        list(PREPEND own_directories ${directory})
    endif()
endforeach()
list(REMOVE_DUPLICATES own_directories)
if(JOBSHELL_BUNDLED) # from bin, and from lib/jobshell
    set(own_directories $ORIGIN/../${JOBSHELL_PRIVATE_DIR}/bundled/lib $ORIGIN/bundled/lib)
    set_target_properties(jobshell-probe PROPERTIES INSTALL_RPATH $ORIGIN/bundled/lib)
endif()

foreach(program jobshell jobshell-bench js-openpmix js-unwind)
    if(TARGET ${program})
        set_target_properties(${program} PROPERTIES INSTALL_RPATH "${own_directories}"
                                                    BUILD_WITH_INSTALL_RPATH ON)
        target_link_options(${program} PRIVATE LINKER:--disable-new-dtags)
    endif()
endforeach()

# A directory of their own keeps these names from shadowing an MPI's until a user asks for it.
file(MAKE_DIRECTORY ${JOBSHELL_BUILD_PRIVATE_DIR}/bin)
foreach(name mpiexec mpirun oshrun mpiexec.hydra jsrun)
    set(link ${JOBSHELL_BUILD_PRIVATE_DIR}/bin/${name})
    file(CREATE_LINK ../../../bin/jobshell ${link} SYMBOLIC)
    install(FILES ${link} DESTINATION ${JOBSHELL_PRIVATE_DIR}/bin)
endforeach()

# srun stands apart even from those, since it takes the place of a site's scheduler command.
file(MAKE_DIRECTORY ${JOBSHELL_BUILD_PRIVATE_DIR}/slurm/bin)
file(CREATE_LINK ../../../../bin/jobshell ${JOBSHELL_BUILD_PRIVATE_DIR}/slurm/bin/srun SYMBOLIC)
install(FILES ${JOBSHELL_BUILD_PRIVATE_DIR}/slurm/bin/srun
        DESTINATION ${JOBSHELL_PRIVATE_DIR}/slurm/bin)

install(DIRECTORY docs examples DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES README.md CHANGELOG.md cmake/copyright DESTINATION ${CMAKE_INSTALL_DOCDIR})
