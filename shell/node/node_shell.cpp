#include "shell/node/node_shell.hpp"

#include "shell/node/shell.hpp"
#include "shell/schedulers/starter.hpp"
#include "shell/tree/link_listener.hpp"
#include "support/installation.hpp"
#include "support/process/own_process.hpp"
#include "support/wire.hpp"

namespace jobshell {
namespace {

constexpr size_t longest_secret = 256;
constexpr Duration longest_wait_for_stop{10'000};

std::string secret_from(const std::string& source) {
    if (source == node_shell_words::secret_on_stdin)
        return read_line(STDIN_FILENO, longest_secret); // the starter need not close stdin
    if (source == node_shell_words::secret_variable)
        return lookup(own_environment(), source).value_or("");
    return read_file(source, longest_secret);
}

// A non-root shell: joins the tree, and then serves it until the root orders it to exit.
class NodeShell {
public:
    explicit NodeShell(const RootContact& contact)
        : contact_(contact),
          signals_(loop_, watched_signals(), std::bind_front(&NodeShell::on_signal, this)),
          stop_is_over_(loop_,
                        [this] {
                            if (shell_)
                                shell_->tree().announce_resumption();
                        }),
          connect_deadline_(loop_, [this] {
              throw Error("no word from the job for " + duration_text(contact_.timeout) +
                          " after calling " + diallers_.back().describe());
          }) {
        if (Fd socket = try_listen_in(contact.root.range)) {
            port_ = port_of(socket.get());
            listener_.emplace(loop_, std::move(socket), contact.secret, usual_children,
                              [this](const std::shared_ptr<Link>& link, std::string_view message) {
                                  early_children_[wire::decode<Vertex>(message)] = link;
                                  attach_children();
                              });
        }
        Hello hello{installation::version(), contact.host, port_};
        hello.addresses = reachable_addresses("");
        call(contact.root, wire::encode(hello), &NodeShell::take_assignment);
    }

    int run() {
        loop_.run();
        return status_.value_or(exit_status::own_error);
    }

private:
    using OnAnswer = void (NodeShell::*)(std::string_view);
    static constexpr size_t usual_children = 4096;

    static std::vector<int> watched_signals() {
        std::vector<int> signals = forwarded_signals();
        signals.insert(signals.end(), {SIGTSTP, SIGCONT});
        return signals;
    }

    void call(const Endpoint& endpoint, const std::string& greeting, OnAnswer on_answer) {
        connect_deadline_.start(contact_.timeout);
        diallers_.emplace_back(loop_, endpoint, port_, contact_.secret,
                               [=, this](const std::shared_ptr<Link>& link) {
                                   uplink_ = link;
                                   link->send({greeting});
                                   await(on_answer);
                               });
    }

    // If the link ends now, the job was cancelled, and the root has already printed why.
    void await(OnAnswer on_answer) {
        connect_deadline_.start(contact_.timeout);
        uplink_->handle({std::bind_front(on_answer, this),
                         [this](const std::string& /*why*/) { loop_.stop(); }});
    }

    void take_assignment(std::string_view message) {
        const auto assignment = wire::decode<ParentAssignment>(message);
        self_ = assignment.vertex;
        if (!assignment.parent)
            return await(&NodeShell::take_tree_info);
        link_to_root_ = uplink_;
        call(*assignment.parent, wire::encode(self_), &NodeShell::take_tree_info);
    }

    void take_tree_info(std::string_view message) {
        connect_deadline_.stop();
        encoded_info_ = std::make_shared<const std::string>(message);
        info_ = wire::decode<TreeInfo>(message);
        const auto environment_for = [this](const Environment& callers) {
            return inherited_on_node(callers, own_environment(),
                                     info_.root_environment ? *info_.root_environment : callers);
        };
        Tree& tree =
            shell_
                .emplace(loop_, info_.plan, self_,
                         Shell::Handlers{std::bind_front(&NodeShell::leave, this), environment_for})
                .tree();
        tree.attach(tree.position().parent.value_or(0), uplink_);
        tree.report(no_job, report::Joined{});
        if (link_to_root_) {
            link_to_root_->send({});
            link_to_root_->close();
        }
        attach_children();
    }

    void attach_children() {
        if (!shell_)
            return;
        Tree& tree = shell_->tree();
        for (const auto& [child, link] : std::exchange(early_children_, {})) {
            link->send({"", encoded_info_});
            tree.attach(child, link);
        }
        if (listener_ && tree.has_all_children())
            listener_->close();
    }

    // Slurm suspends a step by SIGTSTP, and a moment later SIGSTOP.
    void on_signal(int number, pid_t sender) {
        if (!shell_) {
            if (ends_a_job(number))
                leave(exit_status::signal_base + number);
        } else if (number == SIGTSTP) {
            shell_->tree().announce_stop();
            stop_is_over_.start(longest_wait_for_stop);
        } else if (number == SIGCONT) {
            stop_is_over_.start({});
        } else {
            shell_->tree().report(no_job,
                                  report::Signalled{number, scheduler_signalled_tasks(sender),
                                                    sender == 0 ? -1 : sender});
        }
    }

    void leave(int status) {
        status_ = status_.value_or(status);
        loop_.stop();
    }

    const RootContact& contact_;
    EventLoop loop_;
    SignalWatch signals_;
    Timer stop_is_over_;
    Timer connect_deadline_;
    uint16_t port_ = 0;
    std::list<LinkDialler> diallers_;
    std::shared_ptr<Link> link_to_root_; // if the root is not its parent
    std::shared_ptr<Link> uplink_;
    std::optional<LinkListener> listener_;
    std::map<Vertex, std::shared_ptr<Link>> early_children_;
    Vertex self_ = 0;
    std::shared_ptr<const std::string> encoded_info_;
    TreeInfo info_;
    std::optional<int> status_;
    std::optional<Shell> shell_;
};

} // namespace

RootContact root_contact_from(const std::vector<std::string>& words) {
    const auto timeout =
        words.size() == 3 || words.size() == 4 ? parse_duration(words[1]) : std::nullopt;
    if (!timeout)
        throw Error(std::string(node_shell_words::flag) + " is for jobshell's own use");
    RootContact contact;
    contact.root = Endpoint::parse(words[0]);
    contact.secret = secret_from(words[2]);
    contact.host = words.size() == 4 ? words[3] : own_host_name(own_environment());
    contact.timeout = *timeout;
    if (contact.secret.empty())
        throw Error("the launcher did not pass the job's secret on, in " + words[2]);
    return contact;
}

int run_node_shell(const RootContact& contact) {
    prepare_own_process();
    return NodeShell(contact).run();
}

} // namespace jobshell
