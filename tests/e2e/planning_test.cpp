// What jobshell does before it starts anything: --dry-run, -v, the man page and the completions.

#include "harness/sandbox.hpp"

#include <nlohmann/json.hpp>

using namespace jobshell;
using namespace jobshell::test;

namespace {

// What bash offers at the end of the line.
Words bash_offers(Sandbox& box, const std::string& line) {
    const std::string script = R"(source "$1"; COMP_LINE=$2 COMP_POINT=${#2}; _jobshell
                                  for word in "${COMPREPLY[@]}"; do echo "$word"; done)";
    return sorted_lines(
        box.bash(script, {build_dir() + "/share/bash-completion/completions/jobshell", line}).out);
}

} // namespace

TEST_CASE("--dry-run says who changed each variable and starts nothing") {
    Sandbox box;
    box.environment["OLD_A"] = "1";
    box.environment["HWLOC_SYNTHETIC"] = "pack:2 core:4 pu:4";
    box.environment["CUDA_VISIBLE_DEVICES"] = "4,5";
    const Result result =
        box.jobshell({"--dry-run", "-H", "localhost:2,far:1", "-n", "3", "-c", "4", "-g", "1",
                      "--env-remove", "OLD_*", "-x", "NEW=a\nb", "touch", "started"});
    CHECK(result.status == 0);
    for (const char* line : {"job: 3 tasks on 2 nodes", "launcher: ssh",
                             "  remove OLD_A (--env-remove)", "  set NEW=a\\x0ab (-x)",
                             "  rank 1: CPUs 16-31, CUDA_VISIBLE_DEVICES=5", "node 1, far: rank 2"})
        CHECK_THAT(lines(result.out), Catch::VectorContains(std::string(line)));
    CHECK_FALSE(box.exists("started"));
}

TEST_CASE("--dry-run=json is JSON whatever the arguments hold") {
    Sandbox box;
    const Result result =
        box.jobshell({"--dry-run=json", "-H", "a:2,b:2", "--map-by", "node", "-n", "3", "-ax",
                      "V=\"", "echo", "\xff\n", ":", "-n", "1", "true"});
    const auto plan = nlohmann::json::parse(result.out);
    CHECK(plan["version"] == 1);
    CHECK(plan["apps"][0]["argv"][1] == "\xef\xbf\xbd\n");
    CHECK(plan["apps"][1]["first_rank"] == 3);
    CHECK(plan["nodes"][1]["ranks"].dump() == "[1,3]");
    CHECK_THAT(plan["apps"][0]["environment"].dump(),
               Contains(R"({"action":"set","name":"V","origin":"-ax","value":"\""})"));
}

TEST_CASE("wrong usage gets one line and 125, and help gets standard output") {
    Sandbox box;
    const Result wrong = box.jobshell({"--lable-io", "true"});
    CHECK(wrong.status == 125);
    CHECK(wrong.err == "jobshell: unknown option --lable-io; did you mean --label-io?\n");
    CHECK_THAT(box.jobshell({"-n", "2", "--help"}).out, Catch::StartsWith("Usage: jobshell"));
    CHECK_THAT(box.jobshell({"--version"}).out, Catch::Matches("jobshell [0-9.]+\n"));
    CHECK(box.bash("jobshell --help > /dev/full").status == 125);
}

TEST_CASE("the man page has the options and formats without a warning") {
    Sandbox box;
    const Result page =
        box.run({"man", "--warnings", "-l", build_dir() + "/share/man/man1/jobshell.1"});
    CHECK(page.err.empty());
    CHECK_THAT(page.out, Contains("--gpus-per-task") && Contains("fence-timeout"));
}

TEST_CASE("bash completes options, their values and programs") {
    Sandbox box;
    box.write("hosts.txt", "");
    CHECK(bash_offers(box, "jobshell -n 2 --overs") == Words{"--oversubscribe"});
    CHECK(bash_offers(box, "jobshell --bind-to n") == Words{"none", "numa"});
    CHECK(bash_offers(box, "jobshell -launcher=sl") == Words{"slurm"});
    CHECK(bash_offers(box, "jobshell -o fence") == Words{"fence-timeout=", "fence-warn="});
    CHECK(bash_offers(box, "jobshell -o mpi=sp") == Words{"spectrum"});
    CHECK(bash_offers(box, "jobshell -f hosts.") == Words{"hosts.txt"});
    CHECK(bash_offers(box, "jobshell --mca a b --dry-run base6").at(0) == "base64");
    CHECK(bash_offers(box, "jobshell app --over").empty());
    CHECK(bash_offers(box, "jobshell -n 1 app : --overs") == Words{"--oversubscribe"});
}

TEST_CASE("zsh completes options, their values and programs") {
    Sandbox box;
    box.environment["TERM"] = "vt100";
    box.write("input.txt", "");
    box.environment["ZDOTDIR"] = box.path();
    // The function takes the program's place, to print what the line was completed to.
    box.write(".zshrc", "fpath=(" + build_dir() + R"(/share/zsh/site-functions $fpath)
                         autoload compinit; compinit -u -D; PS1='ready> '
                         jobshell() { echo "got: $*" })");
    Process zsh = box.start_on_terminal({"zsh", "-d", "-i"});
    zsh.wait_for_out("ready> ");
    zsh.type(
        "jobshell --overs\t--bind-to so\t-o pmix.tr\tinp\t-o mpi=sp\tbase6\tinp\t: --keep\t\n");
    zsh.wait_for_out("got: ");
    zsh.type("exit\n");
    CHECK_THAT(zsh.wait().out,
               Contains("got: --oversubscribe --bind-to socket -o pmix.trace=input.txt -o "
                        "mpi=spectrum base64 input.txt : --keep-going"));
}
