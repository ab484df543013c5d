#include "shell/inspect/unwinder_link.hpp"

#include "support/frame.hpp"
#include "support/installation.hpp"
#include "support/local_socket.hpp"

#include <fcntl.h>

namespace jobshell::inspect {

UnwinderProcess::~UnwinderProcess() {
    if (*pid_ != 0)
        children_.signal(*pid_, SIGKILL);
}

UnwinderLink UnwinderProcess::start(const UnwindRequest& request) {
    UnwinderLink link;
    Fd input;
    std::tie(link.snapshots, input) = make_socket_pair();
    std::tie(link.answers, link.unwinders_output) = make_socket_pair();
    write_all(link.snapshots.get(), frame(request));
    const Fd nowhere(checked(open("/dev/null", O_WRONLY | O_CLOEXEC), "cannot open /dev/null"));
    const std::string program = installation::private_file("js-unwind");
    const std::vector<std::string> argv{"js-unwind"};
    *pid_ =
        children_.start({.program = program,
                         .argv = argv,
                         .descriptors = {input.get(), link.unwinders_output.get(), nowhere.get()}},
                        Guardian::Role::task, [pid = pid_](const Children::Exit&) { *pid = 0; });
    return link;
}

void send_snapshot(const Fd& snapshots, const ProcessSnapshot& process) {
    const std::string path = "/proc/" + std::to_string(process.pid) + "/mem";
    const Fd memory(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    const int descriptors[] = {memory.get()};
    if (!memory || !local_socket::send_descriptors(snapshots.get(), "m", descriptors))
        write_all(snapshots.get(), "-");
    write_all(snapshots.get(), frame(process));
}

} // namespace jobshell::inspect
