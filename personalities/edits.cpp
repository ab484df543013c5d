#include "personalities/edits.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <set>

namespace jobshell {
namespace {

std::string value_for(const Edit& edit, const TaskFacts& task) {
    if (!edit.templated)
        return edit.value;
    return edit.built_in ? fill_built_in_template(edit.value, task)
                         : fill_variable_template(edit.value, task);
}

void remove_matching(Environment& environment, const std::string& glob) {
    if (glob.find_first_of(glob_characters) == std::string::npos)
        environment.erase(glob); // fast path: an outer launcher has many variables to remove
    else
        std::erase_if(environment, [&](const auto& variable) {
            return fnmatch(glob.c_str(), variable.first.c_str(), 0) == 0;
        });
}

bool edits_a_list(const Edit& edit) {
    return edit.action == Edit::Action::prepend || edit.action == Edit::Action::append;
}

void apply_edit(Environment& environment, const Edit& edit, const TaskFacts& task) {
    if (edit.action == Edit::Action::remove) {
        remove_matching(environment, edit.name);
        return;
    }
    const std::string value = value_for(edit, task);
    if (value.empty() && (edit.built_in || edits_a_list(edit)))
        return;
    const auto [entry, is_new] = environment.try_emplace(edit.name, value);
    std::string& current = entry->second;
    if (is_new || edit.action == Edit::Action::set_default)
        return;
    // An empty entry would add the working directory to a search path.
    if (edit.action == Edit::Action::set || current.empty())
        current = value;
    else
        current =
            edit.action == Edit::Action::prepend ? value + ":" + current : current + ":" + value;
}

} // namespace

Environment apply_edits(Environment environment, const std::vector<Edit>& edits,
                        const TaskFacts& task) {
    for (const bool of_lists : {false, true})
        for (const Edit& edit : edits)
            if (edits_a_list(edit) == of_lists)
                apply_edit(environment, edit, task);
    return environment;
}

AppEnvironment::AppEnvironment(const Environment& inherited, const std::vector<Edit>& edits)
    : shared_(apply_edits(inherited, edits, {})) {
    std::set<std::string> names;
    for (const Edit& edit : edits)
        if (edit.templated && edit.value.find("{{") != std::string::npos)
            names.insert(edit.name);
    for (const std::string& name : names) {
        shared_.erase(name);
        if (const auto variable = inherited.find(name); variable != inherited.end())
            varying_.insert(*variable);
    }
    for (const Edit& edit : edits)
        if (edit.action == Edit::Action::remove || names.contains(edit.name))
            varying_edits_.push_back(edit);
}

void AppEnvironment::add(const std::vector<Edit>& edits) {
    for (const Edit& edit : edits) {
        if (std::ranges::count(varying_edits_, edit.name, &Edit::name) > 0 &&
            !shared_.contains(edit.name))
            varying_edits_.push_back(edit);
        else
            apply_edit(shared_, edit, {});
    }
}

std::vector<std::string> AppEnvironment::assignments(const TaskFacts& task,
                                                     const Environment& rank_variables) const {
    Environment own = rank_variables;
    own.merge(apply_edits(varying_, varying_edits_, task));
    std::vector<std::string> texts = jobshell::assignments(own);
    texts.reserve(texts.size() + shared_.size());
    for (const auto& [name, value] : shared_)
        if (!rank_variables.contains(name))
            texts.emplace_back(name).append("=").append(value);
    return texts;
}

std::optional<std::string> AppEnvironment::lookup(const TaskFacts& task,
                                                  std::string_view name) const {
    if (std::optional<std::string> value = jobshell::lookup(shared_, name))
        return value;
    return jobshell::lookup(apply_edits(varying_, varying_edits_, task), name);
}

} // namespace jobshell
