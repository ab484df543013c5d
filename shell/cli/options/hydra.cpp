// The options of MPICH's and Intel MPI's Hydra, and those of HPE's PALS.

#include "shell/cli/option_values.hpp"
#include "shell/plan/policies.hpp"

#include <algorithm>

namespace jobshell {
namespace {

namespace read = option_values;
using Group = Option::Group;
using Value = Option::Value;

std::string hydra_file_pattern(const OptionUse& use) {
    return read::pattern(use,
                         {{'r', "{{rank}}"}, {'h', "{{host}}"}, {'p', "{{node}}"}, {'g', "0"}});
}

void pass_on_nothing(OptionUse& use) {
    use.job.settings.removed_variables.emplace_back("*");
    use.job.settings.searches_callers_path = true;
}

void pass_only(OptionUse& use, std::vector<Assignment>& variables) {
    for (const std::string& name : split(use.value, ','))
        variables.push_back({name, std::nullopt, use.flag});
}

void choose_interface(OptionUse& use) {
    use.command.settings.push_back("iface=" + use.value);
    for (const char* name : {"MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE", "I_MPI_HYDRA_IFACE"})
        use.app.job_variables.push_back({name, use.value, use.flag});
}

void give_gpus(OptionUse& use) {
    if (!same_ignoring_case(use.value, "auto"))
        use.job.placement.gpus_per_set = read::count(use);
}

// "domain=omp;pin=1" stands for Intel's variables. To MPICH, -binding is -bind-to.
void set_pin_variables(OptionUse& use) {
    if (use.value.find('=') == std::string::npos)
        return policies::bind_to(use);
    constexpr std::pair<std::string_view, const char*> variables[] = {
        {"pin", "I_MPI_PIN"},
        {"domain", "I_MPI_PIN_DOMAIN"},
        {"order", "I_MPI_PIN_ORDER"},
        {"map", "I_MPI_PIN_PROCESSOR_LIST"},
        {"cell", "I_MPI_PIN_CELL"}};
    for (const std::string& setting : split(use.value, ';')) {
        const size_t equals = setting.find('=');
        const auto* const variable =
            std::ranges::find(variables, join(split_words(setting.substr(0, equals)), ""),
                              &std::pair<std::string_view, const char*>::first);
        if (equals == std::string::npos || variable == std::end(variables))
            read::refuse(use, "pin=, domain=, order=, map= and cell=, with ';' between them");
        use.app.job_variables.push_back({variable->second, setting.substr(equals + 1), use.flag});
    }
}

// clang-format off
constexpr Option hydra_table[] = {
    {Group::app, "-configfile", Value::file, "FILE",
     "read the apps from a file, one on each line",
     [](OptionUse& use) { use.command.app_file = use.value; }},
    {Group::app, "-gwdir", Value::directory, "DIR",
     "every app's working directory",
     [](OptionUse& use) { use.app.directory = use.value; }},
    {Group::app, "-gpath", Value::directory, "DIR",
     "look for every app's program here before PATH",
     [](OptionUse& use) { use.app.search_path = use.value; }},

    {Group::environment, "-genvnone", Value::none, "",
     "pass on none of the caller's variables",
     pass_on_nothing},
    {Group::environment, "-genvlist", Value::variable, "LIST",
     "pass on only these variables",
     [](OptionUse& use) {
         pass_on_nothing(use);
         pass_only(use, use.app.job_variables);
     }},
    {Group::environment, "-genvexcl", Value::variable, "LIST",
     "pass on all variables but these",
     [](OptionUse& use) {
         for (const std::string& name : split(use.value, ','))
             use.job.settings.removed_variables.push_back(name);
     }},
    {Group::environment, "-envnone", Value::none, "",
     "-genvnone for this app alone",
     [](OptionUse& use) { use.app.inherits_nothing = true; }},
    {Group::environment, "-envlist", Value::variable, "LIST",
     "-genvlist for this app alone",
     [](OptionUse& use) {
         use.app.inherits_nothing = true;
         pass_only(use, use.app.app_variables);
     }},

    {Group::hosts, "-machine", Value::file, "FILE",
     "the same as -f",
     read::host_file},
    {Group::hosts, "-hosts-group", Value::host, "LIST",
     "the same as -hosts",
     read::host_list},
    {Group::hosts, "-grr", Value::text, "N",
     "the same as -ppn",
     read::tasks_per_node},
    {Group::hosts, "-rr", Value::none, "",
     "deal ranks round the hosts, one at a time",
     [](OptionUse& use) { use.job.mapping.distribution.cyclic = true; }},
    {Group::hosts, "-launcher-exec -bootstrap-exec --rsh !-r", Value::file, "COMMAND",
     "use this in place of ssh",
     [](OptionUse& use) { use.job.hosts.rsh_agent = use.value; }},
    {Group::hosts, "-bootstrap-exec-args", Value::text, "WORDS",
     "arguments for that command, before the host",
     [](OptionUse& use) { use.job.hosts.rsh_args = use.value; }},
    {Group::hosts, "-iface", Value::text, "NAME",
     "the network interface, for jobshell and for the MPI",
     choose_interface},

    {Group::placement, "-binding", Value::text, "SETTINGS",
     "Intel MPI's pinning, such as domain=omp",
     set_pin_variables},
    {Group::placement, "-gpus-per-proc", Value::text, "N",
     "-g N for every app",
     give_gpus},
    {Group::placement, "--cpu-bind", Value::choice, "POLICY",
     "PALS's and srun's: what each task is bound to",
     read::cpu_binding, "cores threads sockets ldoms none map_cpu:LIST mask_cpu:LIST depth list:A-B:C-D"},
    {Group::placement, "--mem-bind", Value::choice, "POLICY",
     "PALS's and srun's --membind",
     read::memory_binding, "local none"},
    {Group::placement, "--depth -d", Value::text, "N",
     "PALS: how many of those each task gets",
     [](OptionUse& use) {
         policies::follow_style(use, BindingStyle::hydra);
         use.job.placement.bind_count = read::count(use);
     }},

    {Group::stdio, "-prepend-pattern", Value::text, "PATTERN",
     "begin each line of output with this; %r is the rank, %h the host and %p its number",
     [](OptionUse& use) {
         use.job.settings.stdio.label = true;
         use.command.label_template = hydra_file_pattern(use);
     }},
    {Group::stdio, "-outfile-pattern -outfile", Value::file, "PATTERN",
     "write standard output to files, such as out.%r",
     [](OptionUse& use) { use.job.settings.stdio.output_template = hydra_file_pattern(use); }},
    {Group::stdio, "-errfile-pattern -errfile", Value::file, "PATTERN",
     "write standard error to files",
     [](OptionUse& use) { use.job.settings.stdio.error_template = hydra_file_pattern(use); }},
    {Group::stdio, "!-s", Value::choice, "WHO",
     "the same as --stdin (as mpiexec.hydra)",
     read::input, "0 all none"},

    {Group::job, "-disable-auto-cleanup", Value::none, "",
     "the same as --keep-going",
     [](OptionUse& use) { use.job.settings.keep_going = true; }},
    {Group::about, "-info", Value::none, "",
     "the same as --version",
     [](OptionUse& use) { use.command.action = CommandLine::Action::version; }},

    {Group::inert,
     "-genvall -envall -enable-x -disable-x -disable-hostname-propagation -print-all-exitcodes "
     "-ordered-output -profile -silent-abort -hybrid-hosts -pmi-noaggregate --line-buffer "
     "--no-transfer --no-vni",
     Value::none, "", ""},
    {Group::inert, "-rmk -demux -topolib -localhost -branch-count -pmi-connect --pmi", Value::text, "", ""},

    {Group::refused, "-aps -mps -trace -check_mpi -check-mpi -gtool -gtoolfile !-tune", Value::none, "",
     "start the tool as the program, or preload it with -genv LD_PRELOAD"},
    {Group::refused, "-order-nodes -rankmap", Value::none, "",
     "list the hosts in the order of the ranks"},
    {Group::refused, "-pmi-port -memory-alloc-kinds", Value::none, "",
     "jobshell has nothing like it"},
};
// clang-format on

} // namespace

std::span<const Option> hydra_options() {
    return hydra_table;
}

} // namespace jobshell
