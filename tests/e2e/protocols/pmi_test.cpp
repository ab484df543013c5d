// PMI-1 on the wire, spoken by bash.

#include "harness/job.hpp"

namespace jobshell::test {
namespace {

// `ask LINE` prints the reply; `field NAME` picks a value out of one.
const std::string client = R"sh(
    ask() { echo "$*" >&$PMI_FD; read -r -u $PMI_FD reply; echo "$reply"; }
    field() { grep -oP " $1=\K\S*"; }
)sh";

const std::string attached_client = client + R"sh(
    ask cmd=init pmi_version=1 pmi_subversion=1 > /dev/null
    kvs=$(ask cmd=get_my_kvsname | field kvsname)
    trap 'ask cmd=finalize > /dev/null' EXIT
)sh";

Result converse(Job& job, int ranks, const std::string& text) {
    return job.run(job.running_bash(ranks, attached_client + text));
}

} // namespace

TEST_CASE("PMI-1 answers as version 1.1 and states its limits") {
    Job job(FrontEnd::pmi);
    const Words replies = lines(job.run(job.running_bash(1, client + R"(
        ask cmd=init pmi_version=1 pmi_subversion=2; ask cmd=get_maxes; ask cmd=finalize)"))
                                    .out);
    REQUIRE(replies.size() == 3);
    CHECK_THAT(replies[0], Contains("cmd=response_to_init") && Contains("pmi_version=1") &&
                               Contains("pmi_subversion=1") && Contains("rc=0"));
    CHECK_THAT(replies[1], Contains("keylen_max=256") && Contains("vallen_max=1024"));
    CHECK_THAT(replies[2], Contains("cmd=finalize_ack"));
}

TEST_CASE("PMI-1 tells each rank its app, the size and the mapping", "[anywhere]") {
    Job job(FrontEnd::pmi);
    const Words task{"bash", "-c", attached_client + R"sh(
        echo $PMI_RANK/$PMI_SIZE $(ask cmd=get_universe_size | field size) \
             $(ask cmd=get kvsname=$kvs key=PMI_process_mapping | field value) \
             app $(ask cmd=get_appnum | field appnum))sh"};
    const Result result =
        job.run(job.launcher(4) + Words{"-n", "3"} + task + Words{":", "-n", "1"} + task);
    const std::string mapping = job.across_nodes ? "(vector,(0,2,2))" : "(vector,(0,1,4))";
    CHECK(sorted_lines(result.out) ==
          from_each_rank(3, "#/4 4 " + mapping + " app 0") + Words{"3/4 4 " + mapping + " app 1"});
}

TEST_CASE("PMI-1 carries the longest key and value between ranks", "[anywhere]") {
    Job job(FrontEnd::pmi);
    const Result result = converse(job, 4, R"sh(
        long() { printf %0$1d $2; }
        other=$(((PMI_RANK + 2) % 4))
        ask cmd=put kvsname=$kvs key=$(long 255 $PMI_RANK) value=a=$(long 1021 $PMI_RANK) | field rc
        ask cmd=barrier_in > /dev/null
        [ "$(ask cmd=get kvsname=$kvs key=$(long 255 $other) | field value)" = a=$(long 1021 $other) ])sh");
    CHECK(result.status == 0);
    CHECK(lines(result.out) == Words(4, "0"));
}

TEST_CASE("PMI-1 takes a request in pieces, and two at once") {
    Job job(FrontEnd::pmi);
    const Result result = converse(job, 1, R"(
        printf 'cmd=get_appnum\ncmd=get_univ' >&$PMI_FD
        read -r -u $PMI_FD first
        echo $first | field appnum
        ask erse_size | field size)");
    CHECK(result.out == "0\n1\n");
}

TEST_CASE("PMI-1 answers with an error what it cannot give", "[anywhere]") {
    const std::string request =
        GENERATE("cmd=get kvsname=$kvs key=PMI_hwloc_xmlfile", "cmd=publish_name service=a port=b",
                 "cmd=lookup_name service=a", "cmd=unpublish_name service=a");
    Job job(FrontEnd::pmi);
    const Words codes = lines(converse(job, 1, "ask " + request + " | field rc").out);
    REQUIRE(codes.size() == 1);
    CHECK(codes[0] != "0");
}

TEST_CASE("PMI-1 refuses a key or value past its limit") {
    const std::string pair =
        GENERATE("key=$(printf %0257d 1) value=v", "key=k value=$(printf %01025d 1)");
    Job job(FrontEnd::pmi);
    const Result result =
        converse(job, 1, "[ \"$(ask cmd=put kvsname=$kvs " + pair + " | field rc)\" = 0 ]");
    CHECK(result.status != 0);
    CHECK_THAT(own_words(result.err), Contains("rank 0"));
}

TEST_CASE("a malformed or oversized PMI line ends the job and names the rank", "[anywhere]") {
    const std::string sender =
        GENERATE("echo nonsense", "echo cmd=no_such_command", "echo cmd=put",
                 R"(printf 'cmd=\0\377\033[2J\n')", "printf cmd=put%05000d 1", "yes | tr -d '\\n'");
    Job job(FrontEnd::pmi);
    const Result result =
        converse(job, 4, "[ $PMI_RANK != 3 ] || " + sender + " >&$PMI_FD; exec sleep 1000");
    CHECK(result.status != 0);
    CHECK_THAT(own_words(result.err), Contains(job.name_of(3)) && Contains("PMI"));
    CHECK_THAT(result.err, !Contains("\033"));
}

TEST_CASE("a rank that never reads its PMI replies does not hang the shell") {
    Job job(FrontEnd::pmi);
    const Result result = job.run(job.running_bash(
        1, attached_client + "exec yes cmd=get_maxes >&$PMI_FD", {"--timeout", "1s"}));
    CHECK(result.status != 0);
    CHECK_FALSE(result.signalled);
}

TEST_CASE("PMI-2 is refused by name", "[anywhere]") {
    Job job(FrontEnd::pmi);
    const Result result = job.run(
        job.running_bash(1, client + "ask cmd=init pmi_version=2 pmi_subversion=0; exit 3"));
    CHECK(result.status != 0);
    CHECK_THAT(own_words(result.err), Contains("PMI-2") && Contains("rank 0"));
}

} // namespace jobshell::test
