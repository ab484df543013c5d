#pragma once

#include "lua-free-config/config.hpp"
#include "personalities/edits.hpp"

#include <initializer_list>

namespace jobshell {

// The edits that personalities ask for. Each edit is attributed to the current `origin`.
struct Setup {
    std::string origin;
    std::vector<Edit> edits;      // -x and -ax win over these
    std::vector<Edit> rank_edits; // these win over -x and -ax
    std::vector<Limit> limits;
    std::vector<std::string> warnings;
    bool reads_topology_file = false; // the one that PMI_hwloc_xmlfile names

    void set(const std::string& name, const std::string& value);
    void set_default(const std::string& name, const std::string& value);
    void prepend(const std::string& name, const std::string& value);
    void append(const std::string& name, const std::string& value);

    // These take a template with built-in facts.
    void set_per_task(const std::string& name, const std::string& value);
    void default_per_task(const std::string& name, const std::string& value);
    void set_rank_variable(const std::string& name, const std::string& value);

    // Makes an edit for each variable that matches, and none for a glob that matches nothing.
    void remove(const Environment& inherited, std::initializer_list<const char*> globs);
    void remove(const std::string& name);

    void limit(int resource, uint64_t soft, bool is_minimum);
    void add(const SitePersonality& table);
};

} // namespace jobshell
