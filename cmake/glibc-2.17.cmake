# The toolchain of scripts/package, which sets these variables. It is a cross-compiler even for
# x86-64, so that nothing of the building machine's gets in.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR $ENV{PACKAGE_ARCH})
set(CMAKE_C_COMPILER $ENV{PACKAGE_TRIPLET}-gcc)
set(CMAKE_CXX_COMPILER $ENV{PACKAGE_TRIPLET}-g++)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL CMAKE_HOST_SYSTEM_PROCESSOR)
    set(CMAKE_CROSSCOMPILING_EMULATOR env)
else()
    set(CMAKE_CROSSCOMPILING_EMULATOR qemu-${CMAKE_SYSTEM_PROCESSOR} -L $ENV{PACKAGE_SYSROOT})
endif()

set(CMAKE_FIND_ROOT_PATH $ENV{PACKAGE_LIBRARIES}/opt/jobshell $ENV{PACKAGE_SYSROOT})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
set(ENV{PKG_CONFIG_SYSROOT_DIR} $ENV{PACKAGE_LIBRARIES})
set(ENV{PKG_CONFIG_LIBDIR} $ENV{PACKAGE_LIBRARIES}/opt/jobshell/lib/pkgconfig)

# A site's libstdc++ is too old. Until glibc 2.34, threads and dlopen were libraries of their own.
set(CMAKE_EXE_LINKER_FLAGS_INIT
    "-static-libstdc++ -static-libgcc -Wl,-rpath-link,$ENV{PACKAGE_LIBRARIES}/opt/jobshell/lib")
set(CMAKE_CXX_STANDARD_LIBRARIES_INIT "-lpthread -ldl")
