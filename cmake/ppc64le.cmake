# The toolchain of scripts/test-ppc64le, which unpacks POWER's libraries under $PPC64LE_ROOT.
set(CMAKE_SYSTEM_PROCESSOR ppc64le)
set(triplet powerpc64le-linux-gnu)
set(CMAKE_SYSROOT $ENV{PPC64LE_ROOT})
include(${CMAKE_CURRENT_LIST_DIR}/qemu-user.cmake)
