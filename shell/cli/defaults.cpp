#include "shell/cli/option_values.hpp"

#include "support/fd.hpp"

#include <fmt/core.h>

namespace jobshell {
namespace {

struct Parameter {
    std::string_view keys; // Open MPI 4's and 5's, space-separated
    const char* option;
    // If false, the variable applies only when called as mpirun, since sites set it for Open MPI.
    bool under_any_name;
};

constexpr Parameter parameters[] = {
    {"plm_rsh_agent orte_rsh_agent plm_ssh_agent", "launcher-exec", false},
    {"plm_rsh_args plm_ssh_args", "bootstrap-exec-args", false},
    {"orte_default_hostfile prte_default_hostfile", "default-hostfile", false},
    {"rmaps_base_oversubscribe", "oversubscribe", true},
    {"rmaps_base_mapping_policy rmaps_default_mapping_policy", "map-by", false},
    {"rmaps_base_ranking_policy rmaps_default_ranking_policy", "rank-by", false},
    {"hwloc_base_binding_policy hwloc_default_binding_policy", "bind-to", false},
    {"hwloc_base_use_hwthreads_as_cpus", "use-hwthread-cpus", false},
    {"hwloc_base_cpu_list hwloc_base_cpu_set hwloc_default_cpu_list", "cpu-set", false},
    {"hwloc_base_report_bindings", "report-bindings", false},
    {"mpi_paffinity_alone", "bind-to-core", false},
    {"rmaps_base_no_schedule_local", "nolocal", false},
    {"rmaps_base_display_map", "display-map", false},
    {"orte_rankfile rmaps_rank_file_path", "rankfile", false},
    {"orte_tag_output", "tag-output", false},
};

struct Setting {
    std::string variable;
    std::string value;
};

class Steering {
public:
    Steering(CommandLine& command, const Environment& environment)
        : command_(command), environment_(environment) {
        if (command.rules == Dialect::mpirun)
            read_parameter_file(lookup(environment, "HOME").value_or("") +
                                "/.openmpi/mca-params.conf");
    }

    void apply() {
        for (const Parameter& parameter : parameters)
            if (const auto setting = find(parameter.keys, parameter.under_any_name))
                apply_setting(*setting, parameter.option);
        const auto mapping = find("rmaps_default_mapping_policy", true);
        if (mapping && lower_case(mapping->value).find(":oversubscribe") != std::string::npos)
            command_.job.placement.oversubscribe = true;
        if (const auto device = find("rmaps_dist_device", true);
            device && command_.job.placement.near_device == "auto")
            command_.job.placement.near_device = device->value;
        command_.job.settings.stdio.merges_help =
            command_.rules == Dialect::mpirun &&
            is_on("orte_base_help_aggregate opal_base_help_aggregate", true);
        ExitRules& exits = command_.job.settings.exit_rules;
        exits.ignores_status =
            !is_on("orte_abort_on_non_zero_status prte_abort_on_non_zero_status", true);
        exits.needs_no_finalize =
            is_on("orte_allowed_exit_without_sync prte_allowed_exit_without_sync", false);
        if (const auto list = find("mca_base_env_list", true))
            pass_variables(*list);
        if (command_.rules == Dialect::hydra)
            apply_hydra_variables();
    }

private:
    void read_parameter_file(const std::string& path) {
        if (!is_present(path))
            return;
        for_each_host_line(path, [&](std::string_view line) {
            const size_t equals = line.find('=');
            const std::string key = join(split_words(line.substr(0, equals)), "");
            const std::string value = join(split_words(line.substr(equals + 1)), " ");
            if (equals != std::string_view::npos && !value.empty())
                in_file_[key] = {path + ": " + key, replaced(value, "\"", "")};
        });
    }

    bool is_on(std::string_view keys, bool by_default) const {
        const auto setting = find(keys, false);
        return setting ? option_values::truth(setting->value).value_or(by_default) : by_default;
    }

    // The command line's last --mca for one of the keys, else the caller's variable, else the
    // user's parameter file.
    std::optional<Setting> find(std::string_view keys, bool under_any_name) const {
        std::optional<Setting> inherited;
        std::optional<Setting> stated;
        for (const std::string& key : split(keys, ' ')) {
            if (!inherited && in_file_.contains(key))
                inherited = in_file_.at(key);
            for (const char* prefix : {"PRTE_MCA_", "OMPI_MCA_"}) {
                const std::string name = prefix + key;
                if (const auto value = lookup(environment_, name); value && !value->empty())
                    inherited = {name, *value};
                for (const AppRequest& app : command_.job.apps)
                    for (const Assignment& variable : app.job_variables)
                        if (variable.name == name && variable.origin.ends_with("mca") &&
                            !variable.value.value_or("").empty())
                            stated = {name, variable.value.value_or("")};
            }
        }
        if (stated || !(under_any_name || command_.rules == Dialect::mpirun))
            return stated;
        return inherited;
    }

    void apply_setting(const Setting& setting, const char* option) {
        try {
            apply_default(command_, option, {setting.value});
        } catch (const Error& error) {
            throw Error(fmt::format("{}: {}", setting.variable, error.what()));
        }
    }

    // "A=1;B" stands for -x A=1 -x B.
    void pass_variables(const Setting& list) {
        const auto delimiter = find("mca_base_env_list_delimiter", true);
        std::vector<std::string> entries = split(list.value, delimiter ? delimiter->value[0] : ';');
        std::erase(entries, "");
        try {
            apply_default(command_, "x", entries);
        } catch (const Error& error) {
            throw Error(fmt::format("{}: {}", list.variable, error.what()));
        }
    }

    void apply_hydra_variables() {
        constexpr std::pair<const char*, const char*> variables[] = {
            {"I_MPI_PERHOST", "ppn"},
            {"HYDRA_BINDING", "bind-to"},
            {"HYDRA_MAPPING", "map-by"},
            {"I_MPI_JOB_TIMEOUT", "timeout"}};
        for (const auto& [name, option] : variables) {
            const std::string value = lookup(environment_, name).value_or("");
            // These are what Intel MPI does anyway.
            if (!value.empty() && value != "0" && !value.starts_with("all"))
                apply_setting({name, value}, option);
        }
    }

    CommandLine& command_;
    const Environment& environment_;
    std::map<std::string, Setting> in_file_; // by key
};

} // namespace

void apply_defaults(CommandLine& command, const Environment& environment, const Config& config) {
    Steering(command, environment).apply();
    std::set<std::string> given;
    for (const OptionDefault& entry : config.defaults) {
        try {
            if (given.insert(entry.name).second)
                apply_default(command, entry.name, entry.values);
        } catch (const Error& error) {
            throw Error(entry.place + ": " + error.what());
        }
    }
}

} // namespace jobshell
