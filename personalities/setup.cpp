#include "personalities/setup.hpp"

#include <fnmatch.h>

#include <algorithm>

namespace jobshell {
namespace {

Edit::Action action_of(const SitePersonality::Variable& variable) {
    using Site = SitePersonality::Variable::Action;
    switch (variable.action) {
    case Site::unset:
        return Edit::Action::remove;
    case Site::set_default:
        return Edit::Action::set_default;
    case Site::prepend:
        return Edit::Action::prepend;
    case Site::set:
        break;
    }
    return Edit::Action::set;
}

} // namespace

void Setup::set(const std::string& name, const std::string& value) {
    edits.push_back({Edit::Action::set, name, value, origin});
}

void Setup::set_default(const std::string& name, const std::string& value) {
    edits.push_back({Edit::Action::set_default, name, value, origin});
}

void Setup::prepend(const std::string& name, const std::string& value) {
    edits.push_back({Edit::Action::prepend, name, value, origin});
}

void Setup::append(const std::string& name, const std::string& value) {
    edits.push_back({Edit::Action::append, name, value, origin});
}

void Setup::set_per_task(const std::string& name, const std::string& value) {
    edits.push_back({Edit::Action::set, name, value, origin, true, true});
}

void Setup::default_per_task(const std::string& name, const std::string& value) {
    edits.push_back({Edit::Action::set_default, name, value, origin, true, true});
}

void Setup::set_rank_variable(const std::string& name, const std::string& value) {
    rank_edits.push_back({Edit::Action::set, name, value, origin, true, true});
}

void Setup::remove(const Environment& inherited, std::initializer_list<const char*> globs) {
    for (const std::string_view glob : globs) {
        const std::string_view stem = glob.substr(0, glob.find_first_of(glob_characters));
        for (auto variable = inherited.lower_bound(stem);
             variable != inherited.end() && variable->first.starts_with(stem); ++variable)
            if (fnmatch(std::string(glob).c_str(), variable->first.c_str(), 0) == 0)
                remove(variable->first);
    }
}

void Setup::remove(const std::string& name) {
    std::string glob;
    for (const char letter : name) {
        if (glob_characters.find(letter) != std::string_view::npos)
            glob += '\\';
        glob += letter;
    }
    edits.push_back({Edit::Action::remove, glob, "", origin});
}

void Setup::limit(int resource, uint64_t soft, bool is_minimum) {
    std::erase_if(limits, [&](const Limit& earlier) { return earlier.resource == resource; });
    limits.push_back({resource, soft, origin, is_minimum});
}

void Setup::add(const SitePersonality& table) {
    const std::string who = "personality " + table.name + ", ";
    for (const SitePersonality::Variable& variable : table.variables) {
        const Edit::Action action = action_of(variable);
        // A later default replaces an earlier one. Otherwise the earlier would be applied first,
        // and win.
        if (action == Edit::Action::set_default)
            std::erase_if(edits, [&](const Edit& earlier) {
                return earlier.action == action && earlier.name == variable.name;
            });
        // A site's table also overrides a built-in personality's rank variables.
        if (action == Edit::Action::set || action == Edit::Action::remove)
            std::erase_if(rank_edits, [&](const Edit& earlier) {
                return fnmatch(variable.name.c_str(), earlier.name.c_str(), 0) == 0;
            });
        edits.push_back({action, variable.name, variable.value, who + variable.place, true});
    }
    for (const SitePersonality::Rlimit& rlimit : table.rlimits) {
        origin = who + rlimit.place;
        limit(rlimit.resource, rlimit.soft, false);
    }
}

} // namespace jobshell
