#pragma once

#include "pmix_server/exchange/exchange.hpp"
#include "pmix_server/pmi/key_space.hpp"

namespace jobshell::pmi {

// A client broke the protocol. The text completes the sentence "rank 3 on host ...".
struct ProtocolError : std::runtime_error {
    using std::runtime_error::runtime_error;
};

// What PMI-1 and PMI-2 both ask of a job's launcher, apart from how they spell it.
class Service {
public:
    using OnDone = std::function<void(bool succeeded)>;
    using OnValue = std::function<void(const std::string* value)>; // null if there is none

    Service(Namespace& nspace, bool offers_topology_file);

    Namespace& nspace() { return nspace_; }
    const JobInfo& job() const { return nspace_.job(); }
    std::string key_space_name() const;

    void put(Rank rank, std::string_view key, std::string_view value);
    const std::string* get(Rank asker, std::string_view key);

    void put_node_attribute(Rank rank, const std::string& key, const std::string& value);
    void get_node_attribute(Rank rank, const std::string& key, bool waits, OnValue then);

    void enter_barrier(Rank rank, OnDone then);

    void publish(Rank rank, const std::string& name, const std::string& port, const OnDone& then);
    void unpublish(Rank rank, const std::string& name, const OnDone& then);
    void lookup(Rank rank, const std::string& name, const OnValue& then);
    // The value is the name of the new job's key space.
    void spawn(Rank rank, const SpawnRequest& request, const OnValue& then);

    // The waits for node attributes. The Exchange tracks all other waits.
    std::vector<Wait> waits() const;
    void fail_abandoned_waits();

private:
    struct AttributeWait {
        Rank rank;
        OnValue then;
    };

    void change_names(Rank rank, names::Request request, const OnDone& then);
    void admit_pair(Rank rank, std::string_view key, std::string_view value, bool is_new);
    void write_topology_file();
    void list_local_ranks();

    Namespace& nspace_;
    KeySpace keys_;
    bool offers_topology_file_;
    bool owes_mapping_ = true;
    std::map<Rank, uint32_t> key_counts_;
    std::map<std::string, std::string> node_attributes_;
    std::multimap<std::string, AttributeWait> attribute_waits_;
    std::set<Rank> in_barrier_;
    Collective barrier_;
};

} // namespace jobshell::pmi
