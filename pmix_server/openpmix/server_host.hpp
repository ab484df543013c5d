#pragma once

#include "pmix_server/openpmix/server_process.hpp"

namespace jobshell::openpmix {

// What PMIx calls the server's host. It starts the server at the first call of a client,
// keeps it informed of the shell's jobs, and passes its requests on to the Exchange.
class ServerHost : public std::enable_shared_from_this<ServerHost> {
public:
    // A job whose clients the server serves. Both are called in the job's scope of the loop.
    class Clients {
    public:
        virtual void on_message(up::OfClient message) = 0;
        virtual void server_ended(const ServerProcess::End& end) = 0;

    protected:
        ~Clients() = default;
    };
    // Completes one of the server's calls, unless that server has gone.
    using Reply = std::function<void(int status, std::string data)>;

    ServerHost(Exchange& exchange, std::string library)
        : exchange_(exchange), library_(std::move(library)) {}

    // Has the server accept calls to the job's port, until close().
    void serve(Namespace& nspace, Clients& clients, int port);
    // Whether the server was serving the job.
    bool close(JobId job);
    // Drops the job without calling the server or the Exchange, either of which may be gone.
    void forget(JobId job) { served_.erase(job); }

    // These do nothing while there is no server.
    void send(const Down& message);
    void drain();
    void flush(const std::weak_ptr<Timer>& done = {});
    bool is_stuck() const { return server_ && server_->is_stuck(); }
    Reply reply_to(Ticket ticket) const;
    // Keeps the library from printing, until the job is closed.
    void mute(JobId job);

    // Whether the server forwarded a round of this collective with a participant missing.
    bool lacks_a_rank(const Collective& collective) const {
        return incomplete_.contains(collective);
    }

private:
    void start(Namespace& first);
    void add_job(const JobInfo& job);
    void remove_job(JobId job);
    void on_message(up::Collective call);
    void on_message(const up::Get& call);
    void on_message(up::OfClient message);
    void server_ended(const ServerProcess::End& end);

    Exchange& exchange_;
    std::string library_;
    std::shared_ptr<ServerProcess> server_;
    std::map<JobId, std::string> registered_; // each job's namespace
    std::map<JobId, Clients*> served_;
    std::set<JobId> closed_; // closed, but still registered for jobs connected to them
    std::set<JobId> muting_;
    std::set<Collective> incomplete_;
};

} // namespace jobshell::openpmix
