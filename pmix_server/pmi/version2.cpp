// PMI-2, as Slurm's libpmi2 and MPICH speak it.

#include "pmix_server/pmi/connection.hpp"

namespace jobshell::pmi {

class Connection::Version2 {
public:
    Version2(Connection& connection, Pairs request)
        : connection_(connection), service_(connection.service_),
          request_(std::move(request)), respond_{Reply(connection),
                                                 {{"cmd", required("cmd") + "-response"}}} {
        if (const std::string* thread = find_value(request_, "thrid"))
            respond_.head.emplace_back("thrid", *thread);
    }

    void serve() {
        const std::string& command = required("cmd");
        if (connection_.stops_second_program(command))
            return;
        if (command == "fullinit")
            return init();
        const Rank rank = connection_.rank();
        if (!serve_keys(command, rank) && !serve_job(command, rank) && !serve_names(command, rank))
            throw ProtocolError("sent an unknown PMI-2 command: " + printable(command, 80));
    }

private:
    // The callback that the Service takes for either kind of answer.
    struct Responder {
        Reply reply;
        Pairs head;

        void with(const Pairs& results, const char* code = "0") const {
            Pairs all = head;
            all.emplace_back("rc", code);
            all.insert(all.end(), results.begin(), results.end());
            reply.send(encode_message(all));
        }
        void fail(const char* why) const { with({{"errmsg", why}}, "1"); }

        void operator()(bool succeeded) const { succeeded ? with({}) : fail("failed"); }
        void operator()(const std::string* value) const {
            with(value != nullptr ? Pairs{{"found", "TRUE"}, {"value", *value}}
                                  : Pairs{{"found", "FALSE"}});
        }
    };

    std::string optional(const char* key) const {
        const std::string* value = find_value(request_, key);
        return value != nullptr ? *value : "";
    }

    const std::string& required(const char* key) const {
        const std::string* value = find_value(request_, key);
        if (value == nullptr)
            throw ProtocolError(std::string("sent a PMI-2 request that lacks its ") + key);
        return *value;
    }

    bool serve_keys(const std::string& command, Rank rank) {
        if (command == "kvs-put") {
            service_.put(rank, required("key"), required("value"));
            respond_(true);
        } else if (command == "info-putnodeattr") {
            service_.put_node_attribute(rank, required("key"), required("value"));
            respond_(true);
        } else if (command == "kvs-get") {
            respond_(service_.get(rank, required("key")));
        } else if (command == "info-getnodeattr") {
            service_.get_node_attribute(rank, required("key"),
                                        same_ignoring_case(optional("wait"), "true"), respond_);
        } else if (command == "info-getjobattr") {
            const std::string size = std::to_string(service_.job().universe_size);
            respond_(required("key") == "universeSize" ? &size
                                                       : service_.get(rank, required("key")));
        } else if (command == "kvs-fence") {
            service_.enter_barrier(rank, respond_);
        } else if (command == "ring") {
            exchange_with_neighbours(rank);
        } else {
            return false;
        }
        return true;
    }

    bool serve_job(const std::string& command, Rank rank) {
        if (command == "job-getid") {
            respond_.with({{"jobid", service_.key_space_name()}});
        } else if (command == "finalize") {
            connection_.finalize();
            respond_(true);
        } else if (command == "abort") {
            connection_.abort(optional("exitcode"), optional("msg") + optional("message"));
        } else if (command == "spawn") {
            spawn(rank);
        } else if (command == "job-connect" || command == "job-disconnect") {
            service_.nspace().host().report(task_event::Refused{rank, "PMI-2's " + command});
            respond_.fail("not served");
        } else {
            return false;
        }
        return true;
    }

    bool serve_names(const std::string& command, Rank rank) {
        if (command == "name-publish")
            service_.publish(rank, required("name"), required("port"), respond_);
        else if (command == "name-unpublish")
            service_.unpublish(rank, required("name"), respond_);
        else if (command == "name-lookup") // Slurm's client reads `value`, and MPICH's `port`
            service_.lookup(rank, required("name"), [respond = respond_](const std::string* port) {
                port != nullptr
                    ? respond.with({{"found", "TRUE"}, {"value", *port}, {"port", *port}})
                    : respond.fail("not found");
            });
        else
            return false;
        return true;
    }

    void init() {
        connection_.claim_rank(optional("pmirank"));
        connection_.claim_rank(optional("srcid")); // how Slurm's client gives PMI_ID on a port
        if (connection_.is_second_program())
            return respond_.fail("this rank is another program's");
        connection_.begin();
        const JobInfo& job = service_.job();
        const Rank rank = connection_.rank();
        Pairs facts{{"pmi-version", "2"}, {"pmi-subversion", "0"}, {"debugged", "FALSE"}};
        facts.emplace_back("rank", std::to_string(rank));
        facts.emplace_back("size", std::to_string(job.size()));
        facts.emplace_back("appnum", std::to_string(job.appnum(rank)));
        facts.emplace_back("pmiverbose", "FALSE");
        if (!job.parent_name_space.empty())
            facts.emplace_back("spawner-jobid", job.parent_name_space);
        respond_.with(facts);
    }

    void spawn(Rank rank) {
        const std::optional<SpawnRequest> request = parse_spawn(request_);
        if (!request)
            throw ProtocolError("sent a PMI-2 spawn that lacks its program or its number of ranks");
        service_.spawn(rank, *request, [respond = respond_](const std::string* job) {
            job != nullptr ? respond.with({{"jobid", *job}}) : respond.fail("cannot spawn");
        });
    }

    // Slurm's PMIX_Ring. A rank gets what its two neighbours offered in its direction.
    void exchange_with_neighbours(Rank rank) {
        const auto key = [](const char* side, Rank owner) {
            return std::string("jobshell-ring-") + side + std::to_string(owner);
        };
        service_.put(rank, key("left", rank), required("ring-left"));
        service_.put(rank, key("right", rank), required("ring-right"));
        service_.enter_barrier(rank, [&service = service_, respond = respond_, key, rank](bool ok) {
            const uint32_t size = service.job().size();
            const std::string* left = service.get(rank, key("right", (rank + size - 1) % size));
            const std::string* right = service.get(rank, key("left", (rank + 1) % size));
            if (!ok || left == nullptr || right == nullptr)
                return respond(false);
            const std::string position = std::to_string(rank);
            respond.with({{"ring-count", position}, {"ring-left", *left}, {"ring-right", *right}});
        });
    }

    Connection& connection_;
    Service& service_;
    Pairs request_;
    Responder respond_;
};

size_t Connection::read_message(std::string_view bytes) {
    const auto malformed = [&] {
        return ProtocolError("sent a malformed PMI-2 message: " + printable(bytes, 80));
    };
    if (bytes.size() < length_field_size)
        return 0;
    const std::optional<size_t> length = parse_length(bytes.substr(0, length_field_size));
    if (!length)
        throw malformed();
    if (bytes.size() < length_field_size + *length)
        return 0;
    std::optional<Pairs> request = parse_message(bytes.substr(length_field_size, *length));
    if (!request)
        throw malformed();
    Version2(*this, std::move(*request)).serve();
    return length_field_size + *length;
}

} // namespace jobshell::pmi
