#include "bench/tournament.hpp"

#include "bench/contender.hpp"
#include "bench/programs.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace jobshell::bench {
namespace {

// One line that is rewritten on a terminal; elsewhere, a line for each case.
class Progress {
public:
    explicit Progress(bool quiet)
        : live_(!quiet && isatty(STDERR_FILENO)), plain_(!quiet && !live_) {}
    ~Progress() { show(""); }

    void start_case(size_t number, size_t count, const Case& what) {
        heading_ = fmt::format("[{}/{}] {}", number, count, printable(what.title()));
        if (plain_)
            write_all(STDERR_FILENO, heading_ + "\n");
    }
    void start_turn(uint32_t turn, const std::string& launcher) const {
        show(fmt::format("{}: turn {}, {}", heading_, turn, printable(launcher)));
    }

private:
    void show(std::string_view line) const {
        if (!live_)
            return;
        write_all(STDERR_FILENO, "\r\033[K");
        write_all(STDERR_FILENO, line.substr(0, 79));
    }

    bool live_;
    bool plain_;
    std::string heading_;
};

bool needs_shared_files(const Case& what) {
    return what.runs_mpi() && !what.hosts.empty();
}

class Tournament {
public:
    Tournament(const Settings& settings, const std::vector<Launcher>& launchers,
               const Environment& environment, Runner& runner)
        : settings_(settings), launchers_(launchers), environment_(environment), runner_(runner),
          wanted_(settings.cases()),
          programs_(std::any_of(wanted_.begin(), wanted_.end(), needs_shared_files)),
          progress_(settings.quiet) {}

    std::vector<Comparison> run() {
        std::vector<Case> cases;
        const std::vector<std::string> mpis = build_hellos();
        for (Case what : wanted_)
            for (const std::string& mpi : what.runs_mpi() ? mpis : std::vector{what.mpi}) {
                what.mpi = mpi;
                cases.push_back(what);
            }
        std::erase_if(cases, [&](const Case& what) { return contenders_for(what).empty(); });

        std::vector<Comparison> comparisons;
        for (const Case& what : cases) {
            progress_.start_case(comparisons.size() + 1, cases.size(), what);
            comparisons.push_back(compare(what));
        }
        return comparisons;
    }

private:
    // Returns the launchers whose MPI could build hello.c.
    std::vector<std::string> build_hellos() {
        std::vector<std::string> mpis;
        if (std::ranges::none_of(wanted_, &Case::runs_mpi))
            return mpis;
        for (const Launcher& launcher : launchers_) {
            if (launcher.family != Launcher::Family::open_mpi &&
                launcher.family != Launcher::Family::hydra)
                continue;
            if (const auto problem = programs_.build_hello(launcher, environment_, runner_))
                fmt::print(stderr, "jobshell-bench: no hello for {}: {}\n", launcher.name,
                           *problem);
            else
                mpis.push_back(launcher.name);
        }
        return mpis;
    }

    std::vector<Contender> contenders_for(const Case& what) const {
        Environment environment = environment_;
        if (what.hosts.empty())
            environment["TMPDIR"] = programs_.temporary_directory();
        std::vector<Contender> contenders;
        for (const Launcher& launcher : launchers_) {
            if (!launcher.takes_part_in(what, environment))
                continue;
            const auto program = programs_.words(what, launcher.side(), settings_.budget);
            contenders.emplace_back(what, launcher, launcher.command(what, program, environment));
        }
        return contenders;
    }

    Comparison compare(const Case& what) {
        std::vector<Contender> contenders = contenders_for(what);
        for (uint32_t turn = 1; turn <= settings_.turns; ++turn)
            for (Contender& contender : contenders) {
                progress_.start_turn(turn, contender.name());
                contender.take_turn(runner_, settings_);
            }
        Comparison comparison{what};
        for (const Contender& contender : contenders)
            comparison.entries.push_back(contender.result());
        return comparison;
    }

    const Settings& settings_;
    const std::vector<Launcher>& launchers_;
    const Environment& environment_;
    Runner& runner_;
    std::vector<Case> wanted_;
    Programs programs_;
    Progress progress_;
};

} // namespace

std::vector<Comparison> run_tournament(const Settings& settings,
                                       const std::vector<Launcher>& launchers,
                                       const Environment& environment, Runner& runner) {
    return Tournament(settings, launchers, environment, runner).run();
}

} // namespace jobshell::bench
