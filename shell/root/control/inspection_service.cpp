#include "shell/root/control/inspection_service.hpp"

#include "shell/inspect/render.hpp"
#include "shell/root/job_family.hpp"
#include "support/json.hpp"

#include <fmt/core.h>

namespace jobshell::control {
namespace {

constexpr Duration time_to_inspect{15'000};

struct JobText {
    std::string id;
    std::string summary;
    std::string text;
};

inspect::Query query_for(View view) {
    if (view == View::ps || view == View::ps_json)
        return inspect::Query::status;
    return view == View::stacks_json ? inspect::Query::whole_stacks : inspect::Query::folded_stacks;
}

std::string render(View view, const inspect::Findings& findings, const inspect::JobNames& job) {
    switch (view) {
    case View::ps:
        return status_table(findings, job);
    case View::ps_json:
        return status_json(findings, job);
    case View::stacks_json:
        return stacks_json(findings, job);
    case View::stacks_svg:
        return stacks_svg(findings, job);
    default:
        return stacks_text(findings, job);
    }
}

// The root's own job is the document, and the others are listed in it.
std::string combined_json(View view, const std::string& own_id, const std::vector<JobText>& jobs) {
    Json document = Json::parse(render(view, {}, {own_id, {}}));
    Json others = Json::array();
    for (const JobText& job : jobs) {
        if (job.id == own_id)
            document = Json::parse(job.text);
        else
            others.push_back(Json::parse(job.text));
    }
    document["jobs"] = std::move(others);
    return json_text(document) + "\n";
}

std::string combined(View view, const std::string& id, const std::vector<JobText>& jobs) {
    if (jobs.size() == 1 && (jobs[0].id == id || view == View::stacks_svg))
        return jobs[0].text;
    if (view == View::ps_json || view == View::stacks_json)
        return combined_json(view, id, jobs);
    std::vector<std::string> parts;
    parts.reserve(jobs.size());
    for (const JobText& job : jobs)
        parts.push_back(fmt::format("job {}, {}:\n{}", job.id, job.summary, job.text));
    return jobs.empty() ? "no job is running\n" : join(parts, "\n");
}

} // namespace

std::string job_summary(const JobPlan& plan) {
    return fmt::format("{} rank{} of {}", plan.layout.size(), plan.layout.size() == 1 ? "" : "s",
                       printable(join(plan.apps.at(0).argv, " "), 60));
}

void serve_inspection(Root& root, const std::string& own_id, const Inspect& request,
                      const std::shared_ptr<Client>& client) {
    const std::string id = request.job_id.empty() ? own_id : request.job_id;
    const View view = request.view;
    std::vector<Job*> jobs;
    for (const JobFamily* family : root.families())
        for (Job* job : family->jobs())
            if (job->state().phase() != JobState::Phase::closed &&
                (id == own_id || id == family->job_id() || id == job->spec().plan.job_id))
                jobs.push_back(job);
    std::ranges::sort(jobs, {}, [](const Job* job) { return job->spec().id; });
    if (jobs.empty() && id != own_id)
        return client->reply({Reply::Kind::unknown_job});
    if (view == View::stacks_svg && !jobs.empty() && jobs[0]->spec().plan.job_id == id)
        jobs.resize(1);
    if (view == View::stacks_svg && jobs.size() != 1)
        throw Error("--stacks=svg draws one running job; name it with --job");

    const auto texts = std::make_shared<std::vector<JobText>>(jobs.size());
    const auto missing = std::make_shared<size_t>(jobs.size() + 1);
    const auto count_down = [=] {
        if (--*missing == 0)
            client->reply({.out = combined(view, id, *texts)});
    };
    for (size_t index = 0; index < jobs.size(); ++index) {
        Job* job = jobs[index];
        job->handle(job_event::Inspect{
            query_for(view), time_to_inspect, [=](const inspect::Findings& findings) {
                (*texts)[index] = {job->spec().plan.job_id, job_summary(job->spec().plan),
                                   render(view, findings, job->state().names())};
                count_down();
            }});
    }
    count_down();
}

} // namespace jobshell::control
