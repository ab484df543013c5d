# The build tree has the shape of an installed one, so jobshell finds its files the same way in both.
set(JOBSHELL_PRIVATE_DIR lib/jobshell)
set(JOBSHELL_BUILD_BIN_DIR ${PROJECT_BINARY_DIR}/bin)
set(JOBSHELL_BUILD_PRIVATE_DIR ${PROJECT_BINARY_DIR}/${JOBSHELL_PRIVATE_DIR})

# Makes a folder, by default the current one, a static library of all its sources but those that
# match EXCLUDE. Its headers are reached through a link of their own, so only a target that USES the
# library can include them: that is what keeps the folders' dependencies pointing one way.
function(jobshell_folder target)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "FOLDER;EXCLUDE" USES)
    get_filename_component(folder "${CMAKE_CURRENT_SOURCE_DIR}/${arg_FOLDER}" ABSOLUTE)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${folder} ${folder}/*.cpp)
    if(arg_EXCLUDE)
        list(FILTER sources EXCLUDE REGEX ${arg_EXCLUDE})
    endif()
    # A subfolder with a main.cpp and a CMakeLists.txt is a program of its own.
    foreach(source IN LISTS sources)
        if(source MATCHES "^(.+)/main\\.cpp$")
            if(EXISTS ${folder}/${CMAKE_MATCH_1}/CMakeLists.txt)
                list(FILTER sources EXCLUDE REGEX "^${CMAKE_MATCH_1}/")
            endif()
        endif()
    endforeach()
    list(TRANSFORM sources PREPEND ${folder}/)
    add_library(${target} STATIC ${sources})
    set(headers ${PROJECT_BINARY_DIR}/include/${target})
    file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR} ${folder})
    get_filename_component(parent ${headers}/${name} DIRECTORY)
    file(MAKE_DIRECTORY ${parent})
    file(CREATE_LINK ${folder} ${headers}/${name} SYMBOLIC)
    target_include_directories(${target} PUBLIC ${headers})
    target_link_libraries(${target} PUBLIC jobshell_sanitizers ${arg_USES})
endfunction()
