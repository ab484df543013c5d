#include "shell/node/shell_parts.hpp"

namespace jobshell {

ShellParts::ShellParts(EventLoop& event_loop, const Briefing& job, Vertex vertex,
                       Environment environment, size_t starters, Tree::Handlers handlers)
    : loop(event_loop), briefing(job), self(vertex),
      node(job.shape().node_of(vertex).value_or(job.plan.hosts.size())),
      inherited(std::move(environment)),
      tree(loop, job.shape(), vertex, job.tree.link_timeout, std::move(handlers)),
      scratch(job.plan, inherited),
      guardian(job.plan.layout.count_on(node) + starters, scratch.task_mark()),
      children(loop, guardian, job.plan.timeouts.time_to_die()) {}

bool report_failure_of(Tree& tree, const Callback& work) {
    try {
        work();
        return false;
    } catch (const std::exception& exception) {
        const Error error = as_error(exception);
        tree.report(report::Failure{error.what(), error.status()});
        return true;
    }
}

void run_through_failures(ShellParts& shell) {
    constexpr int most_failures = 100'000; // past that, one is repeating itself without end
    for (int failures = 0; failures < most_failures; ++failures)
        if (!report_failure_of(shell.tree, [&] { shell.loop.run(); }))
            return;
    shell.loop.run();
}

} // namespace jobshell
