#include "network.hpp"
#include "pmix_server/exchange/tree_shape.hpp"
#include "shell/inspect/render.hpp"
#include "support/wire.hpp"

#include <catch2/catch.hpp>
#include <fmt/core.h>

using namespace jobshell;
using namespace jobshell::inspect;
using test::ranks_per_node;

namespace {

struct Gathered {
    Findings findings;
    size_t largest_message = 0;
    size_t bytes_to_root = 0;
};

// Every rank is in one call, but for `odd` ranks that are each somewhere else.
Findings findings_on(NodeId node, uint32_t nodes, uint32_t odd) {
    Findings findings;
    RankSet usual = RankSet::range(node * ranks_per_node, ranks_per_node);
    if (node % (nodes / odd) == 0) {
        usual = RankSet::range(node * ranks_per_node + 1, ranks_per_node - 1);
        findings.stacks.add(RankSet::range(node * ranks_per_node, 1),
                            {{"main"}, {fmt::format("step_{}", node / (nodes / odd))}, {"read"}});
    }
    findings.stacks.add(usual, {{"main"}, {"solve"}, {"MPI_Allreduce"}});
    return findings;
}

// Each shell merges what its children sent into its own findings, and sends the result on.
Gathered gather(uint32_t nodes, uint32_t odd) {
    const TreeShape shape(nodes, std::nullopt, 32);
    std::vector<Findings> held(shape.size());
    Gathered gathered;
    for (Vertex vertex = shape.size() - 1; vertex > 0; --vertex) {
        held[vertex].merge(findings_on(shape.node_of(vertex).value(), nodes, odd));
        const std::string message = wire::encode(held[vertex]);
        const Vertex parent = shape.position_of(vertex).parent.value();
        held[parent].merge(wire::decode<Findings>(message));
        gathered.largest_message = std::max(gathered.largest_message, message.size());
        gathered.bytes_to_root += parent == 0 ? message.size() : 0;
    }
    gathered.findings = held[0];
    return gathered;
}

} // namespace

TEST_CASE("merged stacks grow with the number of different stacks, not of ranks", "[scale]") {
    const Gathered small = gather(100, 2);
    const Gathered large = gather(10'000, 2);
    const Gathered varied = gather(1000, 100);
    fmt::print(
        "stacks of 420,000 ranks on 10,000 nodes: {} bytes reach the root; of 4,200 on 100: {}\n",
        large.bytes_to_root, small.bytes_to_root);

    const JobNames job{"1", [](Rank rank) { return fmt::format("n{}", rank / ranks_per_node); }};
    CHECK(stacks_text(large.findings, job) ==
          "ranks 1-209999,210001-419999  main > solve > MPI_Allreduce\n"
          "rank 0 on n0                  main > step_0 > read\n"
          "rank 210000 on n5000          main > step_1 > read\n");
    // Only the ranks' numbers get longer, by a byte each.
    CHECK(large.largest_message <= small.largest_message + 8);
    CHECK(large.bytes_to_root <= 32 * large.largest_message);
    CHECK(varied.findings.stacks.groups().size() == 101);
    CHECK(wire::encode(varied.findings).size() < 101 * 40);
}
