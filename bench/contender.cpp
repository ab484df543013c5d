#include "bench/contender.hpp"

#include "support/error.hpp"

#include <fmt/core.h>

namespace jobshell::bench {

Contender::Contender(Case what, const Launcher& launcher, Command command)
    : case_(std::move(what)), command_(std::move(command)), entry_{launcher.name, launcher.side(),
                                                                   join(command_.words, " ")} {}

void Contender::take_turn(Runner& runner, const Settings& settings) {
    const auto end = std::chrono::steady_clock::now() + settings.budget;
    // A sweep runs many launches, so its time limit grows with their number.
    const Duration limit = settings.time_limit * (1 + case_.jobs / 50);
    while (entry_.status == LauncherResult::Status::ok) {
        const Outcome outcome = runner.run(command_, settings.budget + limit);
        if (outcome.timed_out) {
            entry_.status = LauncherResult::Status::hung;
            entry_.problem = "ended after " + duration_text(limit);
            return;
        }
        try {
            record(outcome);
        } catch (const Error& wrong) {
            entry_.status = LauncherResult::Status::failed;
            entry_.problem = wrong.what();
        }
        if (std::chrono::steady_clock::now() >= end)
            return;
    }
}

LauncherResult Contender::result() const {
    LauncherResult entry = entry_;
    entry.time = summarize(samples_);
    return entry;
}

// Throws if the launch did not do the work.
void Contender::record(const Outcome& outcome) {
    if (!outcome.succeeded())
        throw Error(outcome.complaint());
    switch (case_.work) {
    case Work::hello:
        if (outcome.output.find(fmt::format("hello from {} ranks\n", case_.ranks)) ==
            std::string::npos)
            throw Error("the ranks did not form one job");
        [[fallthrough]];
    case Work::launch:
        return samples_.push_back(outcome.seconds);
    case Work::output:
        if (outcome.output_bytes != case_.bytes * case_.ranks)
            throw Error(fmt::format("{} bytes of {} arrived", outcome.output_bytes,
                                    case_.bytes * case_.ranks));
        return samples_.push_back(outcome.output_seconds);
    default:
        return record_probe_samples(outcome.output);
    }
}

void Contender::record_probe_samples(const std::string& output) {
    const size_t earlier = samples_.size();
    for (const std::string& line : split(output, '\n')) {
        const std::vector<std::string> words = split(line, ' ');
        if (words.size() < 4 || words[0] != "samples")
            continue;
        entry_.protocol = words[1] == "-" ? "" : printable(words[1]);
        entry_.batch = std::max<unsigned>(entry_.batch, parse_unsigned(words[2]).value_or(1));
        for (size_t at = 3; at < words.size(); ++at)
            if (const double nanoseconds = std::strtod(words[at].c_str(), nullptr); nanoseconds > 0)
                samples_.push_back(nanoseconds / 1e9);
    }
    if (samples_.size() == earlier)
        throw Error("the probe reported nothing");
}

} // namespace jobshell::bench
