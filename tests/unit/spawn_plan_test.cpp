#include "planning.hpp"

#include "shell/root/admission.hpp"
#include "shell/root/spawn_plan.hpp"

using namespace jobshell;
using namespace jobshell::test;

namespace {

// The plan of what rank 0 of that job spawns.
Plan spawned_by(const std::string& line, const SpawnRequest::App& child, const Words& joined = {}) {
    const Caller caller{{}, "/"};
    PlannedRun parent = plan_run(make_request(parse(line + " true"), caller), caller, joined);
    EventLoop loop;
    Admission admission(loop, *parent.plan.resources);
    const AdmittedJob running = admission.admit_now(parent.plan.job);
    const JobRequest request = request_for_spawn(*parent.job, {.request = {.apps = {child}}});
    Plan plan;
    admission.submit(
        admission.new_ticket(),
        {std::make_shared<ResolvedJob>(resolve(request, caller, admission.slots().whole())),
         [&](AdmittedJob admitted) {
             plan.job = std::move(admitted.plan);
             loop.stop();
         },
         [](const Error& error) { throw error; }, Admission::Spawn{}});
    loop.run();
    return plan;
}

} // namespace

TEST_CASE("a spawn keeps its parent's settings, but not its placement", "[spawn]") {
    const SpawnRequest::App two{{"true"}, 2};
    CHECK(hosts_of(spawned_by("-H a:2,b:2 -n 1", two)) == "a b");
    for (const std::string excluded : {"b", "2"})
        CHECK(hosts_of(spawned_by("jsrun --host a:1,b:2,c:2 -n 1 -x " + excluded, two)) == "c c");
    CHECK(hosts_of(spawned_by("--join", {{"true"}}, {"a", "b"})) == "a");
    const JobPlan job = spawned_by("-H a:3 -n 1 --ranks-per-gpu 2 -l --keep-going", two).job;
    CHECK(job.apps.at(0).gpus_per_task == 0);
    CHECK((job.stdio.label && job.keep_going && job.stdio.stdin_ranks.empty()));
}

TEST_CASE("Open MPI's children get their own folder in shared memory", "[spawn]") {
    const std::string folder = "OMPI_MCA_btl_vader_backing_directory";
    const JobPlan job =
        spawned_by("-H a -o mpi=openmpi", {{"true"}, 1, {{folder, "/parents"}, {"A", "1"}}}).job;
    const Environment childs = apply_edits({}, job.apps.at(0).edits, {.shmdir = "/own"});
    CHECK(childs.at(folder) == "/own");
    CHECK(childs.at("A") == "1");
}
