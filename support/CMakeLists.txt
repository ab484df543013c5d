jobshell_folder(jobshell_support USES fmt::fmt PkgConfig::EVENT Threads::Threads
                                      nlohmann_json::nlohmann_json)
set_source_files_properties(installation.cpp PROPERTIES COMPILE_DEFINITIONS
    "VERSION=\"${PROJECT_VERSION}\";PRIVATE_DIR=\"${JOBSHELL_PRIVATE_DIR}\";OPENPMIX_LIBRARY=\"${JOBSHELL_OPENPMIX_LIBRARY}\"")
