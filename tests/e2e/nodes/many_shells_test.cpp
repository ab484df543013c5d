// More shells than the cluster has nodes. They all run on this machine, behind a stand-in for ssh.

#include "harness/job.hpp"

namespace jobshell::test {
namespace {

const Words hundred_nodes{"-o", "iface=lo", "-o", "tree-fanout=3", "-H", "node[1-100]:2"};

void run_shells_here(Job& job, const std::string& first = "") {
    job.script("bin/ssh", first + "\nexec sh -c \"${*: -1}\"");
}

} // namespace

TEST_CASE("a job runs on a tree of a hundred shells") {
    Job job(each_front_end());
    run_shells_here(job);
    const Result result = job.act(200, "init modex say=met finalize", hundred_nodes);
    CHECK(result.status == 0);
    CHECK(sorted_lines(result.out) == from_each_rank(200, "rank # met"));
    CHECK(result.err == "");
}

TEST_CASE("a failure at the bottom of a deep tree is named") {
    Job job(FrontEnd::native);
    run_shells_here(job);
    const Result result = job.act(200, "init fence 199:exit=5 fence", hundred_nodes);
    CHECK(result.status == 5);
    CHECK(own_words(result.err) == "jobshell: rank 199 on node100 exited with status 5\n");
}

TEST_CASE("no more than 64 shells are being started at once") {
    Job job(FrontEnd::pmi);
    run_shells_here(job, "exec sleep 1000");
    const Result result = job.act(200, "init", hundred_nodes + Words{"-o", "connect-timeout=2s"});
    CHECK(result.status == 125);
    CHECK_THAT(own_words(result.err), Contains("node8 and 56 more did not join"));
}

} // namespace jobshell::test
