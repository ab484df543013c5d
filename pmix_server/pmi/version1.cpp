// PMI-1: a request is a line of KEY=VALUE words, and so is its reply.

#include "pmix_server/pmi/connection.hpp"

namespace jobshell::pmi {

class Connection::Version1 {
public:
    Version1(Connection& connection, std::string_view line)
        : connection_(connection), service_(connection.service_), line_(line) {}

    void serve() {
        if (connection_.spawn_ || line_.starts_with("mcmd=spawn"))
            return read_spawn();
        if (serve_names())
            return;
        fields_ = parse_line(line_).value_or(Fields());
        if (!connection_.stops_second_program(optional("cmd")) && !serve(optional("cmd")))
            throw malformed();
    }

private:
    ProtocolError malformed() const {
        return ProtocolError{"sent a malformed PMI line: " + printable(line_, 80)};
    }

    std::string_view optional(const char* name) const {
        const auto found = fields_.find(name);
        return found != fields_.end() ? found->second : "";
    }

    std::string_view required(const char* name) const {
        if (!fields_.contains(name))
            throw ProtocolError(std::string("sent a PMI request that lacks its ") + name);
        return optional(name);
    }

    void reply(const std::string& words) { connection_.stream_.send("cmd=" + words + "\n"); }

    Service::OnDone reply_when_done(const std::string& command) {
        return [reply = Reply(connection_), command](bool succeeded) {
            reply.send("cmd=" + command + (succeeded ? " rc=0\n" : " rc=1 msg=failed\n"));
        };
    }

    bool serve(std::string_view command) {
        if (command == "get")
            get();
        else if (command == "put")
            put();
        else if (command == "barrier_in")
            enter_barrier();
        else if (command == "initack")
            greet_caller();
        else if (command == "init")
            init();
        else if (command == "finalize")
            finalize();
        else if (command == "abort")
            connection_.abort(optional("exitcode"), "");
        else if (const auto answer = fact(command))
            reply(*answer);
        else
            return false;
        return true;
    }

    std::optional<std::string> fact(std::string_view command) const {
        const JobInfo& job = service_.job();
        if (command == "get_maxes")
            return "maxes rc=0 kvsname_max=256 keylen_max=" + std::to_string(max_key_size) +
                   " vallen_max=" + std::to_string(max_value_size);
        if (command == "get_appnum")
            return "appnum rc=0 appnum=" + std::to_string(job.appnum(connection_.rank()));
        if (command == "get_universe_size")
            return "universe_size rc=0 size=" + std::to_string(job.universe_size);
        if (command == "get_my_kvsname")
            return "my_kvsname rc=0 kvsname=" + service_.key_space_name();
        return std::nullopt;
    }

    void greet_caller() {
        connection_.claim_rank(required("pmiid"));
        const Rank rank = connection_.rank();
        reply("initack");
        reply("set size=" + std::to_string(service_.job().size()));
        reply("set rank=" + std::to_string(rank));
        reply("set debug=0");
    }

    // A later minor version than 1.1 would invite MPICH 5's group barriers.
    void init() {
        const std::string_view version = required("pmi_version");
        if (version != "1" && version != "2")
            throw ProtocolError("speaks PMI-" + printable(version, 8) +
                                ", and jobshell serves PMI-1, PMI-2 and PMIx");
        const std::string served =
            version == "1" ? "pmi_version=1 pmi_subversion=1" : "pmi_version=2 pmi_subversion=0";
        if (connection_.rank_ && connection_.is_second_program())
            return reply("response_to_init rc=-1 " + served);
        connection_.speaks_version2_ = version == "2";
        if (version == "1")
            connection_.begin();
        reply("response_to_init rc=0 " + served);
    }

    void finalize() {
        connection_.finalize();
        reply("finalize_ack rc=0");
    }

    void get() {
        const std::string* value = service_.get(connection_.rank(), required("key"));
        reply(value != nullptr ? "get_result rc=0 value=" + *value
                               : "get_result rc=-1 msg=key_not_found");
    }

    void put() {
        service_.put(connection_.rank(), required("key"), required("value"));
        reply("put_result rc=0");
    }

    // MPICH does not read a barrier's return code, so only hanging up makes it fail.
    void enter_barrier() {
        service_.enter_barrier(connection_.rank(), [reply = Reply(connection_)](bool passed) {
            passed ? reply.send("cmd=barrier_out rc=0\n") : reply.hang_up();
        });
    }

    bool serve_names() {
        const std::optional<NameRequest> request = parse_name_request(line_);
        if (!request)
            return false;
        const Rank rank = connection_.rank();
        const std::string name(request->service);
        if (request->command == "publish_name")
            service_.publish(rank, name, std::string(request->port),
                             reply_when_done("publish_result"));
        else if (request->command == "unpublish_name")
            service_.unpublish(rank, name, reply_when_done("unpublish_result"));
        else
            service_.lookup(rank, name, [reply = Reply(connection_)](const std::string* port) {
                reply.send(port != nullptr ? "cmd=lookup_result rc=0 port=" + *port + "\n"
                                           : "cmd=lookup_result rc=1 msg=service_not_found\n");
            });
        return true;
    }

    void read_spawn() {
        SpawnLines& lines = connection_.spawn_ ? *connection_.spawn_ : connection_.spawn_.emplace();
        if (lines.size() > max_spawn_size)
            throw ProtocolError("sent a PMI spawn of more than " + std::to_string(max_spawn_size) +
                                " bytes");
        if (!lines.add(line_))
            return;
        const std::optional<SpawnRequest> request = lines.request();
        connection_.spawn_.reset();
        if (!request)
            throw ProtocolError("sent a PMI spawn that lacks its program or its number of ranks");
        service_.spawn(connection_.rank(), *request,
                       [done = reply_when_done("spawn_result")](const std::string* job) {
                           done(job != nullptr);
                       });
    }

    Connection& connection_;
    Service& service_;
    std::string_view line_;
    Fields fields_;
};

size_t Connection::read_line(std::string_view bytes) {
    const size_t limit = spawn_ ? max_spawn_size : max_line_size; // an argument may be long
    const size_t length = bytes.find('\n');
    if (std::min(length, bytes.size()) >= limit)
        throw ProtocolError("sent a PMI line of more than " + std::to_string(limit) + " bytes");
    if (length == std::string_view::npos)
        return 0;
    Version1(*this, bytes.substr(0, length)).serve();
    return length + 1;
}

} // namespace jobshell::pmi
