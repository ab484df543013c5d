find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_path(TOML_INCLUDE_DIR toml++/toml.h REQUIRED)
pkg_check_modules(EVENT REQUIRED IMPORTED_TARGET libevent_core)
pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc>=2.0)
pkg_check_modules(ELF REQUIRED IMPORTED_TARGET libelf)
pkg_check_modules(DW REQUIRED IMPORTED_TARGET libdw)
pkg_check_modules(SODIUM REQUIRED libsodium)
pkg_check_modules(PMIX REQUIRED IMPORTED_TARGET pmix>=4.2)

# Linked statically, since the client goes into programs that may have another libsodium, or none.
find_library(SODIUM_ARCHIVE libsodium.a HINTS ${SODIUM_LIBRARY_DIRS} REQUIRED)
add_library(static_sodium INTERFACE)
target_include_directories(static_sodium SYSTEM INTERFACE ${SODIUM_INCLUDE_DIRS})
target_link_libraries(static_sodium INTERFACE ${SODIUM_ARCHIVE} Threads::Threads)

# The shell opens OpenPMIx only when a job needs it, so most targets take just its headers.
add_library(pmix_headers INTERFACE)
target_include_directories(pmix_headers SYSTEM INTERFACE ${PMIX_INCLUDE_DIRS})

option(JOBSHELL_BUNDLED "Expect the libraries in lib/jobshell/bundled, as scripts/package has it" OFF)
if(JOBSHELL_BUNDLED)
    set(JOBSHELL_OPENPMIX_LIBRARY lib/jobshell/bundled/lib/libpmix.so.2) # from the prefix
else()
    set(JOBSHELL_OPENPMIX_LIBRARY "${PMIX_LIBDIR}/libpmix.so.2")
endif()
