#include "planning.hpp"

#include "shell/cli/help.hpp"
#include "shell/cli/option_table.hpp"

#include <random>
#include <set>

using namespace jobshell;
using namespace jobshell::test;
using namespace std::chrono_literals;

namespace {

// The variable's value in the first task of each app.
Words values_of(const Plan& plan, const std::string& name) {
    Words values;
    for (const App& app : plan.job.apps)
        values.push_back(
            lookup(apply_edits(plan.job.inherited, app.edits, plan.job.facts_of(app.first_rank)),
                   name)
                .value_or("unset"));
    return values;
}

int status_of(const std::string& line) {
    try {
        plan_for(line);
        return 0;
    } catch (const Error& error) {
        return error.status();
    }
}

} // namespace

TEST_CASE("every spelling of an option means the same", "[cli]") {
    for (const std::string flag :
         {"-n 4", "-n4", "-n=4", "-np 4", "--np 4", "--ntasks=4", "-ntasks 4"})
        CHECK(parse(flag + " a").job.apps[0].tasks == 4);
    for (const std::string flag : {"-o mpi=none", "-ompi=none", "--setopt=mpi=none"})
        CHECK(parse(flag + " a").settings == Words{"mpi=none"});
    for (const std::string flag :
         {"--ppn 3", "-ppn 3", "-npernode 3", "--ntasks-per-node=3", "--map-by ppr:3:node"})
        CHECK(parse(flag + " a").job.mapping.distribution.tasks_per_node == 3);
    for (const std::string flag : {"-l", "--label-io", "--tag-output", "-prepend-rank"})
        CHECK(parse(flag + " a").job.settings.stdio.label);
    for (const std::string flag :
         {"-x A=b=c", "-genv A b=c", "-genv A=b=c", "-ax A=b=c", "-env A b=c", "-env A=b=c"})
        CHECK(values_of(plan_for(flag + " true"), "A") == Words{"b=c"});
    CHECK(values_of(plan_for("-mca btl self true"), "OMPI_MCA_btl") == Words{"self"});
    CHECK(parse("-output f a").job.settings.stdio.output_template == "f");
    CHECK(parse("-ospectrum.gpu a").settings == Words{"spectrum.gpu"});
    CHECK(parse("-n2 -c3 -g1 a").job.apps[0].cores_per_task == 3);
    CHECK(parse("--map-by node:OVERSUBSCRIBE a").job.placement.oversubscribe);
    CHECK(parse("--map-by :OVERSUBSCRIBE a").job.placement.oversubscribe);
    CHECK(parse("--map-by node --map-by ppr:2:node -ppn 2 a").job.mapping.distribution.cyclic);
    CHECK(parse("--dry-run json").job.apps[0].argv == Words{"json"});
    CHECK(parse("--dry-run=json a").job.dry_run == JobRequest::DryRun::json);
    CHECK(parse_command_line({"-env", "A", "", "a"}).job.apps[0].app_variables[0].value == "");
}

TEST_CASE("wrong usage names its cause", "[cli]") {
    const std::pair<std::string, std::string> cases[] = {
        {"", "no program"},
        {"-n 2", "no program"},
        {"-n 1 a :", "app 1 has no program"},
        {"-n 1 : -n 1 a", "app 0 has no program"},
        {"-n 1 a : b", "each needs -n"},
        {"-n", "-n needs a value"},
        {"-env A", "-env A needs a value"},
        {"-n 0 a", "not '0'"},
        {"-n 2x a", "not '2x'"},
        {"-n2x a", "not '2x'"},
        {"-n -1 a", "not '-1'"},
        {"-n 99999999999999999999 a", "a whole number"},
        {"--wdir= a", "empty value"},
        {"-N 2 a", "--nodes N or --ppn N"},
        {"-N2 a", "--nodes N or --ppn N"},
        {"--oversub a", "unknown option --oversub"},
        {"--keep-goin a", "did you mean --keep-going?"},
        {"-ompii=none a", "did you mean -o mpi?"},
        {"-o pmixx=off true", "pmix"},
        {"--keep-going=no a", "takes no value"},
        {"--bind-to cores a", "did you mean core?"},
        {"--map-by ppr:2:rack a", "ppr:N:OBJECT"},
        {"--map-by none a", "not 'none'"},
        {"--map-by core:PE=2 a", "does not fit in one core"},
        {"--ppn 3 --map-by ppr:2:node a", "--map-by ppr:2:node contradicts"},
        {"-n 1 --map-by node a : -n 1 --map-by core b", "--map-by core contradicts"},
        {"-n 1 --bind-to core a : -n 1 --bind-to none b", "--bind-to none contradicts"},
        {"--nodes 1 --nodes 2 a", "--nodes 2 contradicts"},
        {"-o mpi=INTL true", "did you mean 'intel'?"},
        {"--launcher slrum a", "did you mean slurm?"},
        {"--dry-run=yaml a", "not 'yaml'"},
        {"--timeout soon a", "1.5h"},
        {"-x =1 a", "a variable's name"},
        {"-c 2 a", "needs -n or --ppn"},
        {"-n 1 -c 1 --bind-to none a", "--bind-to none"},
        {"--stdin first a", "a rank, all or none"},
        {"-n 2 --stdin 2 true", "the last rank is 1"},
        {"--join -H a b", "--join"},
        {"--wdir /nonexistent true", "/nonexistent"},
        {"--wdir /etc/passwd true", "Not a directory"},
    };
    for (const auto& [line, cause] : cases) {
        INFO(line);
        CHECK_THROWS_WITH(plan_for(line), Contains(cause));
        CHECK(status_of(line) == 125);
    }
}

TEST_CASE("a program is checked where this machine would run it", "[cli]") {
    CHECK(status_of("no-such-program") == 127);
    CHECK(status_of("/etc/passwd") == 126);
    CHECK(status_of("-n 1 true : -n 1 no-such-program") == 127);
    CHECK(status_of("-x PATH=/nonexistent true") == 127);
    CHECK(status_of("--wdir /usr/bin ./true") == 0);
    CHECK(status_of("-H localhost:1,b:1 -n 1 true : -n 1 --wdir /only-on-b only-on-b") == 0);
}

TEST_CASE("-x reaches every app and -ax only its own", "[cli]") {
    const auto three_apps = [](const std::string& flag) {
        return plan_for("-n 1 " + flag + " V=1 true : -n 1 " + flag + " V=2 true : -n 1 true");
    };
    CHECK(values_of(three_apps("-x"), "V") == Words{"1", "2", "1"});
    CHECK(values_of(three_apps("-ax"), "V") == Words{"1", "2", "unset"});
    CHECK(values_of(plan_for("-n 1 true : -n 1 -x V=1 -x V=2 true"), "V") == Words{"2", "2"});
    CHECK(values_of(plan_for("-ax V=own -x V=all true"), "V") == Words{"own"});
    CHECK(values_of(plan_for("-n 2 -x V=r{{rank}} true : -n 1 true"), "V") == Words{"r0", "r2"});
    CHECK(values_of(plan_for("--env-remove V* true", {{"V", "1"}}), "V") == Words{"unset"});
    CHECK(values_of(plan_for("-x V --env-remove V* true", {{"V", "{{rank}}"}}), "V") ==
          Words{"{{rank}}"});
    CHECK(values_of(plan_for("-x V true"), "V") == Words{"unset"});
    CHECK(values_of(plan_for("--wdir /usr true", {{"PWD", "/"}}), "PWD") == Words{"/usr"});
}

TEST_CASE("job options reach the plan", "[cli]") {
    const Plan plan = plan_for("-n 2 true : -n 1 --stdin all --output out -o kill-timeout=2s true");
    CHECK(plan.job.apps[1].ranks().text() == "2");
    CHECK(plan.job.stdio.stdin_ranks.text() == "0-2");
    CHECK(plan.job.stdio.output_template == plan.job.apps[0].directory + "/out");
    CHECK(plan.job.timeouts.kill == 2s);
    CHECK(plan_for("--stdin none true").job.stdio.stdin_ranks.empty());
    CHECK(plan_for("true", {{"MPIEXEC_TIMEOUT", "7"}}).job.timeouts.job == 7s);
    CHECK(plan_for("--timeout 1.5h true", {{"MPIEXEC_TIMEOUT", "7"}}).job.timeouts.job == 90min);
    CHECK_THROWS_WITH(plan_for("true", {{"MPIEXEC_TIMEOUT", "x"}}), Contains("MPIEXEC_TIMEOUT"));
}

TEST_CASE("the table's spellings are distinct, and --help=all has them all", "[cli]") {
    const std::string help = help_text(Dialect::jobshell, true);
    std::set<std::string> seen;
    for (const ShownOption& option : option_table()) {
        for (const std::string& name : option.names()) {
            CHECK(seen.insert(name.substr(name.find_first_not_of('-'))).second);
            CHECK_THAT(help, Contains(" " + name));
        }
    }
    for (const std::string& line : split(help, '\n'))
        CHECK(line.size() <= 80);
}

TEST_CASE("--help fits a screen under every name", "[cli]") {
    for (const DialectRules& rules : dialect_table) {
        const Words lines = split(help_text(dialect_of(rules.name), false), '\n');
        CHECK((lines.size() > 20 && lines.size() <= 50));
        CHECK(
            std::ranges::all_of(lines, [](const std::string& line) { return line.size() <= 80; }));
    }
}

TEST_CASE("any words parse or are refused, and a program's are left alone", "[cli]") {
    Words vocabulary{"", "-", "--", "---", "=", "-=", "4", "a=b", "-n4", "-o", "\xff\n", "core"};
    for (const Option& option : option_table())
        for (const std::string& name : option.names())
            vocabulary.insert(vocabulary.end(), {name, name + "=2"});
    std::mt19937 random(4);
    const auto random_words = [&] {
        Words words(random() % 6);
        for (std::string& word : words)
            word = vocabulary[random() % vocabulary.size()];
        return words;
    };
    for (int trial = 0; trial < 600; ++trial) {
        Words first = random_words();
        Words second = random_words();
        try {
            parse_command_line(first);
        } catch (const Error& error) {
            REQUIRE(std::string(error.what()).find('\n') == std::string::npos);
        }
        first.insert(first.begin(), "program");
        second.insert(second.begin(), {"-program", ":"});
        Words line{"-n", "1"};
        line.insert(line.end(), first.begin(), first.end());
        line.insert(line.end(), {":", "-n", "2", "--"});
        line.insert(line.end(), second.begin(), second.end());
        const CommandLine command = parse_command_line(line);
        REQUIRE(command.job.apps.size() == 2);
        REQUIRE(command.job.apps[0].argv == first);
        REQUIRE(command.job.apps[1].argv == second);
    }
}

TEST_CASE("the other launchers' options are honoured, noted or refused by name", "[cli]") {
    CHECK(parse("mpirun -c 4 a").job.apps[0].tasks == 4);
    CHECK(parse("jsrun -h /tmp -M-gpu -EA=1 a : b").job.apps.at(0).argv == Words{"a", ":", "b"});
    CHECK(parse("jsrun --smpiargs=-gpu a").settings == Words{"spectrum.gpu=on"});
    CHECK(parse("mpirun -q a").job.notes == Words{"-q changes nothing under jobshell"});
    CHECK(values_of(plan_for("-n 1 -envlist A true : -n 1 true", {{"A", "1"}, {"B", "2"}}), "B") ==
          Words{"unset", "2"});
    const TemporaryFile apps("-genv A 1\r\n# two apps\r\n-n 2 echo 'a b'\r\n\r\n-n 1 true\r\n");
    const Plan plan = plan_for("mpiexec.hydra -configfile " + apps.path);
    CHECK(plan.job.apps.at(0).argv == Words{"echo", "a b"});
    CHECK(values_of(plan, "A") == Words{"1", "1"});

    const std::pair<std::string, std::string> cases[] = {
        {"mpirun --xterm 0 a", "--xterm is not supported"},
        {"mpirun --output out.txt a", "directives such as tag"},
        {"jsrun --immediate a", "--pool"},
        {"-n 2 --rs_per_host 1 a", "-n does not go with resource sets"},
        {"--map-by socket:PE=2 -bind-to core:2 a", "does not go with mpirun's"},
        {"mpiexec.hydra -genv I_MPI_PIN_DOMAIN rack true", "I_MPI_PIN_DOMAIN"},
    };
    for (const auto& [line, cause] : cases)
        CHECK_THROWS_WITH(plan_for(line), Contains(cause));
    CHECK_THROWS_WITH(parse("--frobnicate a"), "unknown option --frobnicate");
    CHECK_THAT(plan_for("-x A={{rnak}} true").job.explanation.warnings.at(0), Contains("{{rnak}}"));
}

TEST_CASE("MCA parameters and a config give what the command line leaves open", "[cli]") {
    const Environment steering{{"OMPI_MCA_rmaps_base_oversubscribe", "1"},
                               {"OMPI_MCA_mca_base_env_list", "A=1;B=2"}};
    CHECK(values_of(plan_for("-H a:1 -n 2 -x B=3 true", steering), "A") == Words{"1"});
    CHECK(values_of(plan_for("-H a:1 -n 2 -x B=3 true", steering), "B") == Words{"3"});
    CHECK(plan_for("--mca plm_rsh_agent /bin/echo --mca plm_rsh_args -q -H a true")
              .tree.remote_shell.command == Words{"/bin/echo", "-q"});

    const TemporaryFile config("[defaults]\nbind-to = 'none'\nlabel-io = true\nx = ['A=1']\n");
    const auto job = [&](const std::string& options) {
        return plan_for(options + " true", {{"JOBSHELL_CONFIG", config.path}}).job;
    };
    CHECK(job("-n 1").stdio.label);
    CHECK(job("mpirun -n 1").placement.bind_to == Level::none);
    CHECK(job("--bind-to core").placement.bind_to == Level::core);
    CHECK_FALSE(job("-n 1 -c 1").placement.bind_to);
    for (const std::string bad :
         {"bind-to = 'cor'", "bindto = 'core'", "ntasks = 2", "pty = 'on'"}) {
        const TemporaryFile file("[defaults]\n" + bad);
        CHECK_THROWS_WITH(plan_for("--config " + file.path + " true"),
                          Contains(file.path + ":2: "));
    }
}

TEST_CASE("mpirun's settings are read from the user's parameter file too", "[cli]") {
    const std::filesystem::path home = TemporaryFile("").path;
    std::filesystem::create_directories(home / ".openmpi");
    std::ofstream(home / ".openmpi/mca-params.conf")
        << "# mine\nrmaps_base_mapping_policy = node\norte_allowed_exit_without_sync=1\n";
    const Environment user{{"HOME", home}};
    CHECK(mapped("oshrun -H a:2,b:2", user) == "a b a b");
    CHECK(plan_for("mpirun true", user).job.exit_rules.needs_no_finalize);
    CHECK(mapped("-H a:2,b:2", user) == "a a b b");
    CHECK(mapped("mpirun -H a:2,b:2",
                 {{"HOME", home}, {"OMPI_MCA_rmaps_base_mapping_policy", "slot"}}) == "a a b b");
    std::filesystem::remove_all(home);
    CHECK_FALSE(plan_for("--timeout 0 true", {{"MPIEXEC_TIMEOUT", "7"}}).job.timeouts.job);
}
