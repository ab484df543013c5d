// More shells than the cluster has nodes. They all run on this machine, behind a stand-in for ssh.

#include "harness/job.hpp"

namespace jobshell::test {
namespace {

const Words hundred_nodes{"-o", "iface=lo", "-o", "tree-fanout=3", "-H", "node[1-100]:2"};

const Words seven_nodes{"-o", "iface=lo", "-o", "tree-fanout=2", "-H", "node[1-7]"};
const std::string note_caller =
    "caller=${CALLER-root}; echo $caller >> callers; export CALLER=node\n";

void run_shells_here(Job& job, const std::string& first = "") {
    job.script("bin/ssh", first + "\nexec sh -c \"${*: -1}\"");
}

} // namespace

TEST_CASE("a job runs on a tree of a hundred shells", "[release]") {
    Job job(each_front_end());
    run_shells_here(job);
    const Result result = job.act(200, "init modex say=met finalize", hundred_nodes);
    CHECK(result.status == 0);
    CHECK(sorted_lines(result.out) == from_each_rank(200, "rank # met"));
    CHECK(result.err == "");
}

TEST_CASE("a failure at the bottom of a deep tree is named", "[release]") {
    Job job(FrontEnd::native);
    run_shells_here(job);
    const Result result = job.act(200, "init fence 199:exit=5 fence", hundred_nodes);
    CHECK(result.status == 5);
    CHECK(own_words(result.err) == "jobshell: rank 199 on node100 exited with status 5\n");
}

TEST_CASE("past the fan-out, shells start their children and outlive them") {
    Job job(FrontEnd::native);
    run_shells_here(job, note_caller);
    const Result result = job.act(7, "init modex finalize", seven_nodes);
    CHECK(result.status == 0);
    CHECK(result.err == "");
    CHECK(occurrences(job.bash("cat callers").out, "node\n") == 5);
}

TEST_CASE("the root starts the shells where nodes cannot log in to one another") {
    // Refused, silent, and so slow that both logins succeed.
    const std::string failure =
        GENERATE("exit 255", "exec sleep 1000",
                 "until [ $(grep -c root callers) = 7 ]; do sleep 0.01; done");
    Job job(FrontEnd::native);
    run_shells_here(job, note_caller + "[ $caller = root ] || " + failure);
    const Result result = job.act(7, "init modex finalize", seven_nodes);
    CHECK(result.status == 0);
    CHECK(result.err == "");
    CHECK(occurrences(job.bash("cat callers").out, "root\n") == 7);
}

TEST_CASE("no more than 64 shells are being started at once", "[release]") {
    Job job(FrontEnd::pmi);
    run_shells_here(job, "exec sleep 1000");
    const Result result = job.act(
        200, "init", hundred_nodes + Words{"-o", "tree-fanout=100", "-o", "connect-timeout=2s"});
    CHECK(result.status == 125);
    CHECK_THAT(own_words(result.err), Contains("node8 and 56 more did not join"));
}

} // namespace jobshell::test
