#include "planning.hpp"

#include "shell/root/admission.hpp"

using namespace jobshell;
using namespace jobshell::test;

namespace {

// A pool of two hosts with two slots each. Its log has a word for each answer.
class AdmissionTrial {
public:
    Admission::Ticket submit(const std::string& name, const std::string& line,
                             std::optional<Admission::Spawn> spawn = {}) {
        const Caller caller{{}, "/"};
        const Admission::Ticket ticket = admission.new_ticket();
        admission.submit(
            ticket,
            {std::make_shared<ResolvedJob>(resolve(make_request(parse(line + " true"), caller),
                                                   caller, admission.slots().whole())),
             [=, this](AdmittedJob job) {
                 log_.push_back(name + "@" + join(job.plan.hosts, "+"));
                 running[name] = std::move(job.reservation);
             },
             [=, this](const Error& /*why*/) { log_.push_back(name + " refused"); }, spawn});
        return ticket;
    }

    Words answers() {
        Timer end(loop_, [this] { loop_.stop(); });
        end.start(Duration(1));
        loop_.run();
        return std::exchange(log_, {});
    }

private:
    EventLoop loop_;
    Words log_;

public:
    Admission admission{loop_, {.hosts = {Host::with_slots("a", 2), Host::with_slots("b", 2)}}};
    std::map<std::string, std::unique_ptr<Reservation>> running;
};

} // namespace

TEST_CASE("jobs are admitted in turn, and a reservation frees what it holds", "[admission]") {
    AdmissionTrial pool;
    pool.submit("one", "-n 1");
    pool.submit("two", "-n 2");
    const auto whole = pool.submit("whole", "");
    pool.submit("last", "-n 1");
    CHECK(pool.answers() == Words{"one@a", "two@b"});
    pool.admission.withdraw(whole);
    CHECK(pool.answers() == Words{"last@a"});
    pool.submit("whole", "");
    pool.running.clear();
    CHECK(pool.answers() == Words{"whole@a+b"});
}

TEST_CASE("a lost host refuses just the waiting jobs that needed it", "[admission]") {
    AdmissionTrial pool;
    pool.submit("first", "");
    pool.submit("small", "-n 2");
    pool.submit("large", "-n 3");
    CHECK(pool.answers() == Words{"first@a+b"});
    pool.admission.lose_hosts({"a"});
    CHECK(pool.answers() == Words{"large refused"});
    pool.running.clear();
    CHECK(pool.answers() == Words{"small@b"});
}

TEST_CASE("a job waits for descriptors, unless it is alone", "[admission]") {
    AdmissionTrial pool;
    pool.admission.limit_descriptors(1);
    pool.submit("one", "-n 1");
    pool.submit("two", "-n 1");
    CHECK(pool.answers() == Words{"one@a"});
    pool.running.clear();
    CHECK(pool.answers() == Words{"two@a"});
}

TEST_CASE("a spawn goes first, takes a dead rank's slot, and waits only while it is patient",
          "[admission]") {
    AdmissionTrial pool;
    pool.submit("parent", "");
    pool.submit("next", "-n 1");
    CHECK(pool.answers() == Words{"parent@a+b"});
    pool.submit("hasty", "-n 1", Admission::Spawn{1});
    pool.submit("patient", "-n 1", Admission::Spawn{1, std::chrono::hours(1)});
    CHECK(pool.answers() == Words{"hasty refused"});
    pool.running.at("parent")->release_slot(1);
    CHECK(pool.answers() == Words{"patient@b"});
}

TEST_CASE("one family at a time may overfill a pool, within its universe", "[admission]") {
    AdmissionTrial pool;
    pool.submit("first", "-n 1");
    pool.submit("second", "-n 1");
    CHECK(pool.answers().size() == 2);
    pool.submit("workers of first", "-n 3", Admission::Spawn{1, {}, true});
    pool.submit("workers of second", "-n 3", Admission::Spawn{2, {}, true});
    CHECK(pool.answers() == Words{"workers of first@a+b"});
    pool.running.erase("first");
    pool.running.erase("workers of first");
    pool.admission.family_ended(1);
    CHECK(pool.answers() == Words{"workers of second@a+b"});
}
