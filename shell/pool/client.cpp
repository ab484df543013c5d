#include "shell/pool/client.hpp"

#include "shell/control/connection.hpp"
#include "shell/process/own_process.hpp"
#include "shell/root/input_relay.hpp"
#include "shell/run/run_job.hpp"
#include "support/frame.hpp"
#include "support/local_socket.hpp"

namespace jobshell {
namespace {

// Only the foreground process group may read a terminal, and the pool need not be in it.
class TerminalPump {
public:
    explicit TerminalPump(EventLoop& loop)
        : reader_(loop, STDIN_FILENO, [this](std::string_view bytes) {
              if (bytes.empty() || write_all(pipe_.write_end.get(), bytes) != 0)
                  pipe_.write_end.close();
              else
                  reader_.read_next();
          }) {
        reader_.read_next();
    }

    int fd() const { return pipe_.read_end.get(); }

private:
    Pipe pipe_ = make_pipe();
    InputReader reader_;
};

} // namespace

int submit_to_pool(const std::string& socket_name, const CommandLine& command,
                   control::Submit request) {
    const Fd pool = control::connect_to_root(socket_name);
    if (!pool)
        throw Error(std::string("the pool that ") + control::pool_variable +
                    " names has ended, or is another user's or on another machine");
    request.umask = own_umask();
    request.limits = own_limits();
    take_over_signals();

    EventLoop loop;
    std::optional<TerminalPump> pump;
    if (command.input != CommandLine::Input::none && tcgetpgrp(STDIN_FILENO) >= 0)
        pump.emplace(loop);
    const auto send_streams = [&] {
        const std::array streams{pump ? pump->fd() : STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO};
        local_socket::send_descriptors(pool.get(), frame(control::Request(control::Streams{})),
                                       streams);
    };
    const auto send_signal = [&](int number, pid_t sender) {
        control::send_request(pool.get(), control::Signal{number, sender == getpgrp()});
    };
    control::send_request(pool.get(), std::move(request));
    send_streams();

    std::optional<control::Reply> reply;
    Watch replies(loop, pool.get(), Watch::For::reading, [&] {
        reply = control::receive_reply(pool.get());
        if (reply && reply->kind == control::Reply::Kind::wants_streams)
            send_streams();
        else
            loop.stop();
    });
    replies.start();
    const SignalWatch signals(loop, forwarded_signals(), send_signal);
    const PendingSignalWatch stop(loop, SIGTSTP, [&] {
        send_signal(SIGTSTP, 0);
        stop_if_asked();
        send_signal(SIGCONT, 0);
    });
    loop.run();
    if (!reply)
        throw Error("lost the pool before the job had ended");
    return control::show_reply(*reply);
}

} // namespace jobshell
