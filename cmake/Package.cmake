# `cpack` in the build directory makes a Debian package.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "jobshell maintainers" CACHE STRING "The package's Maintainer field")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Starts Open MPI, MPICH, Intel MPI and Spectrum MPI programs on one node or across
an allocation, names the rank that failed, and leaves nothing behind.")

# It cannot see that OpenPMIx is opened at run time, but the benchmark's probe links it.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "openssh-client, libopenmpi-dev, libmpich-dev")
include(CPack)
