#include "harness/sandbox.hpp"

using namespace jobshell::test;

namespace {

void install(Sandbox& box, const std::string& prefix) {
    REQUIRE(box.run({"cmake", "--install", build_dir(), "--prefix", box.path(prefix)}).status == 0);
}

// Runs MPI jobs and the benchmark from `prefix`, where the checkout and build tree look empty.
void check_that_it_works_alone(Sandbox& box, const std::string& prefix) {
    box.run({"cp", mpi("ompi4.1").program(), mpi("mpich4").program(), "."});
    const auto alone = [&](const std::string& command) {
        box.script("alone", R"(set -e; mount -t tmpfs none "$1"; mount -t tmpfs none "$2"
                               PATH=$3/bin:/usr/bin:/bin; )" +
                                command);
        const Result result = box.run({"unshare", "--map-root-user", "--mount", "./alone",
                                       build_dir(), CHECKOUT_DIR, box.path(prefix)});
        CHECK(result.status == 0);
        return result.out;
    };
    for (const std::string job : {"-o pmix=native ./*.ompi4.1", "-o pmix=openpmix ./*.ompi4.1",
                                  "-o pmix.trace=trace ./*.ompi4.1", "./*.mpich4"})
        CHECK(sorted_lines(alone("jobshell -n 2 " + job)) == Words{"rank 0 of 2", "rank 1 of 2"});
    CHECK_THAT(box.read("trace"), Contains("PMIx_Init"));
    CHECK_THAT(alone("jobshell-bench --works fence,hello --ranks 2 --turns 1 --time-limit 100s "
                     "--only 'jobshell*,hydra*'"),
               Contains("jobshell-native") && Contains("hello hydra"));
    for (const char* file :
         {"share/man/man1/jobshell.1", "share/doc/jobshell/docs/install.md",
          "share/jobshell/example-config/config.toml", "share/bash-completion/completions/jobshell",
          "share/doc/jobshell/copyright", "lib/jobshell/js-unwind", "lib/jobshell/bin/mpiexec",
          "lib/jobshell/bin/mpirun", "lib/jobshell/bin/mpiexec.hydra", "lib/jobshell/bin/jsrun",
          "lib/jobshell/bin/oshrun", "lib/jobshell/slurm/bin/srun"})
        CHECK(box.exists(prefix + "/" + file));
    CHECK(!box.exists(prefix + "/bin/mpiexec"));
}

} // namespace

TEST_CASE("an installed tree works after it is moved", "[mpi]") {
    Sandbox box;
    install(box, "first");
    box.run({"mv", "first", "second"});
    check_that_it_works_alone(box, "second");
}

TEST_CASE("the Debian package declares its libraries and works", "[mpi]") {
    Sandbox box;
    REQUIRE(box.run({"cpack", "--config", build_dir() + "/CPackConfig.cmake", "-B", box.path()})
                .status == 0);
    const std::string depends = box.bash("dpkg-deb --field jobshell_*.deb Depends").out;
    for (const char* library : {"libpmix2", "libevent-core", "libhwloc15", "libelf1", "libdw1"})
        CHECK(occurrences(depends, library) == 1);
    CHECK_THAT(depends, !Contains("mpi"));
    REQUIRE(box.bash("dpkg-deb --extract jobshell_*.deb root").status == 0);
    check_that_it_works_alone(box, "root/usr");
}

TEST_CASE("a CMake project's tests run through the mpiexec link", "[mpi]") {
    Sandbox box;
    install(box, "prefix");
    const Result result = box.bash(R"(set -e
        cmake -G Ninja -S "$1/share/doc/jobshell/examples/ctest" -B build \
              -DMPIEXEC_EXECUTABLE="$1/lib/jobshell/bin/mpiexec"
        cmake --build build
        ctest --test-dir build --verbose)",
                                   {box.path("prefix")});
    CHECK(result.status == 0);
    CHECK_THAT(result.out, Contains("jobshell/bin/mpiexec \"-n\" \"4\"") &&
                               Contains("rank 0 of 4 heard from rank 3"));
}

TEST_CASE("a module's libraries reach the tasks and do not displace jobshell's own") {
    Sandbox box;
    for (const char* library :
         {"libstdc++.so.6", "libhwloc.so.15", "libevent_core-2.1.so.7",
          "libevent_pthreads-2.1.so.7", "libpmix.so.2", "libelf.so.1", "libdw.so.1", "libz.so.1"})
        box.write(std::string("module/") + library, "not a library");
    box.environment["LD_LIBRARY_PATH"] = box.path("module");
    const Result result = box.jobshell({"-o", "pmix=openpmix", "printenv", "LD_LIBRARY_PATH"});
    CHECK(result.status == 0);
    CHECK(result.out == box.path("module") + "\n");
}
