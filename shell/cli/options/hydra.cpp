// The options of MPICH's and Intel MPI's Hydra, and the two with which HPE's PALS binds.

#include "shell/cli/option_values.hpp"
#include "shell/cli/policies.hpp"

#include <algorithm>

namespace jobshell {
namespace {

namespace read = option_values;
using Group = Option::Group;
using Value = Option::Value;

std::string file_pattern(const OptionUse& use) {
    return read::pattern(use,
                         {{'r', "{{rank}}"}, {'h', "{{host}}"}, {'p', "{{node}}"}, {'g', "0"}});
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
        use.command.placement.gpus_per_set = read::count(use);
}

// "domain=omp;pin=1" stands for Intel's variables.
void set_pin_variables(OptionUse& use) {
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

void bind_as_pals(OptionUse& use) {
    std::string policy = lower_case(use.value);
    for (const std::string_view word : {"verbose,", "verbose", "v,"}) {
        if (policy.starts_with(word)) {
            policy.erase(0, word.size());
            use.command.report_bindings = true;
        }
    }
    if (policy.starts_with("list:"))
        policy = "user:" + replaced(replaced(policy.substr(5), ",", "+"), ":", ",");
    else if (policy == "depth" || policy == "thread" || policy == "threads")
        policy = "rr";
    else if (policy == "cores" || policy == "sockets")
        policy.pop_back();
    if (!policy.empty())
        use.read({"--bind-to", policy});
}

// clang-format off
constexpr Option options[] = {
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
     [](OptionUse& use) { use.command.removed_variables.emplace_back("*"); }},
    {Group::environment, "-genvlist", Value::variable, "LIST",
     "pass on only these variables",
     [](OptionUse& use) {
         use.command.removed_variables.emplace_back("*");
         pass_only(use, use.app.job_variables);
     }},
    {Group::environment, "-genvexcl", Value::variable, "LIST",
     "pass on all variables but these",
     [](OptionUse& use) {
         for (const std::string& name : split(use.value, ','))
             use.command.removed_variables.push_back(name);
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
     [](OptionUse& use) { use.command.distribution.cyclic = true; }},
    {Group::hosts, "-launcher-exec -bootstrap-exec --rsh !-r", Value::file, "COMMAND",
     "use this in place of ssh",
     [](OptionUse& use) { use.command.rsh_agent = use.value; }},
    {Group::hosts, "-bootstrap-exec-args", Value::text, "WORDS",
     "arguments for that command, before the host",
     [](OptionUse& use) { use.command.rsh_args = use.value; }},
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
     "PALS: what each task is bound to",
     bind_as_pals, "depth core numa socket none list:A-B:C-D"},
    {Group::placement, "--depth", Value::text, "N",
     "PALS: how many of those each task gets",
     [](OptionUse& use) {
         policies::follow_rules(use, Dialect::hydra);
         use.command.placement.bind_count = read::count(use);
     }},

    {Group::stdio, "-prepend-pattern", Value::text, "PATTERN",
     "begin each line of output with this; %r is the rank, %h the host and %p its number",
     [](OptionUse& use) {
         use.command.label = true;
         use.command.label_template = file_pattern(use);
     }},
    {Group::stdio, "-outfile-pattern -outfile", Value::file, "PATTERN",
     "write standard output to files, such as out.%r",
     [](OptionUse& use) { use.command.output_template = file_pattern(use); }},
    {Group::stdio, "-errfile-pattern -errfile", Value::file, "PATTERN",
     "write standard error to files",
     [](OptionUse& use) { use.command.error_template = file_pattern(use); }},
    {Group::stdio, "!-s", Value::choice, "WHO",
     "the same as --stdin (as mpiexec.hydra)",
     read::input, "0 all none"},

    {Group::job, "-disable-auto-cleanup", Value::none, "",
     "the same as --keep-going",
     [](OptionUse& use) { use.command.keep_going = true; }},
    {Group::about, "-info", Value::none, "",
     "the same as --version",
     [](OptionUse& use) { use.command.action = CommandLine::Action::version; }},

    {Group::inert,
     "-genvall -envall -enable-x -disable-x -disable-hostname-propagation -print-all-exitcodes "
     "-ordered-output -profile -silent-abort -hybrid-hosts -pmi-noaggregate --line-buffer "
     "--no-transfer",
     Value::none, "", ""},
    {Group::inert, "-rmk -demux -topolib -localhost -branch-count -pmi-connect", Value::text, "", ""},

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
    return options;
}

} // namespace jobshell
