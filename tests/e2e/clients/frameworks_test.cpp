// The variables that PyTorch and JAX read, and the templates behind them.

#include "harness/job.hpp"

namespace jobshell::test {

TEST_CASE("-o mpi=torch sets what torchrun would, and ranks meet at its port", "[anywhere]") {
    Job job;
    job.environment.insert(
        {{"RANK", "9"}, {"MASTER_PORT", "1"}, {"TORCHELASTIC_USE_AGENT_STORE", "True"}});
    const std::string program = R"py(
import os, socket, time
env = os.environ
assert "TORCHELASTIC_USE_AGENT_STORE" not in env and "PMI_FD" in env and "PMIX_RANK" in env
place = " ".join(env[name] for name in
                 "RANK WORLD_SIZE LOCAL_RANK LOCAL_WORLD_SIZE GROUP_RANK MASTER_ADDR".split())
if env["RANK"] == "0":
    server = socket.socket()
    server.bind(("", int(env["MASTER_PORT"])))
    server.listen()
    open("listening", "w").close()
    print(place, *(server.accept()[0].makefile().read() for _ in range(3)), sep="\n")
else:
    while not os.path.exists("listening"):
        time.sleep(0.01)
    host = env["MASTER_ADDR"] if env["GROUP_RANK"] != "0" else "127.0.0.1"
    socket.create_connection((host, int(env["MASTER_PORT"]))).sendall(place.encode()))py";
    const Result result =
        job.run(job.command(4, {"-o", "mpi=torch", "/usr/bin/python3", "-Sc", program}));
    CHECK(result.status == 0);
    const std::string host = " " + job.host_of(0);
    CHECK(sorted_lines(result.out) ==
          (job.across_nodes ? Words{"0 4 0 2 0 n1", "1 4 1 2 0 n1", "2 4 0 2 1 n1", "3 4 1 2 1 n1"}
                            : from_each_rank(4, "# 4 # 4 0" + host)));
}

TEST_CASE("{{free_port}} keeps to -o ports, and to none that another job has") {
    Job job;
    const Words holder{jobshell_path(),
                       "-o",
                       "ports=19741-19742",
                       "-n",
                       "1",
                       "-x",
                       "PORT={{free_port}}",
                       "bash",
                       "-c",
                       "echo port $PORT; " + await("go")};
    Process first = job.start(holder);
    Process second = job.start(holder);
    first.wait_for_out("\n");
    second.wait_for_out("\n");
    CHECK(sorted_lines(first.out() + second.out()) == Words{"port 19741", "port 19742"});
    const Result third = job.run(holder);
    CHECK(third.status == 125);
    CHECK_THAT(own_words(third.err), Contains("19741-19742"));
    job.write("go", "");
    CHECK(first.wait().status + second.wait().status == 0);
}

TEST_CASE("{{first_host}} can name a file, and {{free_port}} is refused there") {
    Job job;
    CHECK(job.jobshell({"-n", "1", "--report", "{{first_host}}.json", "true"}).status == 0);
    CHECK(job.exists(host_name() + ".json"));
    const Result result =
        job.jobshell({"-n", "1", GENERATE("--output", "--report"), "{{free_port}}", "true"});
    CHECK(result.status == 125);
    CHECK_THAT(own_words(result.err), Contains("{{free_port}}"));
}

TEST_CASE("a template in an argument stays text, and gets a warning") {
    Job job;
    const Result result = job.jobshell({"-n", "2", "echo", "out.{{rank}}"});
    CHECK(lines(result.out) == Words(2, "out.{{rank}}"));
    CHECK(lines(result.err).size() == 1);
    CHECK_THAT(own_words(result.err), Contains("sh -c") && Contains("$JOBSHELL_RANK"));
    CHECK(job.jobshell({"-n", "1", "echo", "{{.Name}} {{other}}"}).err == "");
}

TEST_CASE("a script gets the address from which JAX takes its coordinator", "[anywhere]") {
    Job job;
    const Words uris = lines(job.run(job.command(4, {"printenv", "OMPI_MCA_orte_hnp_uri"})).out);
    REQUIRE(uris.size() == 4);
    CHECK(uris == Words(4, uris[0]));
    CHECK_THAT(uris[0], Catch::Matches(std::string(R"(\d+\.0;tcp://)") +
                                       (job.across_nodes ? "n1" : "127.0.0.1") + R"(:\d+)"));
}

TEST_CASE("Open MPI 3 and 4 do not see the address that is meant for JAX", "[mpi]") {
    Job job;
    // They give up on an address that they cannot parse.
    const Words script{"-n", "2", "env", "OMPI_MCA_orte_hnp_uri=none"};
    const std::string app = each_mpi_of({"ompi3.1", "ompi4.1"}).program();
    const Result result = job.jobshell(script + Words{app});
    CHECK(result.status == 0);
    CHECK(sorted_lines(result.out) == from_each_rank(2, "rank # of 2"));
    CHECK(job.jobshell(script + Words{"env", "-u", "OMPI_MCA_orte_orte_hnp_uri", app}).status != 0);
}

} // namespace jobshell::test
