jobshell_folder(jobshell_support)
target_link_libraries(jobshell_support PUBLIC fmt::fmt PkgConfig::EVENT Threads::Threads)
