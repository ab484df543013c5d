# The toolchain of scripts/test-aarch64, which unpacks Arm's libraries under $AARCH64_ROOT.
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(triplet aarch64-linux-gnu)
set(CMAKE_SYSROOT $ENV{AARCH64_ROOT})
set(qemu_options -cpu max,pauth-impdef=on)
include(${CMAKE_CURRENT_LIST_DIR}/qemu-user.cmake)
# Return addresses are signed, as distributions build them now.
set(CMAKE_C_FLAGS_INIT -mbranch-protection=standard)
set(CMAKE_CXX_FLAGS_INIT -mbranch-protection=standard)
