#pragma once

#include "pmix_server/pmi/line.hpp"
#include "pmix_server/pmi/service.hpp"
#include "pmix_server/pmi/spawn_request.hpp"
#include "support/stream.hpp"

namespace jobshell::pmi {

// One socket to a task: inherited, or connected to PMI_PORT. It begins in PMI-1, and `init` may
// switch it to PMI-2. version1.cpp and version2.cpp translate each version for the Service.
class Connection : public std::enable_shared_from_this<Connection> {
public:
    // The MPI program that acts as a rank. Other processes may share its socket or connect to the
    // port.
    struct RankClient {
        std::weak_ptr<Connection> connection;
        pid_t pid = 0; // known on an inherited socket
    };
    using RankClients = std::map<Rank, RankClient>;

    // A client on PMI_PORT has no rank until it names one.
    Connection(Service& service, RankClients& rank_clients, Fd socket, std::optional<Rank> rank);

    bool is_open() const { return stream_.open(); }
    bool belongs_to(Rank rank) const { return rank_ == rank; }
    void read_now() { stream_.read_now(); }

private:
    // Answers one request, now or later. It does nothing once the connection has gone.
    class Reply {
    public:
        explicit Reply(Connection& connection) : connection_(connection.weak_from_this()) {}
        void send(std::string_view bytes) const;
        void hang_up() const;

    private:
        std::weak_ptr<Connection> connection_;
    };
    class Version1;
    class Version2;

    size_t read(std::string_view bytes);
    size_t read_line(std::string_view bytes);
    size_t read_message(std::string_view bytes);

    Rank rank() const;
    void claim_rank(std::string_view number);
    bool is_second_program();
    bool stops_second_program(std::string_view command);
    void begin();
    void finalize();
    void abort(std::string_view code, std::string_view message);

    Service& service_;
    RankClients& rank_clients_;
    std::optional<Rank> rank_;
    bool speaks_version2_ = false;
    std::set<pid_t> second_programs_;
    std::optional<SpawnLines> spawn_; // a spawn request that is still being read
    Stream stream_;
};

} // namespace jobshell::pmi
