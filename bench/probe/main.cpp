// The program that jobshell-bench starts under every launcher:
//     jobshell-probe init|fence|modex|floor|output RANKS BYTES BUDGET-IN-MS [FLOOR'S-FIRST-HOST]
//     jobshell-probe spawn CHILDREN, which starts: jobshell-probe spawned NAMESPACE
//     jobshell-probe sweep AT-A-TIME JOBS COMMAND...
// It reports in lines of the form "samples PROTOCOL BATCH NANOSECONDS...".
#include "timing.hpp"

#include <cstdio>
#include <cstdlib>
#include <stdexcept>

namespace jobshell::probe {
namespace {

void report(const char* protocol, const Samples& samples) {
    // Short lines, written one by one, survive launchers that mix ranks' output.
    constexpr size_t samples_per_line = 50;
    for (size_t first = 0; first < samples.times.size(); first += samples_per_line) {
        std::printf("samples %s %u", protocol, samples.batch);
        for (size_t at = first; at < std::min(first + samples_per_line, samples.times.size()); ++at)
            std::printf(" %.1f", samples.times[at].count() * 1e9);
        std::printf("\n");
        std::fflush(stdout);
    }
}

void write_lines(size_t bytes) {
    std::string block;
    while (block.size() < 64'000)
        block += std::string(99, 'x') + '\n';
    for (; bytes > 0; bytes -= block.size()) {
        block.resize(std::min(bytes, block.size()));
        if (std::fwrite(block.data(), block.size(), 1, stdout) != 1)
            throw std::runtime_error("cannot write output");
    }
}

std::unique_ptr<Channel> open_offered() {
    if (std::getenv("PMIX_RANK") != nullptr)
        return open_pmix();
    if (std::getenv("PMI_FD") != nullptr)
        return open_pmi();
    throw std::runtime_error("the launcher offers neither PMIx nor PMI-1");
}

std::unique_ptr<Channel> open_floor(unsigned ranks, const char* first_host) {
    return first_host != nullptr ? open_tcp_relay(*open_offered(), first_host, ranks)
                                 : open_shared_memory(ranks);
}

void run(const std::string& work, unsigned ranks, size_t bytes, Seconds budget,
         const char* first_host) {
    if (work == "output")
        return write_lines(bytes);

    const auto start = Clock::now();
    const auto channel = work == "floor" ? open_floor(ranks, first_host) : open_offered();
    Samples samples{{Clock::now() - start}};
    if (channel->size() != ranks)
        throw std::runtime_error("the job's size is " + std::to_string(channel->size()));

    if (work == "modex")
        samples = time_modexes(*channel, bytes, budget);
    else if (work != "init")
        samples = time_fences(*channel, budget);
    // No rank's printing or exit may take a CPU from one that is still being timed.
    channel->collect();
    if (work == "init" || channel->rank() == 0)
        report(channel->protocol(), samples);
    channel->finalize();
}

} // namespace
} // namespace jobshell::probe

int main(int argc, char** argv) {
    try {
        using namespace jobshell::probe;
        const std::string work = argc > 1 ? argv[1] : "";
        if (argc < (work.starts_with("spawn") ? 3 : 5))
            throw std::runtime_error("this program is started by jobshell-bench");
        if (work == "spawn")
            report("PMIx", time_spawn(argv[0], std::stoul(argv[2])));
        else if (work == "spawned")
            answer_spawn(argv[2]);
        else if (work == "sweep")
            report("-", time_sweep(std::stoul(argv[2]), std::stoul(argv[3]), argv + 4));
        else
            run(work, std::stoul(argv[2]), std::stoul(argv[3]),
                std::chrono::milliseconds(std::stoul(argv[4])), argv[5]);
        return 0;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "jobshell-probe: %s\n", error.what());
        return 1;
    }
}
