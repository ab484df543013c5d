option(JOBSHELL_WERROR "Treat compiler warnings as errors" OFF)
set(JOBSHELL_SANITIZE "" CACHE STRING "Sanitizers to build with: address,undefined or thread")

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers
                    -ffunction-sections -fdata-sections $<$<BOOL:${JOBSHELL_WERROR}>:-Werror>)
add_link_options(LINKER:--as-needed LINKER:--gc-sections)

# Link this to have a target built with the chosen sanitizers. Code that is loaded into users'
# programs leaves it out, since a sanitizer's runtime must come first in a process.
add_library(jobshell_sanitizers INTERFACE)
if(JOBSHELL_SANITIZE)
    # The vptr check opens a pipe, so it reports sound objects when descriptors have run out.
    target_compile_options(jobshell_sanitizers INTERFACE -fsanitize=${JOBSHELL_SANITIZE}
                           -fno-sanitize=vptr -fno-sanitize-recover=all -fno-omit-frame-pointer)
    target_link_options(jobshell_sanitizers INTERFACE -fsanitize=${JOBSHELL_SANITIZE})
    # Relocating the checks' tables, and guarding each as a global, would be most of a job's time.
    if(JOBSHELL_SANITIZE MATCHES address)
        target_compile_options(jobshell_sanitizers INTERFACE
                               $<$<CXX_COMPILER_ID:GNU>:--param=asan-globals=0>)
        target_link_options(jobshell_sanitizers INTERFACE -no-pie)
    endif()
endif()
