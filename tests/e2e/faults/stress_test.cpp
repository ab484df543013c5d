// Kills and stops tasks and shells at random moments. For a long run:
//
//     JOBSHELL_STRESS_ROUNDS=1000 JOBSHELL_STRESS_SEED=7 build/tests/e2e_tests '*random moments*'

#include "harness/job.hpp"
#include "support/text.hpp"

#include <csignal>
#include <random>
#include <thread>

namespace jobshell::test {
namespace {

uint64_t setting(const char* name, uint64_t usual) {
    return parse_unsigned(lookup(own_environment(), name).value_or("")).value_or(usual);
}

// The root, the other shells and the tasks. A guardian that is killed cannot clean up.
std::vector<pid_t> victims_in(const Job& job) {
    std::vector<pid_t> pids = job.processes();
    std::erase_if(pids, [](pid_t pid) {
        const std::string name = proc_status(pid, "Name");
        return name != "jobshell" && !name.starts_with("actor");
    });
    return pids;
}

} // namespace

TEST_CASE("a job whose processes are killed and stopped at random moments ends, and says why",
          "[anywhere]") {
    Job job(each_front_end());
    const uint64_t seed = setting("JOBSHELL_STRESS_SEED", 1);
    std::mt19937 random(seed * 4 + static_cast<unsigned>(job.front_end));
    for (uint64_t round = 0; round < setting("JOBSHELL_STRESS_ROUNDS", 4); ++round) {
        INFO("seed " << seed << ", round " << round);
        Process root =
            job.start(job.acting(8, "litter ready init loop", {"-o", "kill-timeout=100ms"}));
        root.wait_for_out("ready", 1 + random() % 8);
        const auto strike = [&](int signal) {
            std::this_thread::sleep_for(std::chrono::microseconds(random() % 20'000));
            const std::vector<pid_t> pids = victims_in(job);
            const pid_t pid = pids.at(random() % pids.size());
            kill(pid, signal);
            return pid;
        };
        std::vector<pid_t> stopped;
        for (unsigned stops = random() % 3; stops > 0; --stops)
            stopped.push_back(strike(SIGSTOP));
        const pid_t victim = strike(SIGKILL);
        for (const pid_t pid : stopped)
            if (proc_status(pid, "Name") == "jobshell") // a stopped task is jobshell's to end
                kill(pid, SIGCONT);

        const Result result = root.wait();
        REQUIRE(result.signalled == (victim == root.pid()));
        REQUIRE((result.status == 128 + SIGKILL || result.status == 125));
        if (!result.signalled)
            REQUIRE_THAT(own_words(result.err), Contains("killed by SIGKILL") ||
                                                    Contains("lost contact") ||
                                                    Contains("cannot start jobshell"));
        REQUIRE(job.leftovers() == "");
    }
}

} // namespace jobshell::test
