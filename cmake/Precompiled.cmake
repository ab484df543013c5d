# Parsing the standard library and Catch2 is most of the time that a file takes to compile. This is
# off by default because it hides a missing #include, and clang-tidy cannot read GCC's result.
option(JOBSHELL_PRECOMPILE "Precompile common headers for each target with many files" OFF)

function(jobshell_precompile_target target)
    get_target_property(folder ${target} SOURCE_DIR)
    get_target_property(sources ${target} SOURCES)
    list(FILTER sources INCLUDE REGEX "\\.cpp$")
    list(LENGTH sources count)
    if(count LESS 6)
        return()
    endif()

    set(headers algorithm chrono filesystem functional map memory optional set span string variant
                vector)
    if(folder MATCHES "^${PROJECT_SOURCE_DIR}/tests")
        list(APPEND headers catch2/catch.hpp)
    endif()
    list(TRANSFORM headers REPLACE ".+" "$<$<COMPILE_LANGUAGE:CXX>:<\\0$<ANGLE-R>>")
    target_precompile_headers(${target} PRIVATE ${headers})

    # A precompiled header serves only files with its own options. It gets the first file's.
    list(TRANSFORM sources PREPEND ${folder}/ REGEX "^[^/]")
    list(GET sources 0 first)
    get_source_file_property(wanted ${first} TARGET_DIRECTORY ${target} COMPILE_OPTIONS)
    if(wanted)
        get_target_property(binary_folder ${target} BINARY_DIR)
        set_source_files_properties(${binary_folder}/CMakeFiles/${target}.dir/cmake_pch.hxx.cxx
                                    TARGET_DIRECTORY ${target} PROPERTIES COMPILE_OPTIONS "${wanted}")
    endif()
    foreach(source IN LISTS sources)
        get_source_file_property(options ${source} TARGET_DIRECTORY ${target} COMPILE_OPTIONS)
        if(NOT options STREQUAL wanted)
            set_source_files_properties(${source} TARGET_DIRECTORY ${target} PROPERTIES
                                        SKIP_PRECOMPILE_HEADERS ON)
        endif()
    endforeach()
endfunction()

function(jobshell_precompile_below folder)
    get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
    foreach(target IN LISTS targets)
        jobshell_precompile_target(${target})
    endforeach()
    get_directory_property(subfolders DIRECTORY ${folder} SUBDIRECTORIES)
    foreach(subfolder IN LISTS subfolders)
        jobshell_precompile_below(${subfolder})
    endforeach()
endfunction()

if(JOBSHELL_PRECOMPILE)
    jobshell_precompile_below(${PROJECT_SOURCE_DIR})
endif()
