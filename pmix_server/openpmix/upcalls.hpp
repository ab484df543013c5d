#pragma once

#include "pmix_server/exchange/job_info.hpp"
#include "support/event_loop.hpp"
#include "support/rank_set.hpp"

#include <pmix_server.h>

namespace jobshell::openpmix {

// The library's way to be given the result of a fence or a Get. Use it once.
struct Completion {
    pmix_modex_cbfunc_t callback = nullptr;
    void* context = nullptr;

    void operator()(pmix_status_t status, std::string data = {}) const;
};

struct FenceCall {
    RankSet group;
    std::string data;
    bool lost_a_client = false;
    std::optional<Duration> timeout;
    Completion complete;
};

struct GetCall {
    Rank owner = 0;
    std::string key;
    std::optional<Duration> timeout;
    Completion complete;
};

// What the OpenPMIx server asks of its host, copied and delivered on the shell's loop.
class Upcalls {
public:
    virtual void before_first_client() = 0; // this one alone runs on the library's thread
    virtual void connected(Rank rank) = 0;
    virtual void finalized(Rank rank) = 0;
    virtual void lost(Rank rank) = 0;
    virtual void aborted(Rank rank, int code, const std::string& message) = 0;
    virtual void refused(Rank rank, const char* call) = 0;
    virtual void fence(const FenceCall& call) = 0;
    virtual void get(const GetCall& call) = 0;

protected:
    ~Upcalls() = default;
};

// While it lives, the library's upcalls reach `target`. A process has one server, so one of these.
class UpcallRoute {
public:
    UpcallRoute(EventLoop& loop, const JobInfo& job, Upcalls& target);
    ~UpcallRoute();
    UpcallRoute(const UpcallRoute&) = delete;
    UpcallRoute& operator=(const UpcallRoute&) = delete;

    static pmix_server_module_t* module();
    static pmix_notification_fn_t lost_client_handler();

    // Any thread may call it. The work is dropped if the route has gone.
    static void post(Callback work);
    void deliver_posted() { mailbox_.run_posted(); }

private:
    Mailbox mailbox_;
};

} // namespace jobshell::openpmix
