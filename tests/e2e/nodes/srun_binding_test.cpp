// The CPUs that srun gives tasks, where Slurm takes each node for a synthetic one.

#include "harness/job.hpp"
#include "support/text.hpp"

#include <nlohmann/json.hpp>

#include <random>

namespace jobshell::test {
namespace {

// "0-1,4" is 0x13.
uint64_t mask_of(const std::string& cpus) {
    uint64_t mask = 0;
    for (const std::string& range : split(cpus, ','))
        for (int cpu = std::stoi(range); cpu <= std::stoi(range.substr(range.find('-') + 1)); ++cpu)
            mask |= uint64_t{1} << cpu;
    return mask;
}

Words steps_to_compare() {
    Words steps{"-n2", "-n8", "-n16"};
    std::mt19937 random(7);
    const auto one_of = [&](std::string_view choices) {
        const Words words = split(choices, '|');
        return words[random() % words.size()];
    };
    while (steps.size() < 18) {
        std::string step = one_of("-n2|-n4|-n8|-n2 -c2|-n4 -c2|-n8 -c2|-n2 -c4|-n4 -c4|-n2 -c8");
        step += " --cpu-bind=" + one_of("cores|threads");
        steps.push_back(step + one_of(" | -m block:block| -m block:cyclic"));
    }
    return steps;
}

} // namespace

TEST_CASE("as srun, tasks get the CPUs that srun gives them", "[cluster]") {
    Job job;
    job.environment["LINK"] = build_dir() + "/lib/jobshell/slurm/bin/srun";
    const Words steps = steps_to_compare();
    job.write("steps", join(steps, "\n") + "\n");
    job.script("batch", R"(while read -r step; do
            n=$((n + 1))
            srun $step printenv SLURM_CPU_BIND_LIST < /dev/null > real.$n
            HWLOC_SYNTHETIC='pack:2 core:4 pu:2' \
                $LINK --dry-run=json --report-bindings $step true > link.$n
        done < steps; touch done)");
    REQUIRE(job.bash("sbatch --quiet -N1 --exclusive ./batch && " + await("done")).status == 0);
    for (size_t index = 0; index < steps.size(); ++index) {
        INFO(steps[index]);
        const std::string number = std::to_string(index + 1);
        std::vector<uint64_t> expected;
        for (const std::string& mask : split(lines(job.read("real." + number)).at(0), ','))
            expected.push_back(std::stoull(mask, nullptr, 16));
        const auto plan = nlohmann::json::parse(job.read("link." + number));
        std::vector<uint64_t> planned;
        for (const auto& task : plan["placement"])
            planned.push_back(mask_of(task["cpus"]));
        CHECK(planned == expected);
    }
}

} // namespace jobshell::test
