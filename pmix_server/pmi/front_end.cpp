#include "pmix_server/pmi/front_end.hpp"

#include "pmix_server/pmi/key_space.hpp"
#include "pmix_server/pmi/line.hpp"
#include "pmix_server/pmi/segments.hpp"
#include "support/error.hpp"
#include "support/stream.hpp"

#include <charconv>
#include <fstream>

namespace jobshell::pmi {
namespace {

constexpr std::string_view topology_key = "PMI_hwloc_xmlfile";
constexpr size_t most_unread_replies = 1 << 20;
constexpr uint32_t most_keys_per_rank = 65536;

// The text completes the sentence "rank 3 on host ...".
struct Misdeed : std::runtime_error {
    using std::runtime_error::runtime_error;
};

struct Client {
    Rank rank = 0;
    std::optional<Stream> stream;
    uint64_t barriers_entered = 0;
    uint32_t keys = 0;
    std::optional<std::map<std::string, std::string>> spawn; // the counts of one being read

    void reply(const std::string& line) { stream->send("cmd=" + line + "\n"); }
};

std::string_view required(const Fields& fields, const char* name) {
    const auto found = fields.find(name);
    if (found == fields.end())
        throw Misdeed(std::string("sent a PMI request that lacks its ") + name);
    return found->second;
}

class PmiFrontEnd final : public FrontEnd {
public:
    PmiFrontEnd(Namespace& nspace, bool offers_topology_file)
        : nspace_(nspace), keys_(nspace.job()), owes_topology_file_(offers_topology_file) {}

    void prepare_task(Rank rank, TaskContact& contact) override {
        auto [ours, theirs] = make_socket_pair();
        contact.inherited = std::move(theirs);
        Client& client = clients_[rank];
        client.rank = rank;
        client.stream.emplace(
            nspace_.loop(), std::move(ours),
            [this, &client](std::string_view bytes) { return read_line(client, bytes); }, [] {});
        contact.variables.insert(
            {{"PMI_FD", std::to_string(TaskContact::inherited_number)},
             {"PMI_RANK", std::to_string(rank)},
             {"PMI_SIZE", std::to_string(job().size())},
             {"MPI_LOCALRANKID", std::to_string(job().layout.local_rank_of(rank))},
             {"MPI_LOCALNRANKS", std::to_string(nspace_.local_ranks().size())}});
    }

    void drain_task(Rank rank) override { clients_.at(rank).stream->read_now(); }

    void release_fence(const FenceStep& step) override {
        keys_.import(step.data);
        released_ = step.id.round;
        in_barrier_ = 0;
        for (auto& [rank, client] : clients_)
            client.reply("barrier_out rc=0");
    }

    bool has_entered(Rank rank, const FenceId& fence) const override {
        const auto client = clients_.find(rank);
        return client != clients_.end() && client->second.barriers_entered >= fence.round;
    }

    std::vector<Wait> waits() override {
        std::vector<Wait> all;
        for (const auto& [rank, client] : clients_)
            if (is_waiting(client) && client.stream->open())
                all.push_back({rank, "a fence", next_fence()});
        return all;
    }

    // MPICH does not read a barrier's return code, so only hanging up makes it fail.
    void fail_abandoned_waits() override {
        for (auto& [rank, client] : clients_)
            if (is_waiting(client))
                client.stream->close();
    }

private:
    const JobInfo& job() const { return nspace_.job(); }
    std::string key_space_name() const { return "kvs_" + job().job_id + "_0"; }
    bool is_waiting(const Client& client) const { return client.barriers_entered > released_; }
    FenceId next_fence() const { return {FrontEndKind::pmi, nspace_.everyone(), released_ + 1}; }

    size_t read_line(Client& client, std::string_view bytes) {
        const size_t length = bytes.find('\n');
        try {
            if (std::min(length, bytes.size()) >= max_line_size)
                throw Misdeed("sent a PMI line of more than " + std::to_string(max_line_size) +
                              " bytes");
            if (client.stream->unsent() > most_unread_replies)
                throw Misdeed("keeps sending PMI requests and reads no reply");
            if (length != std::string_view::npos)
                serve(client, bytes.substr(0, length));
        } catch (const Misdeed& misdeed) {
            nspace_.host().report(task_event::Misbehaved{client.rank, misdeed.what()});
            client.stream->close();
        }
        return length + 1;
    }

    void serve(Client& client, std::string_view line) {
        if (client.spawn || line.starts_with("mcmd=spawn"))
            return refuse_spawn(client, line);
        const std::optional<Fields> fields = parse_line(line);
        if (!fields || !fields->contains("cmd") || !serve(client, fields->at("cmd"), *fields))
            throw Misdeed("sent a malformed PMI line: " + printable(line, 80));
    }

    bool serve(Client& client, std::string_view command, const Fields& fields) {
        if (command == "get")
            get(client, fields);
        else if (command == "put")
            put(client, fields);
        else if (command == "barrier_in")
            enter_barrier(client);
        else if (command == "init")
            init(client, fields);
        else if (command == "finalize")
            finalize(client);
        else if (command == "abort")
            abort(client, fields);
        else if (command == "publish_name" || command == "unpublish_name" ||
                 command == "lookup_name")
            refuse(client, std::string(command.substr(0, command.find('_'))));
        else if (const auto answer = fact(client, command))
            client.reply(*answer);
        else
            return false;
        return true;
    }

    std::optional<std::string> fact(const Client& client, std::string_view command) const {
        if (command == "get_maxes")
            return "maxes rc=0 kvsname_max=256 keylen_max=" + std::to_string(max_key_size) +
                   " vallen_max=" + std::to_string(max_value_size);
        if (command == "get_appnum")
            return "appnum rc=0 appnum=" + std::to_string(job().app_of(client.rank));
        if (command == "get_universe_size")
            return "universe_size rc=0 size=" + std::to_string(job().size());
        if (command == "get_my_kvsname")
            return "my_kvsname rc=0 kvsname=" + key_space_name();
        return std::nullopt;
    }

    // A later minor version would invite MPICH 5's group barriers.
    void init(Client& client, const Fields& fields) {
        if (const std::string_view version = required(fields, "pmi_version"); version != "1")
            throw Misdeed(
                "speaks PMI-" + printable(version, 8) +
                ", and jobshell serves PMI-1 and PMIx; use an MPI built for one of those");
        for (const std::string& path : segments_named_after(key_space_name(), job().node))
            nspace_.host().remove_at_end(path);
        nspace_.join(client.rank, FrontEndKind::pmi);
        client.reply("response_to_init rc=0 pmi_version=1 pmi_subversion=1");
    }

    void finalize(Client& client) {
        nspace_.finalize(client.rank);
        client.reply("finalize_ack rc=0");
    }

    // There is no reply: the caller waits to be ended with the rest.
    void abort(const Client& client, const Fields& fields) {
        const std::string_view text = fields.contains("exitcode") ? fields.at("exitcode") : "";
        int code = exit_status::failure;
        std::from_chars(text.data(), text.data() + text.size(), code);
        nspace_.host().report(task_event::Aborted{client.rank, code, ""});
    }

    void get(Client& client, const Fields& fields) {
        const std::string_view key = required(fields, "key");
        if (key == topology_key && std::exchange(owes_topology_file_, false))
            write_topology_file();
        const std::string* value = keys_.get(key);
        client.reply(value != nullptr ? "get_result rc=0 value=" + *value
                                      : "get_result rc=-1 msg=key_not_found");
    }

    // Without it, each rank discovers the topology for itself.
    void write_topology_file() {
        const std::string path = job().tmp_dir + "/topology.xml";
        std::ofstream file(path);
        const bool fits_a_value =
            path.size() < max_value_size && path.find_first_of(" \n=") == std::string::npos;
        if (file << nspace_.host().topology_xml() << std::flush && fits_a_value)
            keys_.put_for_this_node(topology_key, path);
    }

    void put(Client& client, const Fields& fields) {
        const std::string_view key = required(fields, "key");
        const std::string_view value = required(fields, "value");
        if (key.size() > max_key_size || value.size() > max_value_size)
            throw Misdeed("put a PMI key of more than " + std::to_string(max_key_size) +
                          " bytes, or a value of more than " + std::to_string(max_value_size));
        if (keys_.get(key) == nullptr && ++client.keys > most_keys_per_rank)
            throw Misdeed("put more than " + std::to_string(most_keys_per_rank) + " PMI keys");
        for (const std::string& path : segments_in(value))
            nspace_.host().remove_at_end(path);
        keys_.put(key, value);
        client.reply("put_result rc=0");
    }

    void enter_barrier(Client& client) {
        if (is_waiting(client))
            throw Misdeed("entered a PMI barrier that it was already in");
        ++client.barriers_entered;
        if (nspace_.is_abandoned(nspace_.everyone()))
            return client.stream->close();
        nspace_.wait_began();
        if (++in_barrier_ == nspace_.local_ranks().size())
            nspace_.enter_fence({next_fence(), keys_.take_news()});
    }

    void refuse(Client& client, const std::string& service) {
        nspace_.host().report(task_event::Refused{client.rank, "PMI's " + service});
        client.reply(service + "_result rc=-1 msg=not_served");
    }

    // A spawn is a block of lines for each program, and is answered after the last block.
    void refuse_spawn(Client& client, std::string_view line) {
        auto& counts = client.spawn ? *client.spawn : client.spawn.emplace();
        for (const std::string name : {"totspawns=", "spawnssofar="})
            if (line.starts_with(name))
                counts[name] = line.substr(name.size());
        if (!line.starts_with("endcmd"))
            return;
        if (counts["totspawns="] == counts["spawnssofar="])
            refuse(client, "spawn");
        client.spawn.reset();
    }

    Namespace& nspace_;
    KeySpace keys_;
    bool owes_topology_file_;
    std::map<Rank, Client> clients_;
    uint64_t released_ = 0;
    size_t in_barrier_ = 0;
};

} // namespace

std::unique_ptr<FrontEnd> make_front_end(Namespace& nspace, bool offers_topology_file) {
    return std::make_unique<PmiFrontEnd>(nspace, offers_topology_file);
}

} // namespace jobshell::pmi
