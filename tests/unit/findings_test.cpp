#include "harness/sandbox.hpp"
#include "shell/inspect/core_file.hpp"
#include "shell/inspect/out_of_memory.hpp"
#include "shell/inspect/render.hpp"
#include "shell/inspect/unwinder/folding.hpp"
#include "shell/inspect/unwinder/names.hpp"
#include "support/text.hpp"
#include "support/wire.hpp"

#include <csignal>
#include <random>

using namespace jobshell;
using namespace jobshell::inspect;
using Catch::Matchers::Contains;

namespace {

const JobNames job_names{"7", [](Rank rank) { return "n" + std::to_string(rank / 32); }};

RankSet only(Rank rank) {
    return RankSet::range(rank, 1);
}

// Frames are written as FUNCTION@LIBRARY.
std::vector<Call> folded_calls(const std::string& frames) {
    using In = Call::In;
    const std::map<std::string, In> kinds{{"app", In::program},         {"c", In::system_library},
                                          {"mpi", In::mpi_library},     {"omp", In::openmp_runtime},
                                          {"cpython", In::interpreter}, {"py", In::python_script},
                                          {"pkg", In::python_package},  {"std", In::python_stdlib}};
    std::vector<Call> calls;
    for (const std::string& frame : split(frames, ' ')) {
        const std::vector<std::string> parts = split(frame, '@');
        calls.push_back({{parts[0], parts[1]},
                         kinds.contains(parts[1]) ? kinds.at(parts[1]) : In::library,
                         parts[0].find('+') == std::string::npos});
    }
    return folded(calls);
}

std::string fold(const std::string& frames) {
    std::vector<std::string> functions;
    for (const Call& call : folded_calls(frames))
        functions.push_back(call.frame.function);
    return join(functions, " ");
}

} // namespace

TEST_CASE("each rank keeps its stack, in whatever order findings merge", "[inspect]") {
    std::mt19937 random(GENERATE(1, 2, 3));
    std::vector<Stack> stacks(200);
    std::vector<StackTree> trees(stacks.size());
    for (Rank rank = 0; rank < stacks.size(); ++rank) {
        for (size_t depth = 1 + random() % 4; depth > 0; --depth)
            stacks[rank].push_back({random() % 2 == 0 ? "f" : "g"});
        trees[rank].add(only(rank), stacks[rank]);
    }
    for (; trees.size() > 1; trees.pop_back())
        trees[random() % (trees.size() - 1)].merge(
            wire::decode<StackTree>(wire::encode(trees.back())));

    size_t ranks = 0;
    for (const StackTree::Group& group : trees[0].groups())
        for (const Rank rank : group.ranks.list())
            ranks += static_cast<size_t>(stacks[rank] == group.stack);
    CHECK(ranks == stacks.size());
    CHECK(trees[0].nodes().size() <= 2 + 4 + 8 + 16);
}

TEST_CASE("a stack tree with a loop, or deeper than the limit, is refused", "[inspect]") {
    std::vector<StackTree::Node> nodes(1);
    nodes[0].caller = 1;
    CHECK_THROWS_AS(StackTree().merge(wire::decode<StackTree>(wire::encode(nodes))),
                    wire::Malformed);
    CHECK_THROWS_AS(StackTree().add(only(0), Stack(StackTree::most_frames + 1)), wire::Malformed);
}

TEST_CASE("lines tell stacks apart, but for the one that a rank is busy on", "[inspect]") {
    Findings findings;
    const auto at = [](const char* function, uint32_t line, uint32_t last_line = 0) {
        return Frame{function, "app", "a.c", line, last_line};
    };
    findings.stacks.add(RankSet::range(0, 3), {at("main", 5), at("swap", 20), {"MPI_Recv"}});
    findings.stacks.add(only(3), {at("main", 6), at("swap", 20), {"MPI_Recv"}});
    findings.stacks.add(only(4), {at("main", 7), at("sum", 34, 34)});
    findings.stacks.add(only(5), {at("main", 7), at("sum", 31, 31)});
    findings.stacks.add(only(6), {{"main"}, {"walk"}, {"walk"}, {"walk"}, {"\x1b[2J"}});
    findings.note(RankSet::range(32, 32), "node n1 did not answer");
    CHECK(stacks_text(findings, job_names) ==
          "ranks 0-2     main (a.c:5) > swap (a.c:20) > MPI_Recv\n"
          "ranks 4-5     main > sum (a.c:31-34)\n"
          "rank 3 on n0  main (a.c:6) > swap (a.c:20) > MPI_Recv\n"
          "rank 6 on n0  main > walk (3 times) > \\x1b[2J\n"
          "ranks 32-63   node n1 did not answer\n");
}

TEST_CASE("function names stay text in JSON and SVG", "[inspect]") {
    Findings findings;
    findings.stacks.add(only(0), {{"</text><script>'\"&"}, {"\xff\x01\xef\xbf\xbf"}});
    findings.note(only(1), "<b>");
    CHECK_THAT(stacks_json(findings, job_names), Contains(R"("frames":["</text><script>'\"&",")"));
    test::Sandbox box;
    box.write("stacks.svg", stacks_svg(findings, job_names));
    CHECK_THAT(box.run({"xmllint", "--xpath", "string(/)", "stacks.svg"}).out,
               Contains("</text><script>'\"&") && Contains("<b>"));
}

TEST_CASE("a large job's table has a row for each condition and each outlier", "[inspect]") {
    Findings findings;
    for (Rank rank = 0; rank < 64; ++rank)
        findings.statuses.push_back({rank, static_cast<pid_t>(100 + rank), 0, "running",
                                     98 + rank % 3, 0, 200 << 20, "MPI_Wait"});
    findings.statuses[2] = {2, 102, 0, "sleeping", 0, 0, 200 << 20, "read"};
    findings.statuses[40].memory_bytes = 3ULL << 30;
    findings.note(RankSet::range(64, 32), "node n2 did not answer");
    CHECK(status_table(findings, job_names) ==
          "RANK            HOST     PID  STATE     CPU          MEMORY     WAITS IN\n"
          "0-1,3-39,41-63  2 hosts  -    running   98% to 100%  200 MiB    MPI_Wait\n"
          "2               n0       102  sleeping  0% *         200 MiB    read\n"
          "40              n1       140  running   99%          3.0 GiB *  MPI_Wait\n"
          "64-95           n2       -    unknown   -            -          -\n"
          "* over twice or under half the median\n"
          "ranks 64-95: node n2 did not answer\n");
}

TEST_CASE("symbols read as their authors wrote them", "[inspect]") {
    for (const auto& [symbol, name] :
         std::map<std::string, std::string>{{"_ZN4Grid5solveEi.isra.0", "Grid::solve(int)"},
                                            {"_Znot_mangled", "_Znot_mangled"},
                                            {"solve.constprop.0", "solve"},
                                            {"PMPI_Send", "MPI_Send"},
                                            {"__physics_MOD_advance", "physics::advance"},
                                            {"__physics_NMOD_advance", "physics::advance"},
                                            {"physics_mp_advance_", "physics::advance"},
                                            {"_QMphysicsPadvance", "physics::advance"},
                                            {"step_", "step"}})
        CHECK(readable_name(symbol, true) == name);
    CHECK(readable_name("step_", false) == "step_");
    CHECK(system_call_name("__libc_read") == "read");

    for (const auto& [name, bare] : std::map<std::string, std::string>{
             {"Grid::solve(void (*)(int)) const", "Grid::solve"},
             {"std::pair<int, int> run<A<int, 2> >(int)", "run<A<int, 2> >"},
             {"(anonymous namespace)::f(int)", "(anonymous namespace)::f"},
             {"main::{lambda()#1}::operator()() const", "main::{lambda()#1}::operator()"},
             {"a (1).out+0x10", "a (1).out+0x10"}})
        CHECK(without_signature(name) == bare);
}

TEST_CASE("folding keeps the user's frames and the calls that they made", "[inspect]") {
    const std::string start = "_start@app __libc_start_main@c c+1@c ";
    CHECK(fold(start + "main@app f@app mpi_send_@mpi MPI_Send@mpi ucp_progress@ucx poll@c") ==
          "main f MPI_Send");
    CHECK(fold(start + "main@app MPI_Reduce@mpi op@mpi my_sum@app sleep@c nanosleep@c") ==
          "main MPI_Reduce my_sum sleep");
    CHECK(fold(start + "main@app MPI_Barrier@app MPIR_Barrier@app poll@c") == "main MPI_Barrier");
    CHECK(fold(start + "main@app qsort@c c+2@c compare@app") == "main qsort compare");
    CHECK(fold(start + "main@app dgemm@blas blas+1@blas blas+2@blas") == "main dgemm");
    CHECK(fold("app+1@app __libc_start_main@c c+1@c app+2@app read@c") == "app+2 read");
    CHECK(fold(start + "main@app GOMP_parallel@omp f@app omp+1@omp syscall@c") ==
          "main GOMP_parallel f OpenMP");
    CHECK(fold(start + "main@cpython _run_code@std run@pkg _run_code@std <module>@py call@cpython "
                       "main@py get@std wait@std acquire@cpython c+2@c") == "<module> main get");
}

TEST_CASE("a thread that is only in libraries is shown if it computes or is locked out",
          "[inspect]") {
    const auto is_idle = [](const std::string& frames, bool is_running = false) {
        return is_idle_thread(folded_calls("clone@c start_thread@c " + frames), is_running);
    };
    CHECK(is_idle("omp+1@omp omp+2@omp", true));
    CHECK(is_idle("progress@mpi event_loop@event", true));
    CHECK(is_idle("server@blas pthread_cond_wait@c"));
    CHECK(is_idle("_bootstrap@std monitor@pkg wait@std sem_wait@c"));
    CHECK_FALSE(is_idle("server@blas dgemm_kernel@blas", true));
    CHECK_FALSE(is_idle("worker@solver pthread_mutex_lock@c"));
    CHECK_FALSE(is_idle("omp+1@omp sweep@solver omp_set_lock@omp"));
    CHECK_FALSE(is_idle("listen@solver MPI_Recv@mpi poll@c"));
    CHECK_FALSE(is_idle("worker@app pthread_cond_wait@c"));
}

TEST_CASE("the summary blames ranks only for a gap that chance does not explain", "[inspect]") {
    const auto summary = [](const std::vector<uint64_t>& percents, uint32_t samples,
                            Rank step = 1) {
        std::vector<RankUsage> ranks;
        for (const uint64_t percent : percents) {
            const auto rank = static_cast<Rank>(ranks.size());
            ranks.push_back({rank * step,
                             std::chrono::seconds(10),
                             std::chrono::seconds(9),
                             (100ULL + rank) << 20,
                             {0, 300 << 20, samples, 100, percent}});
        }
        return summary_text(ranks, job_names);
    };
    CHECK(summary({70, 70, 1, 70}, 400) ==
          "wall time    10.00 s\n"
          "CPU time     36.00 s in 4 ranks\n"
          "peak memory  300 MiB on n0; the largest rank, 3, had 103 MiB\n"
          "time in MPI  53% on average, from 1% to 70%\n"
          "balance      the others waited for rank 2 on n0, which worked 3.3 times as long");
    CHECK_THAT(summary({60, 5, 8, 62, 61}, 400), Contains("waited for ranks 1-2,"));
    CHECK_THAT(summary({50, 52, 30, 48}, 20), Contains("no rank stands out"));
    CHECK_THAT(summary({99, 10, 12, 11}, 400), Contains("no rank stands out"));
    CHECK_THAT(summary(std::vector<uint64_t>(40, 10), 400, 32), Contains("of 40 nodes"));
}

TEST_CASE("a core file's place follows the kernel's pattern", "[inspect]") {
    rlimit earlier{};
    getrlimit(RLIMIT_CORE, &earlier);
    const auto text = [&](rlim_t limit, const std::string& pattern, bool appends_pid = false) {
        const rlimit wanted{limit, earlier.rlim_max};
        setrlimit(RLIMIT_CORE, &wanted);
        std::string found =
            core_file_text(getpid(), {.signal = 11, .pid = 7}, pattern, appends_pid);
        setrlimit(RLIMIT_CORE, &earlier);
        return found;
    };
    CHECK(text(0, "core").empty());
    if (earlier.rlim_max == 0)
        return;
    CHECK(text(earlier.rlim_max, "/tmp/%e-%s-%t%%", true) ==
          "its core file is /tmp/unit_tests-11-*%.7");
    CHECK_THAT(text(earlier.rlim_max, "/absent/core"), Contains("cannot write in /absent/"));
    CHECK_THAT(text(earlier.rlim_max, "|/usr/lib/systemd/systemd-coredump %P"),
               Contains("went to systemd-coredump; see coredumpctl"));
}

TEST_CASE("a SIGKILL is put down to memory only when the cgroup has counted one", "[inspect]") {
    const bool is_version_1 = GENERATE(true, false);
    test::Sandbox box;
    const std::string top = is_version_1 ? "sys/fs/cgroup/memory" : "sys/fs/cgroup";
    const std::string limit = is_version_1 ? "memory.limit_in_bytes" : "memory.max";
    const auto count = [&](int kills) {
        box.write(top + (is_version_1 ? "/job/step/memory.oom_control" : "/job/step/memory.events"),
                  "oom_kill_disable 0\noom_kill " + std::to_string(kills) + "\n");
    };
    box.write("proc/self/cgroup",
              is_version_1 ? "4:memory:/job/step/task\n0::/\n" : "0::/job/step/task\n");
    box.write(top + "/job/" + limit, "2147483648\n");
    box.write(top + "/job/step/" + limit, is_version_1 ? "9223372036854771712\n" : "max\n");
    count(3);

    OutOfMemoryWatch watch(box.path());
    rusage usage{};
    usage.ru_maxrss = 1900 << 10;
    CHECK(!watch.explain(0, SIGKILL, usage));
    count(5);
    CHECK(!watch.explain(0, SIGSEGV, usage));
    CHECK(watch.explain(0, SIGKILL, usage).value_or(OutOfMemory()).text() ==
          "ran out of memory (its peak was 1.9 GiB, and its cgroup may use 2.0 GiB)");
    CHECK(watch.explain(137, 0, usage));
    CHECK(!watch.explain(0, SIGKILL, usage));
}
