#include "shell/node/node_shell.hpp"

#include "shell/installation.hpp"
#include "shell/node/node.hpp"
#include "shell/process/own_process.hpp"
#include "shell/schedulers/starter.hpp"
#include "shell/tree/door.hpp"
#include "support/wire.hpp"

namespace jobshell {
namespace {

constexpr size_t longest_secret = 256;

std::string secret_from(const std::string& source) {
    if (source == node_shell_words::secret_on_stdin)
        return read_line(STDIN_FILENO, longest_secret); // the starter need not close stdin
    if (source == node_shell_words::secret_variable)
        return lookup(own_environment(), source).value_or("");
    return read_file(source, longest_secret);
}

class NodeShell {
public:
    explicit NodeShell(const Invitation& invitation)
        : invitation_(invitation),
          signals_(loop_, forwarded_signals(), [this](int number, pid_t) { on_signal(number); }),
          patience_(loop_, [this] {
              throw Error("no word from the job for " + duration_text(invitation_.patience) +
                          " after calling " + invitation_.root.text());
          }) {
        Fd socket = bind_like(invitation.root.addresses.at(0));
        const Hello hello{installation::version(), invitation.host, port_of(socket.get())};
        door_.emplace(loop_, std::move(socket), invitation.secret, most_children,
                      [this](const std::shared_ptr<Link>& link, std::string_view message) {
                          early_children_[wire::decode<Vertex>(message)] = link;
                          brief_children();
                      });
        call(invitation.root, wire::encode(hello), &NodeShell::take_posting);
    }

    int run() {
        loop_.run();
        if (shell_ && !status_)
            run_through_failures(*shell_);
        return status_.value_or(exit_status::own_error);
    }

private:
    using OnAnswer = void (NodeShell::*)(std::string_view);
    static constexpr size_t most_children = 4096;

    void call(const Endpoint& endpoint, const std::string& greeting, OnAnswer on_answer) {
        patience_.start(invitation_.patience);
        diallers_.emplace_back(loop_, endpoint, invitation_.secret,
                               [=, this](const std::shared_ptr<Link>& link) {
                                   uplink_ = link;
                                   link->send(greeting);
                                   await(on_answer);
                               });
    }

    // If the link ends now, the job has been called off, and the root has said why.
    void await(OnAnswer on_answer) {
        patience_.start(invitation_.patience);
        uplink_->handle({std::bind_front(on_answer, this),
                         [this](const std::string& /*why*/) { loop_.stop(); }});
    }

    void take_posting(std::string_view message) {
        const auto posting = wire::decode<Posting>(message);
        self_ = posting.vertex;
        if (!posting.parent)
            return await(&NodeShell::take_briefing);
        uplink_->close();
        call(*posting.parent, wire::encode(self_), &NodeShell::take_briefing);
    }

    void take_briefing(std::string_view message) {
        patience_.stop();
        briefing_ = wire::decode<Briefing>(message);
        umask(briefing_.umask);
        ShellParts& shell = shell_.emplace(
            loop_, briefing_, self_, inherited_on_node(briefing_.plan.inherited, own_environment()),
            0, tree_handlers());
        shell.tree.attach(shell.tree.position().parent.value_or(0), uplink_);
        brief_children();
        if (!report_failure_of(shell.tree, [&] { node_.emplace(shell); }))
            shell.tree.report(report::Stage::ready);
        loop_.stop(); // to go on in run_through_failures()
    }

    Tree::Handlers tree_handlers() {
        return {.on_order =
                    [this](const Order& order) {
                        if (const auto* dismiss = std::get_if<order::Dismiss>(&order))
                            leave(dismiss->status);
                        else if (node_)
                            node_->obey(order);
                    },
                .on_peer_message =
                    [this](Vertex from, PeerMessage message) {
                        if (node_)
                            node_->receive(from, std::move(message));
                    },
                .on_orphaned = [this](const std::string&) { leave(exit_status::own_error); }};
    }

    void brief_children() {
        if (!shell_)
            return;
        Tree& tree = shell_->tree;
        for (const auto& [child, link] : std::exchange(early_children_, {})) {
            link->send(wire::encode(briefing_));
            tree.attach(child, link);
            if (!link->open())
                tree.report(report::Lost{child, "the connection was closed"});
        }
        if (tree.link_count() > tree.position().children.size())
            door_->close();
    }

    void on_signal(int number) {
        if (shell_)
            shell_->tree.report(report::Signalled{number});
        else if (ends_a_job(number))
            leave(exit_status::signal_base + number);
    }

    void leave(int status) {
        status_ = status_.value_or(status);
        loop_.stop();
    }

    const Invitation& invitation_;
    EventLoop loop_;
    SignalWatch signals_;
    Timer patience_;
    std::list<Dialler> diallers_;
    std::shared_ptr<Link> uplink_;
    std::optional<Door> door_;
    std::map<Vertex, std::shared_ptr<Link>> early_children_;
    Vertex self_ = 0;
    Briefing briefing_;
    std::optional<ShellParts> shell_;
    std::optional<Node> node_;
    std::optional<int> status_;
};

} // namespace

Invitation invitation_from(const std::vector<std::string>& words) {
    const auto patience =
        words.size() == 3 || words.size() == 4 ? parse_duration(words[1]) : std::nullopt;
    if (!patience)
        throw Error(std::string(node_shell_words::flag) + " is for jobshell's own use");
    Invitation invitation{Endpoint::parse(words[0]), secret_from(words[2]),
                          words.size() == 4 ? words[3] : own_host_name(own_environment()),
                          *patience};
    if (invitation.secret.empty())
        throw Error("the launcher did not pass the job's secret on, in " + words[2]);
    return invitation;
}

int run_node_shell(const Invitation& invitation) {
    prepare_own_process();
    return NodeShell(invitation).run();
}

} // namespace jobshell
