#include "harness/job.hpp"

#include "support/text.hpp"

namespace jobshell::test {
namespace {

Words options_for(FrontEnd front_end) {
    switch (front_end) {
    case FrontEnd::native:
        return {"-o", "pmix=native"};
    case FrontEnd::openpmix:
        return {"-o", "pmix=openpmix"};
    case FrontEnd::pmi:
        return {"-o", "pmix=off", "-o", "pmi=on"};
    default:
        return {};
    }
}

} // namespace

FrontEnd each_front_end() {
    return GENERATE(FrontEnd::native, FrontEnd::openpmix, FrontEnd::pmi);
}

FrontEnd each_pmix_front_end() {
    return GENERATE(FrontEnd::native, FrontEnd::openpmix);
}

Mpi each_mpi() {
    return GENERATE(from_range(all_mpis()));
}

Mpi each_mpi_of(const Words& names) {
    return mpi(GENERATE_REF(from_range(names)));
}

Job::Job(FrontEnd chosen, Place place)
    : front_end(chosen), across_nodes(place == Place::anywhere && in_cluster()),
      description_(Catch::MessageBuilder("INFO", CATCH_INTERNAL_LINEINFO, Catch::ResultWas::Info)
                   << (across_nodes ? "across nodes " : "on one node ")
                   << join(options_for(chosen), " ")) {}

Job::~Job() {
    if (std::uncaught_exceptions() == 0)
        CHECK(leftovers() == "");
}

Words Job::launcher(int ranks) {
    Words words = local_wrapper_ + Words{jobshell_path()} + options_for(front_end);
    if (!across_nodes)
        return words;
    ranks_per_node_ = std::max(2, (ranks + 3) / 4);
    const std::string hosts = "n[1-4]:" + std::to_string(ranks_per_node_);
    return words + Words{"-o", "tree-fanout=2", "-H", hosts}; // four nodes make two levels
}

Words Job::command(int ranks, const Words& rest) {
    return launcher(ranks) + Words{"-n", std::to_string(ranks)} + rest;
}

Words Job::running_bash(int ranks, const std::string& text, const Words& options) {
    return command(ranks, options + Words{"bash", "-c", text});
}

Words Job::actor(const std::string& steps) const {
    return Words{program(front_end == FrontEnd::pmi ? "actor.pmi" : "actor.pmix")} +
           split(steps, ' ');
}

Words Job::acting(int ranks, const std::string& steps, const Words& options) {
    return command(ranks, options + actor(steps));
}

Result Job::act(int ranks, const std::string& steps, const Words& options) {
    return run(acting(ranks, steps, options));
}

void Job::wrap_shells(const std::string& bash_text) {
    const std::string wrapper = script("wrapper", "cd " + path() + "\n" + bash_text);
    if (!across_nodes) {
        local_wrapper_ = {wrapper};
        return;
    }
    const std::string remote =
        script("remote", "exec " + wrapper + " " + jobshell_path() + " \"$@\"");
    script("bin/ssh", "exec /usr/bin/ssh \"${@/'" + jobshell_path() + "'/" + remote + "}\"");
}

std::string Job::host_of(int rank) const {
    return across_nodes ? "n" + std::to_string(rank / ranks_per_node_ + 1) : host_name();
}

std::string Job::name_of(int rank) const {
    return "rank " + std::to_string(rank) + " on " + host_of(rank);
}

pid_t pid_of(const Process& job, int rank) {
    const std::string label = "rank " + std::to_string(rank) + " pid ";
    const size_t at = job.out().find(label);
    REQUIRE(at != std::string::npos);
    return std::stoi(job.out().substr(at + label.size()));
}

std::string own_words(const std::string& err) {
    std::string text;
    for (const std::string& line : lines(err))
        if (line.starts_with("jobshell:"))
            text += line + "\n";
    return text;
}

Words from_each_rank(int ranks, const std::string& pattern) {
    std::string text;
    for (int rank = 0; rank < ranks; ++rank)
        text += join(split(pattern, '#'), std::to_string(rank)) + "\n";
    return sorted_lines(text);
}

std::string await(const std::string& file) {
    return "until [ -e " + file + " ]; do sleep 0.01; done";
}

} // namespace jobshell::test
