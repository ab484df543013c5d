#include "shell/inspect/findings.hpp"

#include "support/wire.hpp"

namespace jobshell::inspect {

void Findings::note(const RankSet& ranks, const std::string& text) {
    if (!ranks.empty())
        notes[text] = united(notes[text], ranks);
}

void Findings::note_exited(Query query, std::span<const Task> tasks) {
    std::vector<Rank> ranks;
    for (const Task& task : tasks) {
        if (query == Query::status)
            statuses.push_back({task.rank, task.pid, task.pid, "exited"});
        else
            ranks.push_back(task.rank);
    }
    note(RankSet(ranks), "exited");
}

void Findings::merge(const Findings& other) {
    stacks.merge(other.stacks);
    statuses.insert(statuses.end(), other.statuses.begin(), other.statuses.end());
    for (const auto& [text, ranks] : other.notes) {
        if (!ranks.valid_for(max_job_ranks))
            throw wire::Malformed();
        note(ranks, text);
    }
}

} // namespace jobshell::inspect
