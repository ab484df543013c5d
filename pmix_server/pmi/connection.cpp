#include "pmix_server/pmi/connection.hpp"

#include "pmix_server/pmi/segments.hpp"

#include <charconv>
#include <csignal>

namespace jobshell::pmi {
namespace {

constexpr size_t most_unread_replies = 1 << 20;

} // namespace

void Connection::Reply::send(std::string_view bytes) const {
    if (const auto connection = connection_.lock())
        connection->stream_.send(bytes);
}

void Connection::Reply::hang_up() const {
    if (const auto connection = connection_.lock())
        connection->stream_.close();
}

Connection::Connection(Service& service, RankClients& rank_clients, Fd socket,
                       std::optional<Rank> rank)
    : service_(service), rank_clients_(rank_clients), rank_(rank),
      stream_(
          service.nspace().loop(), std::move(socket),
          [this](std::string_view bytes) { return read(bytes); }, [] {}) {
    if (rank)
        stream_.watch_senders();
}

// A new program that inherits a socket in PMI-2 mode still begins with a PMI-1 line.
size_t Connection::read(std::string_view bytes) {
    try {
        if (stream_.unsent() > most_unread_replies)
            throw ProtocolError("keeps sending PMI requests and reads no reply");
        return speaks_version2_ && !bytes.starts_with('c') ? read_message(bytes) : read_line(bytes);
    } catch (const ProtocolError& error) {
        if (rank_)
            service_.nspace().host().report(task_event::ProtocolError{*rank_, error.what()});
        stream_.close();
        return 0;
    }
}

Rank Connection::rank() const {
    if (!rank_)
        throw ProtocolError("has not said which rank it is");
    return *rank_;
}

void Connection::claim_rank(std::string_view number) {
    const JobInfo& job = service_.job();
    const std::optional<uint64_t> claimed = parse_unsigned(number);
    if (!rank_ && claimed && *claimed < job.size() && job.is_local(*claimed))
        rank_ = *claimed;
}

// A program that a rank starts inherits the rank's variables, and would wait for ever for peers
// that are past MPI_Init. But a program that starts after the first has finalized or died takes its
// place.
bool Connection::is_second_program() {
    const RankClient first = rank_clients_[rank()];
    const std::shared_ptr<Connection> connection = first.connection.lock();
    if (connection && connection.get() != this)
        connection->read_now();
    const bool is_same_process = connection.get() == this && first.pid == stream_.sender();
    if (!connection || !connection->is_open() || is_same_process ||
        (first.pid != 0 && kill(first.pid, 0) != 0) ||
        service_.nspace().presence(rank()) != Namespace::Presence::joined)
        return false;
    second_programs_.insert(stream_.sender());
    service_.nspace().host().report(task_event::Warning{
        rank(), "started a second MPI program, whose MPI_Init fails because it cannot be the same "
                "rank; to make it a job of its own, start it with jobshell"});
    return true;
}

// A refused second program sends an abort, which must not end the job, and waits to be killed. Its
// socket may be shared with the rank, and so cannot always be closed.
bool Connection::stops_second_program(std::string_view command) {
    const pid_t sender = stream_.sender();
    if (command == "init" || second_programs_.erase(sender) == 0)
        return false;
    if (sender == 0)
        stream_.close();
    else
        kill(sender, SIGKILL);
    return true;
}

void Connection::begin() {
    second_programs_.erase(stream_.sender());
    rank_clients_[rank()] = {weak_from_this(), stream_.sender()};
    for (const auto& path : segments_named_after(service_.key_space_name(), service_.job().node))
        service_.nspace().host().remove_at_end(path);
    service_.nspace().join(rank(), FrontEndKind::pmi);
}

void Connection::finalize() {
    service_.nspace().finalize(rank());
    speaks_version2_ = false;
}

// There is no reply: the caller waits to be killed with the rest of the job.
void Connection::abort(std::string_view code, std::string_view message) {
    int status = exit_status::failure;
    std::from_chars(code.data(), code.data() + code.size(), status);
    service_.nspace().host().report(task_event::Aborted{rank(), status, std::string(message)});
}

} // namespace jobshell::pmi
