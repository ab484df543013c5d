# Debuggers look these up in a jobshell that may be stripped, so they are dynamic symbols. Those of
# static libraries are hidden, hence the program gets the file that defines them a second time.
target_sources(jobshell PRIVATE shell/inspect/mpir.cpp)
set_source_files_properties(shell/inspect/mpir.cpp TARGET_DIRECTORY jobshell PROPERTIES
                            COMPILE_OPTIONS -g) # TotalView wants the table's type
foreach(symbol proctable proctable_size being_debugged debug_state i_am_starter partial_attach_ok
               Breakpoint)
    target_link_options(jobshell PRIVATE LINKER:--export-dynamic-symbol=MPIR_${symbol})
endforeach()
