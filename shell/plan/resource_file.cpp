// jsrun's explicit resource file, or ERF.

#include "shell/placement/turns.hpp"
#include "shell/plan/rank_files.hpp"

#include <fmt/core.h>

namespace jobshell {
namespace {

using Rule = ExplicitSets::Rule;
using Groups = std::vector<std::vector<uint32_t>>;

std::string without_blanks(std::string_view text) {
    return join(split_words(text), "");
}

// "{0-3},{8:4}", where 8:4 is four from 8 on and one group needs no braces; or "*", for no group.
Groups groups_of(std::string text) {
    Groups groups;
    if (text == "*")
        return groups;
    if (text.starts_with('{') && text.ends_with('}'))
        text = text.substr(1, text.size() - 2);
    for (const std::string& group : split(replaced(text, "},{", "|"), '|')) {
        std::vector<std::string> ranges = split(group, ',');
        for (std::string& range : ranges) {
            if (const size_t colon = range.find(':'); colon != std::string::npos) {
                const uint32_t first = rank_file_number(range.substr(0, colon), "a number");
                range =
                    fmt::format("{}-{}", first,
                                first + rank_file_number(range.substr(colon + 1), "a count") - 1);
            }
        }
        groups.push_back(parse_indexes(join(ranges, ",")));
    }
    if (groups.empty())
        throw Error("a list such as {0-3},{4-7} is missing");
    return groups;
}

std::vector<uint32_t> numbers_of(const std::string& text) {
    std::vector<uint32_t> numbers;
    for (const std::vector<uint32_t>& group : groups_of(text))
        numbers.insert(numbers.end(), group.begin(), group.end());
    return numbers;
}

class ResourceFileReader {
public:
    explicit ResourceFileReader(JobRequest& job)
        : file_(job.explicit_sets), placement_(job.placement) {}

    void read_line(std::string_view line) {
        const size_t colon = line.find(':');
        if (colon == std::string_view::npos)
            throw Error("expected a line such as: rank: 0: { host: 1; cpu: {0-3} }");
        const std::string key =
            replaced(lower_case(without_blanks(line.substr(0, colon))), "-", "_");
        const std::string_view rest = line.substr(colon + 1);
        if (key.starts_with("app"))
            file_.programs[rank_file_number(key.substr(3), "an app's number")] =
                option_values::quoted_words(rest);
        else if (key == "rank")
            read_ranked_set(without_blanks(rest));
        else if (parse_unsigned(key))
            read_set(without_blanks(rest), rank_file_number(key, "a count"));
        else
            read_setting(key, lower_case(without_blanks(rest)));
    }

private:
    void read_setting(const std::string& key, const std::string& value) {
        const bool is_rule = value == "allow" || value == "warn" || value == "error";
        const Rule rule = value == "allow"  ? Rule::allow
                          : value == "warn" ? Rule::warn
                                            : Rule::error;
        const auto missing = static_cast<PlacementRequest::Missing>(rule);
        const auto turn = option_values::tasks_per_turn(value);
        if (key == "cpu_index_using" && (value == "logical" || value == "physical"))
            numbering_ =
                value == "logical" ? CpuList::Numbering::hwthreads : CpuList::Numbering::kernel;
        else if (key == "launch_distribution" && turn)
            file_.tasks_per_turn = *turn;
        else if (is_rule && (key == "overlapping_rs" || key == "oversubscribe_cpu"))
            file_.shared_cpus = std::max(file_.shared_cpus, rule);
        else if (is_rule && key == "oversubscribe_gpu")
            file_.shared_gpus = rule;
        else if (is_rule && key == "skip_missing_cpu")
            placement_.missing_cpus = missing;
        else if (is_rule && key == "skip_missing_gpu")
            placement_.missing_gpus = missing;
        else if (!is_rule || !key.ends_with("_mem")) // no set can name memory
            throw Error(fmt::format("'{}: {}' is not supported", printable(key), printable(value)));
    }

    // "RANKS:{FIELDS}:appN"
    void read_ranked_set(const std::string& text) {
        const size_t end = std::min(text.find(":{"), text.size());
        const std::vector<uint32_t> ranks = numbers_of(text.substr(0, end));
        read_set(text.substr(std::min(end + 1, text.size())), ranks.size());
        file_.sets.back().ranks = ranks;
        if (file_.sets.back().hosts.size() != 1)
            throw Error("a line that names its ranks must name one host");
    }

    // "{FIELDS}:appN"
    void read_set(const std::string& text, size_t tasks) {
        const size_t close = text.rfind('}');
        if (!text.starts_with('{') || close == std::string::npos)
            throw Error("a resource set stands between { and }");
        if (tasks == 0 || tasks > max_node_ranks)
            throw Error(fmt::format("a resource set takes 1 to {} tasks", max_node_ranks));
        ExplicitSets::Set& set = file_.sets.emplace_back();
        if (const std::string app = lower_case(text.substr(close + 1)); !app.empty())
            set.app =
                rank_file_number(app.starts_with(":app") ? app.substr(4) : app, "an app's number");
        Groups cpus;
        Pin gpus;
        bool has_host = false;
        for (const std::string& field : split(text.substr(1, close - 1), ';')) {
            const std::string name = lower_case(field.substr(0, field.find(':')));
            const std::string value = field.substr(field.find(':') + 1);
            has_host |= name.starts_with("host");
            if (name == "hostname") {
                set.hosts = {{value}};
            } else if (name == "host" || name == "hosts") {
                for (const uint32_t host : numbers_of(value)) // 0 is the launch node
                    set.hosts.push_back(host == 0 ? RankHost{"localhost"} : RankHost{"", host - 1});
            } else if (name == "cpu") {
                cpus = groups_of(value);
            } else if (name == "gpu") {
                gpus = {.gpus = numbers_of(value), .all_gpus = value == "*"};
            } else if (name == "mem" && value != "*") {
                throw Error("jobshell cannot keep a resource set to a part of the memory; write "
                            "'mem: *', or leave it out");
            } else if (name != "mem" && !field.empty()) {
                throw Error(fmt::format("'{}' is not host, hostname, cpu, gpu or mem",
                                        printable(name, 60)));
            }
        }
        if (!has_host)
            throw Error("the resource set names no host");
        set.pins.assign(tasks, gpus);
        share_out(std::move(cpus), set.pins);
    }

    // Tasks take one group of CPUs each, or else share them all.
    void share_out(Groups groups, std::vector<Pin>& pins) const {
        if (groups.empty())
            groups.emplace_back();
        if (pins.size() > 1 && groups.size() > 1 && groups.size() != pins.size())
            throw Error(fmt::format("{} ranks have {} groups of CPUs", pins.size(), groups.size()));
        for (size_t task = 0; task < pins.size(); ++task)
            for (size_t group = 0; group < groups.size(); ++group)
                if (groups.size() != pins.size() || group == task)
                    pins[task].cpus.push_back({numbering_, groups[group]});
    }

    ExplicitSets& file_;
    PlacementRequest& placement_;
    CpuList::Numbering numbering_ = CpuList::Numbering::hwthreads;
};

struct SetOnHost {
    const ExplicitSets::Set* set;
    RankHost host;
};

struct TaskOfSet {
    const SetOnHost* place = nullptr;
    size_t task = 0;
};

std::vector<SetOnHost> sets_on_hosts(const ExplicitSets& file, size_t host_count) {
    std::vector<SetOnHost> sets;
    size_t tasks = 0;
    for (const ExplicitSets::Set& set : file.sets) {
        const size_t copies = set.hosts.empty() ? host_count : set.hosts.size();
        if ((tasks += copies * set.pins.size()) > max_job_ranks)
            throw Error(fmt::format("{} is over the limit of {} tasks", file.path, max_job_ranks));
        if (set.ranks.empty() != file.sets[0].ranks.empty())
            throw Error(file.path + " must name the ranks in every line, or in none");
        for (uint32_t copy = 0; copy < copies; ++copy)
            sets.push_back({&set, set.hosts.empty() ? RankHost{"", copy} : set.hosts[copy]});
    }
    if (sets.empty())
        throw Error(file.path + " places no rank");
    return sets;
}

std::vector<TaskOfSet> tasks_by_rank(const ExplicitSets& file, const std::vector<SetOnHost>& sets) {
    TaskCounts sizes;
    for (const SetOnHost& place : sets)
        sizes.push_back(place.set->pins.size());
    const uint32_t turn = file.tasks_per_turn == 0 ? max_job_ranks : file.tasks_per_turn;
    const auto dealt = deal_in_turns(sizes, turn);
    std::vector<TaskOfSet> tasks(dealt.size());
    std::vector<size_t> taken(sets.size());
    for (size_t order = 0; order < dealt.size(); ++order) {
        const TaskOfSet task{&sets[dealt[order]], taken[dealt[order]]++};
        const std::vector<uint32_t>& named = task.place->set->ranks;
        const size_t rank = named.empty() ? order : named[task.task];
        if (rank < tasks.size() && std::exchange(tasks[rank], task).place != nullptr)
            throw Error(fmt::format("{}: rank {} is placed twice", file.path, rank));
    }
    for (size_t rank = 0; rank < tasks.size(); ++rank)
        if (tasks[rank].place == nullptr)
            throw Error(fmt::format("{} gives rank {} no place", file.path, rank));
    return tasks;
}

void check_sharing(JobRequest& job, const std::vector<SetOnHost>& sets, Rule rule, bool of_gpus) {
    std::map<std::tuple<std::string, uint32_t, uint32_t>, const SetOnHost*> owners;
    for (size_t index = 0; rule != Rule::allow && index < sets.size(); ++index) {
        const SetOnHost& place = sets[index];
        std::vector<uint32_t> numbers = of_gpus ? place.set->pins[0].gpus : std::vector<uint32_t>();
        for (const Pin& pin : of_gpus ? std::span<const Pin>() : place.set->pins)
            for (const CpuList& list : pin.cpus)
                numbers.insert(numbers.end(), list.indexes.begin(), list.indexes.end());
        for (const uint32_t number : numbers) {
            if (owners.try_emplace({place.host.name, place.host.index, number}, &place)
                    .first->second == &place)
                continue;
            const std::string news =
                fmt::format("{}: two resource sets of one host have {} {}", job.explicit_sets.path,
                            of_gpus ? "GPU" : "CPU", number);
            if (rule == Rule::error)
                throw Error(news);
            if (std::ranges::count(job.warnings, news) == 0)
                job.warnings.push_back(news);
            return;
        }
    }
}

} // namespace

void read_resource_file(JobRequest& job) {
    ExplicitSets& file = job.explicit_sets;
    ResourceFileReader reader(job);
    for_each_host_line(file.path, [&](std::string_view line) { reader.read_line(line); });
    const std::vector<std::string>& typed = job.apps.at(0).argv;
    if (!typed.empty() && !file.programs.empty())
        throw Error(file.path + " names the programs, so the command line must name none");
    file.programs.emplace(0, typed);
    place_explicit_sets(job, 1);
}

// Each run of consecutive ranks with one program is an app, and keeps the file's number for it.
void place_explicit_sets(JobRequest& job, size_t host_count) {
    ExplicitSets& file = job.explicit_sets;
    const std::vector<SetOnHost> sets = sets_on_hosts(file, host_count);
    check_sharing(job, sets, file.shared_cpus, false);
    check_sharing(job, sets, file.shared_gpus, true);
    const AppRequest model = std::exchange(job.apps, {}).at(0);
    job.mapping.rank_hosts.clear();
    job.placement.pins.clear();
    job.placement.pinning = PlacementRequest::Pinning::by_rank;
    for (const auto& [place, task] : tasks_by_rank(file, sets)) {
        job.mapping.rank_hosts.push_back(place->host);
        job.placement.pins.push_back(place->set->pins[task]);
        if (job.apps.empty() || job.apps.back().number != place->set->app) {
            AppRequest& app = job.apps.emplace_back(model);
            app.argv = file.programs[place->set->app];
            app.number = place->set->app;
            app.tasks = 0;
        }
        ++*job.apps.back().tasks;
    }
}

} // namespace jobshell
