#include "personalities/choice.hpp"

#include "personalities/front_ends.hpp"
#include "personalities/mpis/mpitrampoline.hpp"
#include "personalities/outer_launcher.hpp"
#include "personalities/prefix.hpp"
#include "personalities/program.hpp"
#include "personalities/shared_container.hpp"
#include "support/error.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <memory>

namespace jobshell {
namespace {

void append(std::vector<Edit>& edits, const std::vector<Edit>& more) {
    edits.insert(edits.end(), more.begin(), more.end());
}

// Works out one app's personality. That depends on the libraries, which depend on the environment,
// which personalities edit; so it looks again after each step that changes what the loader reads.
class AppChooser {
public:
    AppChooser(const Config& config, const JobFacts& job, const AppFacts& app)
        : config_(config), job_(job), app_(app), before_(scrub_outer_launcher(job.inherited)),
          prefix_(prefix_edits(app.prefix)) {
        for (const Edit& edit : app.user_edits)
            (edit.action == Edit::Action::remove ? before_ : after_).push_back(edit);
    }

    Needs choose(AppChoice& choice, std::vector<std::string>& warnings);

private:
    std::vector<Edit> all_edits(const Setup& setup) const;
    void look(const Setup& setup);
    std::optional<std::string> detect_site_personality(std::string& name) const;
    std::optional<std::string> why_spectrum(Setup& setup) const;
    void look_through_trampoline(const std::string& base, Setup& setup);
    void preload_for_trampoline(Setup& setup);
    const Personality& built_in_for(const std::string& base) const;
    void add_site_table(std::string_view name, Setup& setup) const;
    std::string add_wrapped_tables(Setup& setup) const;
    void check_ulfm() const;
    std::string what_libraries_show() const;

    const Config& config_;
    const JobFacts& job_;
    const AppFacts& app_;
    std::vector<Edit> before_; // the personality's edits
    std::vector<Edit> after_;
    std::vector<Edit> prefix_;

    std::string name_; // of the personality that was asked for or detected
    bool trampoline_ = false;

    // As of the last call to look().
    Environment environment_;
    std::vector<std::optional<std::string>> loader_inputs_;
    std::string program_;
    std::unique_ptr<LinkMap> links_;
    std::vector<std::string> wrapper_dependencies_;
    FoundMpi found_;
};

std::vector<Edit> AppChooser::all_edits(const Setup& setup) const {
    std::vector<Edit> edits = before_;
    for (const std::vector<Edit>* more : {&setup.edits, &after_, &setup.rank_edits, &prefix_})
        append(edits, *more);
    return edits;
}

void AppChooser::look(const Setup& setup) {
    environment_ = apply_edits(job_.inherited, all_edits(setup), app_.first_task);
    std::vector inputs{lookup(environment_, "PATH"), lookup(environment_, "LD_LIBRARY_PATH"),
                       lookup(environment_, "LD_PRELOAD")};
    if (trampoline_)
        inputs.push_back(lookup(environment_, "MPITRAMPOLINE_LIB"));
    if (inputs == loader_inputs_)
        return;
    loader_inputs_ = std::move(inputs);
    try {
        program_ = find_program(app_.argv.at(0), lookup(environment_, "PATH"), app_.directory);
    } catch (const Error&) {
        program_.clear(); // the program may exist only on other nodes
    }
    links_ = std::make_unique<LinkMap>(program_, environment_, app_.directory);
    if (trampoline_)
        wrapper_dependencies_ = mpitrampoline::open_wrapper(config_.options, environment_, *links_);
    found_ = find_mpi(*links_);
}

// Returns the reason for the choice. If several personalities match, the last defined wins.
std::optional<std::string> AppChooser::detect_site_personality(std::string& name) const {
    std::optional<std::string> why;
    for (const SitePersonality& table : config_.personalities) {
        for (const std::string& glob : table.detect) {
            if (const Library* library = links_->find(glob.c_str())) {
                name = table.name;
                why = fmt::format("{} matches detect = \"{}\"", printable(library->short_name()),
                                  printable(glob));
            }
        }
    }
    return why;
}

// The reason to use Spectrum for a program that does not link it; nothing if there is none.
std::optional<std::string> AppChooser::why_spectrum(Setup& setup) const {
    if (found_.personality == &spectrum_personality ||
        mpitrampoline::find_library(*links_) != nullptr)
        return std::nullopt;
    if (!job_.has_spectrum_options)
        return found_.library == nullptr && is_spectrum_loaded(environment_)
                   ? std::optional("the environment has Spectrum MPI loaded")
                   : std::nullopt;
    if (found_.library == nullptr || found_.personality == &openmpi_personality)
        return "an option of Spectrum MPI is given";
    setup.warnings.push_back("Spectrum MPI's options have no effect: " + what_libraries_show());
    return std::nullopt;
}

void AppChooser::add_site_table(std::string_view name, Setup& setup) const {
    if (const SitePersonality* table = find_site_personality(config_, name))
        setup.add(*table);
}

// Returns what was left out, for -v.
std::string AppChooser::add_wrapped_tables(Setup& setup) const {
    std::string notes;
    for (const Personality* mpi : wrapped_personalities) {
        const SitePersonality* table = find_site_personality(config_, mpi->name);
        if (table == nullptr)
            continue;
        SitePersonality part = *table;
        const std::vector<std::string> left_out = keep_own_variables(*mpi, part);
        setup.add(part);
        if (!left_out.empty())
            notes += fmt::format("; left out of [personality.{0}] without -o mpi={0}: {1}",
                                 mpi->name, join(left_out, ", "));
    }
    return notes;
}

void AppChooser::check_ulfm() const {
    if (!job_.fault_tolerant || found_.library == nullptr || found_.library->path.empty())
        return;
    if (found_.personality->protocol != Protocol::pmix ||
        !defines_symbol(found_.library->path, "MPIX_Comm_revoke"))
        throw Error("--with-ft ulfm needs an Open MPI 5 that was built with ULFM, but " +
                    what_libraries_show() + "; --keep-going alone only keeps the job alive");
}

std::string AppChooser::what_libraries_show() const {
    if (program_.empty())
        return "the program is not on this node";
    if (found_.library == nullptr)
        return "the program's libraries show no MPI";
    return fmt::format("{} {} {}'s {}", printable(app_.argv[0]),
                       trampoline_ ? "uses MPItrampoline, which wraps" : "loads",
                       found_.personality->title, printable(found_.library->short_name()));
}

const Personality& AppChooser::built_in_for(const std::string& base) const {
    const Personality* found = found_.personality;
    const Personality* forced = find_personality(base);
    bool fits = base != "mpitrampoline" || trampoline_;
    if (forced != nullptr && found != nullptr && forced != &no_personality)
        fits = forced == found || forced->also_runs == found->name;
    if (!fits)
        throw Error(
            fmt::format("-o mpi={}{} does not fit: {}; use -o mpi={}, or leave the option out",
                        name_, name_ == base ? "" : " (which extends " + base + ")",
                        what_libraries_show(), found != nullptr ? found->name : "auto"));
    if (forced != nullptr)
        return *forced;
    return found != nullptr ? *found : generic_personality;
}

void AppChooser::preload_for_trampoline(Setup& setup) {
    setup.origin = "personality mpitrampoline";
    if (!wrapper_dependencies_.empty())
        setup.prepend("MPITRAMPOLINE_PRELOAD", join(wrapper_dependencies_, ":"));
}

void AppChooser::look_through_trampoline(const std::string& base, Setup& setup) {
    const Options& options = config_.options;
    const bool hides_libraries =
        found_.library == nullptr && links_->find("libpmix.so.2") == nullptr;
    trampoline_ = mpitrampoline::find_library(*links_) != nullptr ||
                  (base == "mpitrampoline" && found_.library == nullptr);
    const bool configured =
        !options.mpitrampoline_lib.empty() || !options.mpitrampoline_path.empty();
    if (base == "none" || (!trampoline_ && !(hides_libraries && configured))) {
        trampoline_ = false;
        return;
    }
    setup.origin = "personality mpitrampoline";
    mpitrampoline::name_wrapper(options, job_.inherited, setup);
    if (trampoline_) {
        add_site_table("mpitrampoline", setup);
        return;
    }
    // A script may start a program that uses MPItrampoline, or any other.
    look(setup);
    if (!environment_.contains("MPITRAMPOLINE_LIB"))
        return;
    try {
        LinkMap links("", environment_, app_.directory);
        wrapper_dependencies_ = mpitrampoline::open_wrapper(options, environment_, links);
    } catch (const Error& error) {
        setup.warnings.emplace_back(error.what());
    }
}

Needs AppChooser::choose(AppChoice& choice, std::vector<std::string>& warnings) {
    Setup setup;
    look(setup);
    name_ = config_.options.mpi;
    std::optional<std::string> why =
        name_ == "auto" ? detect_site_personality(name_) : "-o mpi=" + name_;
    if (name_ == "auto" && (why = why_spectrum(setup)))
        name_ = spectrum_personality.name;
    const std::vector<const SitePersonality*> tables = lineage(config_, name_);
    const std::string base = tables.empty() ? name_ : tables.front()->extends;
    const auto with_site_tables = [&](Setup copy) {
        for (const SitePersonality* table : tables)
            copy.add(*table);
        return copy;
    };
    if (!tables.empty())
        look(with_site_tables(setup));
    look_through_trampoline(base, setup);
    if (trampoline_)
        look(with_site_tables(setup));

    const Personality& built_in = built_in_for(base);
    setup.origin = std::string("personality ") + built_in.name;
    built_in.apply({config_.options, job_, app_, environment_, found_.library}, setup);
    add_site_table(built_in.name, setup);
    const bool wraps_any_mpi = &built_in == &generic_personality || &built_in == &torch_personality;
    const std::string left_out = wraps_any_mpi ? add_wrapped_tables(setup) : "";
    setup = with_site_tables(setup);
    relocate_open_mpi(app_.prefix, found_.personality, setup);
    look(setup);
    preload_for_trampoline(setup);
    check_prefix(app_.prefix, program_, found_.library);
    check_ulfm();
    refuse_shared_container(job_, app_, setup);

    choice.personality = name_ != "auto" ? name_ : trampoline_ ? "mpitrampoline" : built_in.name;
    choice.why = why.value_or(what_libraries_show()) + left_out;
    choice.program = program_;
    if (found_.library != nullptr && !found_.library->path.empty()) {
        choice.mpi_library = found_.library->path;
        choice.library_rule = rule_name(found_.library->rule);
    }
    if (config_.options.tune == TuneChoice::automatic)
        choice.tunable = {built_in.tuning_subjects, choice.mpi_library, job_.native_client};
    choice.edits = all_edits(setup);
    choice.limits = setup.limits;
    choice.reads_topology_file = setup.reads_topology_file && &built_in == found_.personality;
    for (const std::string& warning : setup.warnings)
        if (std::ranges::count(warnings, warning) == 0)
            warnings.push_back(warning);
    return needs_of(job_, app_, built_in, found_, *links_);
}

} // namespace

Choice choose(const Config& config, const JobFacts& job) {
    check_mpi_choice(config);
    Choice choice;
    std::vector<Needs> needs;
    needs.reserve(job.apps.size());
    for (const AppFacts& app : job.apps)
        needs.push_back(
            AppChooser(config, job, app).choose(choice.apps.emplace_back(), choice.warnings));
    choice.offers_topology_file = std::ranges::all_of(choice.apps, &AppChoice::reads_topology_file);
    choose_front_ends(config.options, job, needs, choice);
    return choice;
}

} // namespace jobshell
