jobshell_folder(jobshell_personalities)
target_link_libraries(jobshell_personalities PUBLIC jobshell_config PRIVATE PkgConfig::ELF)

# The loader's $LIB, which is also where its default directories are.
if(CMAKE_LIBRARY_ARCHITECTURE)
    set(system_lib lib/${CMAKE_LIBRARY_ARCHITECTURE})
else()
    set(system_lib lib64)
endif()
target_compile_definitions(jobshell_personalities PRIVATE JOBSHELL_SYSTEM_LIB="${system_lib}")
