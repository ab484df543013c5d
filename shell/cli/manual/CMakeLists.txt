# The man page and the completions are templates that the option table fills in.
if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
    return()
endif()

add_executable(fill_manual fill_manual.cpp)
target_link_libraries(fill_manual PRIVATE jobshell_cli)

set(templates jobshell.1.in completion.bash.in completion.zsh.in)
set(outputs man/man1/jobshell.1 bash-completion/completions/jobshell zsh/site-functions/_jobshell)
foreach(template output IN ZIP_LISTS templates outputs)
    set(file ${PROJECT_BINARY_DIR}/share/${output})
    cmake_path(GET output PARENT_PATH folder)
    file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/${folder})
    add_custom_command(OUTPUT ${file}
        COMMAND fill_manual ${CMAKE_CURRENT_SOURCE_DIR}/${template} ${file}
        DEPENDS fill_manual ${template})
    install(FILES ${file} DESTINATION share/${folder})
    list(APPEND files ${file})
endforeach()
add_custom_target(manual ALL DEPENDS ${files})
