#include "personalities/front_ends.hpp"

#include "personalities/client_copy.hpp"
#include "support/error.hpp"

#include <elf.h>
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

namespace jobshell {
namespace {

namespace fs = std::filesystem;

constexpr const char* libpmix = "libpmix.so.2";

// Open MPI 3 and 4 reach PMIx through a plug-in, which either links libpmix or has a client
// inside, under other symbol names.
std::vector<fs::path> pmix_plugins(const Library& mpi) {
    std::error_code absent;
    const fs::path directory = fs::canonical(mpi.path, absent).parent_path();
    std::vector<fs::path> plugins;
    for (const char* folder : {"openmpi", "openmpi/lib/openmpi3", "spectrum_mpi"}) {
        for (const auto& entry : fs::directory_iterator(directory / folder, absent)) {
            const std::string name = entry.path().filename();
            if ((name.starts_with("mca_pmix_ext") || name.starts_with("mca_pmix_pmix")) &&
                name.ends_with(".so"))
                plugins.push_back(entry.path());
        }
    }
    return plugins;
}

void rule_out_native(Needs& needs, const std::string& reason) {
    needs.against_native = reason;
    needs.native_impossible = true;
}

void open_plugins(Needs& needs, const Library& mpi, LinkMap& links) {
    const std::vector<fs::path> plugins = pmix_plugins(mpi);
    for (const fs::path& plugin : plugins)
        links.open(plugin, mpi);
    if (!plugins.empty() && links.find(libpmix) == nullptr)
        rule_out_native(needs, "brings its own PMIx client, " + plugins[0].filename().native());
}

void find_own_pmix(Needs& needs, const Personality& applied, const Library* mpi, LinkMap& links) {
    if (links.find(libpmix) == nullptr && mpi != nullptr && !mpi->path.empty())
        open_plugins(needs, *mpi, links);
    const Library* pmix = links.find(libpmix);
    // PAMI opens the libpmix in Spectrum's root.
    if (pmix == nullptr && &applied == &spectrum_personality) {
        pmix = &links.open(libpmix, mpi != nullptr ? *mpi : links.program());
        if (pmix->rule == Rule::cache || pmix->rule == Rule::system)
            return;
    }
    if (pmix == nullptr || pmix->path.empty())
        return;

    // PMIx 2 to 6 share a soname, but pmix_value_t grew in version 3. PMIx_IOF_pull marks 3 and
    // later.
    const std::vector<Symbol> marks = dynamic_symbols(pmix->path, {"PMIx_Init", "PMIx_IOF_pull"});
    if (!marks.empty() && std::ranges::count(marks, "PMIx_IOF_pull", &Symbol::name) == 0)
        rule_out_native(needs, "uses PMIx 2.x");
}

void examine_program(Needs& needs, const JobFacts& job, const LinkMap& links) {
    for (const Symbol& symbol : dynamic_symbols(links.program().path, {"PMIx_"}))
        if (!symbol.defined && std::ranges::count(job.refused_calls, symbol.name) > 0)
            needs.against_native = "calls " + symbol.name + ", which the native client refuses";
    // A static program matters only beside other apps. Alone it may be a wrapper, and all its tasks
    // then start the same client.
    const ElfFile& elf = links.program().elf;
    if (job.apps.size() > 1 && elf.architecture.first != ELFCLASSNONE && elf.interpreter.empty())
        needs.against_native = "is static, so it could not meet apps that use the native client";
    if (links.is_setuid())
        rule_out_native(needs, "is setuid, so it ignores a preload");
    if (!needs.takes_preload)
        rule_out_native(needs, "is a 32-bit program");
}

// A program such as hostname. Go's runtime makes system calls by itself, but needs threads.
bool runs_no_other_code(const Library& program) {
    return program.elf.needed == std::vector<std::string>{"libc.so.6"} &&
           dynamic_symbols(program.path, {"exec", "fexec", "posix_spawn", "system", "popen",
                                          "wordexp", "dl", "syscall", "pthread_create"})
               .empty();
}

const Needs* first_with(const std::vector<Needs>& needs, bool Needs::*property) {
    const auto found = std::ranges::find_if(needs, property);
    return found == needs.end() ? nullptr : &*found;
}

// Without the server that it needs, each task would run as a singleton and exit 0.
void refuse_singletons(const Options& options, const JobFacts& job, const std::vector<Needs>& all) {
    if (options.mpi == "none" || (job.apps.size() == 1 && job.apps[0].tasks == 1))
        return;
    for (const Needs& needs : all) {
        const bool served = (needs.pmix && options.pmix != PmixChoice::off) ||
                            (needs.pmi && options.pmi != PmiChoice::off);
        if (needs.certain && !served)
            throw Error(fmt::format("-o {}=off, but {} {}, whose tasks would not form one job; to "
                                    "run it all the same, add -o mpi=none",
                                    needs.pmix ? "pmix" : "pmi", needs.program, needs.reason));
    }
}

// Why the job should not use the native client; empty if it may.
std::string obstacle_to_native(const std::vector<Needs>& all, bool forced) {
    for (const Needs& needs : all)
        if (forced ? needs.native_impossible : !needs.against_native.empty())
            return needs.program + " " + needs.against_native;
    return "";
}

// Returns the reason for the choice.
std::string choose_pmix(const Options& options, const std::vector<Needs>& all,
                        FrontEnds& front_ends) {
    if (options.pmix == PmixChoice::off)
        return "-o pmix=off";
    const Needs* user = first_with(all, &Needs::pmix);
    if (options.pmix == PmixChoice::automatic && user == nullptr)
        return "";
    front_ends.openpmix = true; // also beside native, for a client that the preload does not reach
    if (options.pmix == PmixChoice::openpmix)
        return "-o pmix=openpmix";

    const bool forced = options.pmix == PmixChoice::native;
    std::string obstacle = obstacle_to_native(all, forced);
    if (forced && !obstacle.empty())
        throw Error("-o pmix=native, but " + obstacle + "; use -o pmix=openpmix");
    front_ends.native = obstacle.empty();
    if (!front_ends.native)
        return obstacle;
    return forced ? "-o pmix=native" : user->program + " " + user->reason;
}

std::string choose_pmi(const Options& options, const std::vector<Needs>& all,
                       FrontEnds& front_ends) {
    const Needs* user = first_with(all, &Needs::pmi);
    if (options.pmi != PmiChoice::automatic) {
        front_ends.pmi = options.pmi == PmiChoice::on;
        return front_ends.pmi ? "-o pmi=on" : "-o pmi=off";
    }
    front_ends.pmi = user != nullptr;
    return front_ends.pmi ? user->program + " " + user->reason : "";
}

bool gets_preload(const Options& options, const FrontEnds& front_ends, const Needs& needs) {
    if (front_ends.native && (needs.pmix || !needs.certain || options.pmix == PmixChoice::native))
        return true;
    // The preload also holds the crash handler, which known MPI programs get by default.
    if (needs.certain && options.stacks == StacksChoice::automatic &&
        options.pmix != PmixChoice::openpmix)
        return true;
    // The preload also redirects an MPI to PMI_PORT. But -o pmix=openpmix must turn the preload
    // off.
    return front_ends.pmi && needs.may_lose_pmi_fd &&
           !(needs.pmix && options.pmix == PmixChoice::openpmix);
}

void add_preload(const JobFacts& job, const Needs& needs, AppChoice& app) {
    Setup setup{.origin = "native PMIx client"};
    // For a program whose own __asan_default_options hides the preload's.
    setup.prepend("ASAN_OPTIONS", "verify_asan_link_order=0");
    setup.prepend("LD_PRELOAD", job.native_client);
    if (needs.may_be_container_runtime || !can_be_preloaded(job.native_client)) {
        setup.edits.back().copied = true;
        setup.edits.back().origin += ", from a copy in the job's directory";
    }
    // Unbuffered, Python drops the rest of a write that a signal cuts short. The preload mends
    // that.
    setup.origin = "so that a crash loses no output";
    if (!job.stdout_is_terminal)
        setup.set_default("PYTHONUNBUFFERED", "1");
    app.edits.insert(app.edits.end(), setup.edits.begin(), setup.edits.end());
}

} // namespace

Needs needs_of(const JobFacts& job, const AppFacts& app, const Personality& applied,
               const FoundMpi& found, LinkMap& links) {
    Needs needs{.program = printable(app.argv.at(0))};
    const bool links_pmix = links.find(libpmix) != nullptr;
    const Personality& mpi = found.personality != nullptr ? *found.personality : applied;
    needs.certain = found.personality != nullptr || links_pmix;
    needs.takes_preload = links.program().elf.architecture.first != ELFCLASS32;
    needs.may_be_container_runtime = !needs.certain && !runs_no_other_code(links.program());
    needs.pmix = links_pmix || mpi.protocol == Protocol::pmix;
    needs.pmi = mpi.protocol == Protocol::pmi;

    if (found.personality != nullptr) {
        needs.reason = std::string("uses ") + mpi.title;
    } else if (links_pmix) {
        needs.reason = fmt::format("links {}", libpmix);
    } else if (mpi.protocol != Protocol::unknown) {
        needs.reason = std::string("is to be run as ") + mpi.title;
        needs.pmi |= &applied == &spectrum_personality; // Spectrum may be a guess, so keep PMI
    } else {
        needs.reason = "shows no MPI or PMIx library";
        needs.pmi = true;
        needs.pmix = &applied != &no_personality;
    }
    needs.may_lose_pmi_fd = needs.pmi && !needs.certain && &applied != &no_personality;
    if (needs.pmix) {
        examine_program(needs, job, links);
        find_own_pmix(needs, applied, found.library, links);
    }
    return needs;
}

void choose_front_ends(const Options& options, const JobFacts& job, const std::vector<Needs>& needs,
                       Choice& choice) {
    refuse_singletons(options, job, needs);
    std::vector<std::string> reasons{choose_pmix(options, needs, choice.front_ends),
                                     choose_pmi(options, needs, choice.front_ends)};
    std::erase(reasons, "");
    reasons.erase(std::unique(reasons.begin(), reasons.end()), reasons.end());
    choice.why = join(reasons, "; ");

    for (size_t app = 0; app < needs.size(); ++app)
        if (needs[app].takes_preload && gets_preload(options, choice.front_ends, needs[app]))
            add_preload(job, needs[app], choice.apps[app]);
}

} // namespace jobshell
