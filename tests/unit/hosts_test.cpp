#include "planning.hpp"

#include "shell/hosts/names.hpp"
#include "shell/placement/fit.hpp"
#include "shell/placement/host_mapping.hpp"
#include "shell/plan/details.hpp"
#include "support/host_ranges.hpp"
#include "support/wire.hpp"

#include <random>

using namespace jobshell;
using namespace jobshell::test;

TEST_CASE("ranges expand in order and keep their padding", "[hosts]") {
    CHECK(expand_ranges("n[08-10,07],x") == Words{"n08", "n09", "n10", "n07", "x"});
    CHECK(expand_ranges("r[1-2]n[9-10].ib") == Words{"r1n9.ib", "r1n10.ib", "r2n9.ib", "r2n10.ib"});
    CHECK(compress_ranges({"n09", "n10", "n12", "login", "n1"}) == "n[09-10,12],login,n1");
    for (const char* bad :
         {"n[", "n]", "n[]", "n[2-1]", "n[a]", "n[1-]", "n[1,]", "n[[1]]", "n]1["})
        CHECK_THROWS_AS(expand_ranges(bad), Error);
    for (const char* huge : {"n[1-1000000000]", "a[1-1000]b[1-1000]c[1-1000]"})
        CHECK_THROWS_WITH(expand_ranges(huge), Contains("limit of 100000"));

    std::mt19937 random(5);
    const Words stems{"n", "n0", "n00", "10.0.0.", ""};
    for (int trial = 0; trial < 300; ++trial) {
        Words names;
        for (unsigned count = 1 + random() % 12, number = 7; count > 0; --count)
            names.push_back(stems[random() % (1 + trial % 5)] +
                            std::to_string(number += random() % 3) +
                            (random() % 9 == 0 ? "x" : ""));
        REQUIRE(expand_ranges(compress_ranges(names)) == names);
    }
}

TEST_CASE("a host file reads the same however it was saved", "[hosts]") {
    for (const char* text :
         {"b:2\na:1\n", "b slots=2\na slots=1", "b 2\na 1\n", "b\na\nb\n", "b:1,a\rb\r",
          "\xef\xbb\xbf# nodes\r\n\r\n\tb\tSLOTS = 2 # two\r\n  \r\na max_slots=1\r\n",
          "b\nB\na\n"}) {
        INFO(text);
        CHECK(mapped("-f " + TemporaryFile(text).path) == "b b a");
    }
    for (const std::string bad :
         {"a:0", "a:x", "a:", "a slots=", "a slot=2", "a:2 slots=2", "-oProxyCommand=x", "a;b",
          "a b", "a,,b", "n[1-999999999]", "a slots=4 max_slots=2", "a:65536", "a:1:2"}) {
        const TemporaryFile file("good\r\n\r\n" + bad + "\r\n");
        CHECK_THROWS_WITH(mapped("-f " + file.path), Contains(file.path + ":3: "));
    }
    CHECK_THROWS_WITH(mapped("-f " + TemporaryFile("# none\n").path), Contains("names no host"));
    CHECK_THROWS_WITH(mapped("-f " + TemporaryFile("\xff\xfe").path), Contains("UTF-16"));
    CHECK_THROWS_WITH(mapped("-f /nonexistent"), Contains("/nonexistent"));
    CHECK(mapped("-H 2001:db8::1 -H b:2") == "2001:db8::1 b b");
}

TEST_CASE("ranks go to hosts as asked", "[hosts]") {
    const std::pair<std::string, std::string> cases[] = {
        {"-H b:2,a:2 -n 3", "b b a"},
        {"-H a,b -n 5", "a a a b b"},
        {"-H a,a,b -n 6", "a a a a b b"},
        {"-H a:1,b -n 3", "a b b"},
        {"-H a:2,b:1 -n 6 --oversubscribe", "a a a a b b"},
        {"-H a:3,b:1,c:2 --map-by node", "a b c a c a"},
        {"-H a:4,b:4,c:4 --nodes 2 -n 4", "a a b b"},
        {"-H a:1,b:2,c:4 --nodes 2", "a b b"},
        {"-H a,b --ppn 2", "a a b b"},
        {"-H a:4,b:4,c:4 --ppn 2 -n 3", "a a b"},
        {"-H a:4,b:1 --ppn 2 -n 3", "a a b"},
        {"-H a,b,c --nodes 2 --ppn 2 --map-by node", "a b a b"},
        {"-H a:1 --ppn 2 --oversubscribe", "a a"},
    };
    for (const auto& [options, expected] : cases) {
        INFO(options);
        CHECK(mapped(options) == expected);
    }
    CHECK(plan_for("-H a:2,b:2,localhost -n 2 true").job.hosts == Words{"a"});
    CHECK_THROWS_WITH(mapped("-H a:2,b:1 -n 4"), Contains("4 tasks do not fit the 3 slots"));
    CHECK_THROWS_WITH(mapped("-H a,b --ppn 2 -n 5"), Contains("makes 4"));
    CHECK_THROWS_WITH(mapped("-H a:2,b:1 --ppn 2"), Contains("2 tasks on b"));
    CHECK_THROWS_WITH(mapped("-H a,b --nodes 3"), Contains("has 2"));
    CHECK_THROWS_WITH(mapped("-H a,b --nodes 2 -n 1"), Contains("a task each"));
    CHECK_THROWS_WITH(mapped("--nodes 2"), Contains("this machine has 1"));
    CHECK_THROWS_WITH(mapped("-n 65536"), Contains("65535"));
    CHECK_THROWS_WITH(mapped("-H n[1-1000] --ppn 60000"), Contains("16777216"));
}

TEST_CASE("an app that names its own hosts runs on them", "[hosts]") {
    CHECK(mapped("-n 3 -H a:3 true : -n 1 -H b") == "a a a b");
    CHECK(mapped("-n 1 -H localhost true : -n 1 -H b") == machine_name() + " b");
    CHECK(mapped("-n 1 -H a,b true : -n 1") == "a b");
    CHECK(mapped("-n 3 -H a true : -n 1 -H b") == "a a a b");
    CHECK(mapped("-n 1 -H a:2 true : -n 1 -H b") == "a b");
    for (const std::string name : {"", "mpirun ", "mpiexec.hydra "})
        CHECK(mapped(name + "-n 1 -H a true : -n 1 -H b true : -n 1 -H a") == "a b a");
    CHECK_THROWS_AS(mapped("-n 2 -H a:1 true : -n 1 -H b:4"), DoesNotFit);
}

TEST_CASE("any mapping keeps the limits and uses hosts from the front", "[hosts]") {
    std::mt19937 random(6);
    const auto up_to = [&](uint32_t most) { return 1 + static_cast<uint32_t>(random() % most); };
    const auto maybe = [&](uint32_t most) {
        return up_to(2) == 1 ? std::optional(up_to(most)) : std::nullopt;
    };
    int accepted = 0;
    for (int trial = 0; trial < 2000; ++trial) {
        std::vector<Host> hosts(up_to(5));
        for (Host& host : hosts) {
            host.limit = maybe(4);
            host.slots = host.limit.value_or(up_to(2));
        }
        const MappingRequest request{
            up_to(12), {maybe(4), maybe(4), up_to(2) == 1}, up_to(3) == 1, ""};
        Layout layout;
        try {
            layout = Layout(rank_in_order(count_tasks(hosts, request), request.distribution));
        } catch (const Error&) {
            continue;
        }
        ++accepted;
        REQUIRE(layout.size() == request.tasks);
        for (NodeId node = 0; node < hosts.size(); ++node) {
            const uint32_t count = layout.count_on(node);
            REQUIRE((request.oversubscribe || count <= hosts[node].limit.value_or(count)));
            REQUIRE(count <= request.distribution.tasks_per_node.value_or(count));
            REQUIRE((node == 0 || count == 0 || layout.count_on(node - 1) > 0));
            if (const auto nodes = request.distribution.nodes)
                REQUIRE((count > 0) == (node < *nodes));
        }
    }
    CHECK(accepted > 500);
}

TEST_CASE("this machine is one host under all its names", "[hosts]") {
    const std::string self = machine_name();
    const Plan local = plan_for("-H localhost:1,127.0.0.1:1," + self + ":1 true");
    CHECK(local.job.hosts == Words{self});
    CHECK(local.job.layout.size() == 3);
    CHECK(local.tree.launcher == "local");
    const Plan mixed = plan_for("-H other,localhost true");
    CHECK(mixed.tree.root_node == 1);
    CHECK_THAT(starter_of(mixed), Catch::Matches("ssh .*BatchMode=yes .*other exec"));
    CHECK_FALSE(plan_for("-H other true").tree.root_node);
    CHECK(find_host({"n1.a", "N1.b", "n10"}, "n1.b") == 1);
    CHECK(find_host({"n10", "n1.a"}, "N1") == 1);
    CHECK_FALSE(find_host({"n1.a"}, "n1.b"));
}

TEST_CASE("joined hosts each get a task", "[hosts]") {
    const auto joined = [](const std::string& options) {
        return plan_for(options + " true", slurm_job(), {"b", "a"});
    };
    CHECK(hosts_of(joined("--join")) == "b a");
    CHECK(hosts_of(joined("--join -n 5")) == "b b b a a");
    CHECK(hosts_of(joined("--join --ppn 2 -n 2")) == "b a");
    CHECK(joined("--join").tree.root_node == 0);
    CHECK_THROWS_WITH(joined("--join -n 1"), Contains("a task each"));
    CHECK_THROWS_WITH(joined("--join --nodes 1"), Contains("joined, 2"));
}

TEST_CASE("each dialect gives ranks their hosts by its own rules", "[hosts]") {
    const TemporaryFile file("idle slots=0\nme@a slots=2 port=2222\nb slots=2\n");
    const std::pair<std::string, std::string> cases[] = {
        {"-f " + file.path, "a a b b"},
        {"mpirun -hostfile " + file.path + " -host b", "b"},
        {"mpirun -H a:3,b:1 -n 6 --oversubscribe", "a a a a b b"},
        {"mpirun -H a:2,b:2 -N 1", "a b"},
        {"mpirun -H a:2,b:2 --map-by node --rank-by slot", "a a b b"},
        {"mpirun -H a,b,a --map-by seq", "a b a"},
        {"mpirun -H localhost,b -nolocal", "b"},
        {"mpirun -hosts a,b -ppn 2 -n 5", "a a b b a"},
        {"mpiexec.hydra -hosts a:2,b,a -n 6", "a a b a a a"},
        {"jsrun --host a:4,b:4 -n 3 -c 2", "a a b"},
        {"jsrun --host a:4,b:4 -n ALL_HOSTS -a 2", "a a b b"},
        {"jsrun --host a:4,b:4 -r 1 -p 4 -d cyclic", "a b a b"},
        {"jsrun --host a:4,b:4 -r 1 -a 3 -d plane:2", "a a b b a b"},
        {"jsrun --host a:2,b:2 -x 1", "b b"},
    };
    for (const auto& [options, expected] : cases) {
        INFO(options);
        CHECK(mapped(options) == expected);
    }
    CHECK_THAT(starter_of(plan_for("-f " + file.path + " true")),
               Contains("2222") && Contains("me"));
    CHECK_THROWS_AS(mapped("jsrun --host a:4 -n 3 -c 2"), DoesNotFit);
}

TEST_CASE("a job beside others takes only what is free", "[hosts]") {
    const auto pool_with = [](const TaskCounts& slots) {
        Resources pool{.origin = "the pool", .is_shared = true};
        for (const char* name : {"a", "b", "c"}) {
            Host& host = pool.hosts.emplace_back(Host::with_slots(name, slots[pool.hosts.size()]));
            host.cores = host.slots;
        }
        return wire::decode<Resources>(wire::encode(pool));
    };
    const auto hosts_for = [&](const std::string& line) {
        const Caller caller{{}, "/"};
        const ResolvedJob job =
            resolve(make_request(parse(line + " true"), caller), caller, pool_with({4, 4, 4}));
        Plan plan;
        plan.job = fit(wire::decode<ResolvedJob>(wire::encode(job)), pool_with({0, 2, 4}));
        return hosts_of(plan);
    };
    const std::pair<std::string, std::string> cases[] = {
        {"-n 2", "b b"},
        {"-n 3", "c c c"},
        {"-n 1 true : -n 2", "c c c"},
        {"-n 2 -c 2", "c c"},
        {"-n 5", "b b c c c"},
        {"-n 3 -c 2", "b c c"},
        {"-n 3 --map-by node", "b c b"},
        {"-n 2 -H c", "c c"},
        {"--nodes 1 --ppn 3", "c c c"},
        {"mpiexec.hydra -n 3", "c c c"},
        {"jsrun -n 1 -c 3", "c"},
        {"jsrun -n 3", "c c c"},
        {"jsrun -n 1 -x b", "c"},
    };
    for (const auto& [line, expected] : cases) {
        INFO(line);
        CHECK(hosts_for(line) == expected);
    }
    for (const char* line :
         {"-n 7", "-v", "mpiexec.hydra -n 7", "mpirun -n 1 -H a", "jsrun -n 2 -c 3"})
        CHECK_THROWS_AS(hosts_for(line), DoesNotFit);
    CHECK_THROWS_WITH(hosts_for("-H d"), Contains("not among the hosts of the pool"));
}
