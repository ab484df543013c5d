# Parsing and instantiating library templates is nearly all of a file's compile time. So the C++
# files that one target has in one folder are compiled as one unit, and their private names must
# differ. Files with compile options or definitions of their own stay apart.

function(jobshell_unify target)
    get_target_property(folder ${target} SOURCE_DIR)
    get_target_property(sources ${target} SOURCES)
    list(FILTER sources INCLUDE REGEX "\\.cpp$")
    if(NOT sources)
        return()
    endif()
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
    foreach(source IN LISTS sources)
        cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${folder} NORMALIZE)
        cmake_path(GET source PARENT_PATH parent)
        cmake_path(RELATIVE_PATH parent BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
        string(MAKE_C_IDENTIFIER ${parent} group)
        set_source_files_properties(${source} TARGET_DIRECTORY ${target} PROPERTIES
                                    UNITY_GROUP ${group})
    endforeach()
endfunction()

function(jobshell_unify_below folder)
    get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
    foreach(target IN LISTS targets)
        jobshell_unify(${target})
    endforeach()
    get_directory_property(subfolders DIRECTORY ${folder} SUBDIRECTORIES)
    foreach(subfolder IN LISTS subfolders)
        jobshell_unify_below(${subfolder})
    endforeach()
endfunction()

jobshell_unify_below(${PROJECT_SOURCE_DIR})
