// The options of Open MPI's mpirun, versions 1.8 to 5, and of Spectrum MPI's.

#include "shell/cli/option_values.hpp"
#include "shell/plan/policies.hpp"
#include "shell/plan/rank_files.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace jobshell {
namespace {

namespace read = option_values;
using Group = Option::Group;
using Value = Option::Value;

constexpr std::string_view output_directives =
    "tag tag-detailed tag-fullname rank timestamp merge-stderr-to-stdout merge raw nocopy copy "
    "dir directory file";

std::string bare_flag(const OptionUse& use) {
    return use.flag.substr(use.flag.find_first_not_of('-'));
}

// Each as KEY or KEY=VALUE. Commas separate directives, and colons their qualifiers.
std::vector<std::string> directives_of(const std::string& value) {
    return split(replaced(value, ":", ","), ',');
}

std::string key_of(const std::string& directive) {
    return lower_case(directive.substr(0, directive.find('=')));
}

void write_files(Stdio& stdio, const std::string& output, const std::string& error) {
    stdio.output_template = output;
    stdio.error_template = error;
    stdio.files_also_print = true;
}

void direct_output(OptionUse& use) {
    if (!is_output_directive(use.value))
        read::refuse(use, "directives such as tag, timestamp, dir=DIR or file=NAME");
    Stdio& stdio = use.job.settings.stdio;
    bool copies = true;
    for (const std::string& directive : directives_of(use.value)) {
        const std::string key = key_of(directive);
        const std::string name = directive.substr(std::min(key.size() + 1, directive.size()));
        stdio.label |= key.starts_with("tag") || key == "rank";
        stdio.timestamps |= key == "timestamp";
        stdio.merges_error |= key.starts_with("merge");
        copies &= key != "nocopy";
        if ((key.starts_with("dir") || key == "file") && name.empty())
            read::refuse(use, "a name after " + key + "=");
        if (key.starts_with("dir"))
            write_files(stdio, name + "/{{job}}/rank.{{rank}}/stdout",
                        name + "/{{job}}/rank.{{rank}}/stderr");
        if (key == "file")
            write_files(stdio, name + ".{{job}}.{{rank}}.out", name + ".{{job}}.{{rank}}.err");
    }
    stdio.files_also_print &= copies;
}

void write_directories(OptionUse& use) {
    const size_t colon = use.value.rfind(':');
    const bool copies = !same_ignoring_case(use.value.substr(colon + 1), "nocopy");
    use.command.output_directory = copies ? use.value : use.value.substr(0, colon);
    use.job.settings.stdio.files_also_print = copies;
}

void display(OptionUse& use) {
    for (const std::string& part : split(lower_case(use.value), ',')) {
        if (part.starts_with("map"))
            use.job.settings.display_map = true;
        else if (part.starts_with("bind"))
            use.job.settings.report_bindings = true;
        else if (part.starts_with("alloc"))
            use.job.display_allocation = true;
        else
            read::refuse_choice(use, "map bindings allocation");
    }
}

// Lines of "KEY = VALUE", or of --mca and -x options.
void read_tuning_files(OptionUse& use) {
    for (const std::string& file : split(use.value, ',')) {
        for_each_host_line(file, [&](std::string_view line) {
            std::vector<std::string> words = read::quoted_words(line);
            if (!words[0].starts_with('-')) {
                const size_t equals = line.find('=');
                if (equals == std::string_view::npos)
                    throw Error("expected KEY = VALUE, or --mca and -x options");
                words = {"--mca", join(split_words(line.substr(0, equals)), ""),
                         join(read::quoted_words(line.substr(equals + 1)), " ")};
            }
            use.read(words, Dialect::mpirun);
        });
    }
}

void add_parameter(OptionUse& use, const char* prefix) {
    Assignment parameter = read::name_and_value(use);
    parameter.name.insert(0, prefix);
    use.app.job_variables.push_back(parameter);
}

void choose_transport(OptionUse& use) {
    const std::string name = lower_case(bare_flag(use));
    use.command.settings.push_back("spectrum.transport=" + (name == "mxm" ? "yalla" : name));
}

// -HCOLL in capitals forces hcoll, which IBM's own collectives would otherwise outrank.
void use_hcoll(OptionUse& use) {
    const bool is_forced = bare_flag(use) != lower_case(bare_flag(use));
    use.job.settings.has_spectrum_options = true;
    use.read({"--mca", "coll_hcoll_enable", "1", "--mca", "coll_hcoll_priority",
              is_forced ? "100" : "90"});
    if (is_forced)
        use.read({"--mca", "coll_hcoll_np", "0"});
}

void direct_spectrum_stdio(OptionUse& use) {
    use.job.settings.has_spectrum_options = true;
    for (const std::string& mode : split(use.value, ',')) {
        if (mode == "p") {
            use.job.settings.stdio.label = true;
            use.command.label_template = "{{rank}}: ";
        } else if (mode == "i") {
            use.job.input = JobRequest::Input::all;
        } else if (!mode.starts_with('b')) { // buffering; lines are always passed on whole
            read::refuse(use, "p, i and b, with commas between them");
        }
    }
}

void choose_affinity(OptionUse& use) {
    use.job.settings.has_spectrum_options = true;
    const std::string choice = read::one_of(use, "on off auto none v vv");
    if (choice == "off" || choice == "none")
        use.read({"--bind-to", "none"});
    use.job.settings.report_bindings |= choice.starts_with('v');
}

// clang-format off
constexpr Option open_mpi_table[] = {
    {Group::app, "!-c", Value::text, "N",
     "number of tasks (as mpirun)",
     read::tasks},
    {Group::app, "-path", Value::directory, "DIR",
     "look for the program here before PATH",
     [](OptionUse& use) { use.app.search_path = use.value; }},
    {Group::app, "--app", Value::file, "FILE",
     "read the apps from a file, one on each line",
     [](OptionUse& use) { use.command.app_file = use.value; }},

    {Group::hosts, "!-N", Value::text, "N",
     "tasks on each host (as mpirun)",
     read::tasks_per_node},
    {Group::hosts, "-pernode", Value::none, "",
     "one task on each host",
     [](OptionUse& use) { use.read({"--ppn", "1"}); }},
    {Group::hosts, "-npersocket", Value::text, "N",
     "the same as --map-by ppr:N:socket",
     [](OptionUse& use) { use.read({"--map-by", fmt::format("ppr:{}:socket", read::count(use))}); }},
    {Group::hosts, "--ppr", Value::text, "N:OBJECT",
     "the same as --map-by ppr:N:OBJECT",
     [](OptionUse& use) { use.read({"--map-by", "ppr:" + use.value}); }},
    {Group::hosts, "--default-hostfile", Value::file, "FILE",
     "the hosts, unless other options or an allocation name some",
     [](OptionUse& use) { use.job.hosts.default_file = use.value; }},
    {Group::hosts, "-nolocal -skip-launch-node", Value::none, "",
     "run no task on this machine",
     [](OptionUse& use) { use.job.settings.excludes_this_machine = true; }},
    {Group::hosts, "-loadbalance", Value::none, "",
     "share the tasks evenly among the hosts, and number them host by host",
     [](OptionUse& use) { use.read({"--map-by", "node", "--rank-by", "slot"}); }},

    {Group::placement, "-bynode -byslot -bycore -bysocket", Value::none, "",
     "the same as --map-by node, and so on",
     [](OptionUse& use) { use.read({"--map-by", bare_flag(use).substr(2)}); }},
    {Group::placement, "-bind-to-core -bind-to-socket -bind-to-none", Value::none, "",
     "the same as --bind-to core, and so on",
     [](OptionUse& use) { use.read({"--bind-to", bare_flag(use).substr(8)}); }},
    {Group::placement, "-cpus-per-proc -cpus-per-rank", Value::text, "N",
     "the same as :PE=N",
     [](OptionUse& use) { policies::cpus_per_rank(use); }},
    {Group::placement, "--use-hwthread-cpus", Value::none, "",
     "count hardware threads as cores, for slots and :PE=N",
     [](OptionUse& use) { policies::count_hwthreads(use); }},
    {Group::placement, "--cpu-set --cpu-list", Value::text, "LIST",
     "bind every task to all of these cores",
     [](OptionUse& use) { policies::cpu_set(use); }},
    {Group::placement, "--rankfile -rf", Value::file, "FILE",
     "each rank's host and cores, in lines such as: rank 0=a slot=0:0-3",
     [](OptionUse& use) { read_rank_file(use, use.value); }},
    {Group::placement, "--display", Value::choice, "LIST",
     "say this on stderr, and run",
     display, "map bindings allocation"},
    {Group::placement, "-aff", Value::choice, "MODE",
     "Spectrum MPI: off binds nothing, and v reports the bindings",
     choose_affinity, "on off v"},

    {Group::stdio, "!--output", Value::choice, "LIST",
     "what to do with output (as mpirun); dir= and file= take :nocopy",
     direct_output, "tag timestamp merge-stderr-to-stdout dir=DIR file=NAME"},
    {Group::stdio, "--output-filename", Value::directory, "DIR",
     "also write output to DIR/1/rank.N/stdout and stderr",
     write_directories},
    {Group::stdio, "--merge-stderr-to-stdout", Value::none, "",
     "each task's standard error goes to its standard output",
     [](OptionUse& use) { use.job.settings.stdio.merges_error = true; }},
    {Group::stdio, "--timestamp-output -prepend-timestamp", Value::none, "",
     "begin each line of output with the time",
     [](OptionUse& use) { use.job.settings.stdio.timestamps = true; }},

    {Group::environment, "--prtemca --gprtemca", Value::name_and_value, "KEY VALUE",
     "the same as -x PRTE_MCA_KEY=VALUE; the keys that steer mpirun are honoured",
     [](OptionUse& use) { add_parameter(use, "PRTE_MCA_"); }},
    {Group::environment, "--pmixmca --gpmixmca", Value::name_and_value, "KEY VALUE",
     "the same as -x PMIX_MCA_KEY=VALUE",
     [](OptionUse& use) { add_parameter(use, "PMIX_MCA_"); }},
    {Group::environment, "!-tune -am", Value::file, "FILE",
     "read --mca and -x options from a file",
     read_tuning_files},

    {Group::job, "--enable-recovery --continuous", Value::none, "",
     "the same as --keep-going",
     [](OptionUse& use) { use.job.settings.keep_going = true; }},
    {Group::job, "-gpu", Value::none, "",
     "the same as -o spectrum.gpu",
     [](OptionUse& use) { use.command.settings.emplace_back("spectrum.gpu=on"); }},
    {Group::job, "-disable_gpu_hooks", Value::none, "",
     "the same as -o spectrum.gpu-hook=off",
     [](OptionUse& use) { use.command.settings.emplace_back("spectrum.gpu-hook=off"); }},
    {Group::job, "-pami -PAMI -tcp -TCP -ucx -UCX -mxm -MXM", Value::none, "",
     "the same as -o spectrum.transport=pami, and so on",
     choose_transport},
    {Group::job, "-pami_noib", Value::none, "",
     "Spectrum MPI: PAMI on shared memory alone",
     [](OptionUse& use) { use.read({"-pami", "-o", "spectrum.pami-dir=pami_noib"}); }},
    {Group::job, "-hcoll -HCOLL -fca -FCA", Value::none, "",
     "Spectrum MPI: use HCOLL's collectives; in capitals, before all others",
     use_hcoll},
    {Group::job, "-async", Value::none, "",
     "Spectrum MPI: accepted with a warning, since IBM has not published what it sets",
     [](OptionUse& use) {
         use.job.settings.has_spectrum_options = true;
         use.job.warnings.emplace_back("-async starts no progress thread: IBM has not published "
                                           "how PAMI is asked for one");
     }},
    {Group::stdio, "-stdio", Value::choice, "LIST",
     "Spectrum MPI: p puts ranks before lines, and i gives every rank the input",
     direct_spectrum_stdio, "p i b"},

    {Group::about, "--do-not-launch", Value::none, "",
     "the same as --dry-run",
     [](OptionUse& use) { use.job.dry_run = JobRequest::DryRun::text; }},

    {Group::inert,
     "--allow-run-as-root -q --quiet !-d --debug-devel --debug-daemons --debug-daemons-file "
     "--leave-session-attached --do-not-resolve --noprefix --novm --hetero-nodes --hetero-apps "
     "--nooversubscribe --disable-recovery --fwd-mpirun-port --use-regexp --show-progress "
     "--get-stack-traces --report-state-on-timeout --report-child-jobs-separately --display-topo "
     "--enable-mpirun-prefix-by-default -prot",
     Value::none, "", ""},
    {Group::inert, "--personality --max-vm-size --tmpdir", Value::text, "", ""},

    {Group::refused, "!-s --preload-binary --preload-files", Value::none, "",
     "jobshell copies no files to the hosts"},
    {Group::refused, "--dvm --hnp --ompi-server -nameserver --report-uri --report-events", Value::none, "",
     "jobshell has no daemon; the jobs of a --pool share hosts and a name service"},
    {Group::refused, "--debug --debugger -tv --xterm -gdb -gdba", Value::none, "",
     "start the debugger as an app, as in: -n 1 gdb ./app : -n 3 ./app"},
    {Group::refused, "--xml --xml-file --report-pid --output-proctable", Value::none, "",
     "--report and --ps=json describe a job"},
    {Group::refused, "--launch-agent", Value::none, "",
     "jobshell starts itself on the hosts; --mca plm_rsh_agent names the command that does it"},
    {Group::refused, "--set-cwd-to-session-dir", Value::none, "",
     "a task's own directory is in JOBSHELL_TMPDIR"},
    {Group::refused, "--max-restarts --index-argv-by-rank --cartofile --runtime-options -verbsbypass",
     Value::none, "",
     "jobshell has nothing like it"},
};
// clang-format on

} // namespace

bool is_output_directive(const std::string& value) {
    const auto known = split(output_directives, ' ');
    return std::ranges::all_of(directives_of(value), [&](const std::string& directive) {
        return std::ranges::find(known, key_of(directive)) != known.end();
    });
}

std::span<const Option> open_mpi_options() {
    return open_mpi_table;
}

} // namespace jobshell
