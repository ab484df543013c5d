#pragma once

#include "shell/model/resolved_job.hpp"
#include "shell/tree/messages.hpp"
#include "support/process/writer.hpp"

#include <set>

namespace jobshell {

// The files of --report and -o pmix.trace. They are opened before the job starts, so that a wrong
// path does not cost a run.
struct OpenedResults {
    // In the caller's process, whose descriptors a path may name. This can block.
    static OpenedResults open(const ResolvedJob& job);

    std::optional<Writer::File> report;
    std::optional<Writer::File> trace;
};

class ResultFiles {
public:
    ResultFiles(EventLoop& loop, OpenedResults files, Writer::OnLoss on_loss);

    void set_deadline(const OutputDeadline& deadline) { writer_.set_deadline(deadline); }

    void add_job(const JobSpec& job, int status, const std::map<Rank, report::TaskExit>& exits);
    void add_trace(const std::string& lines);
    void write(const std::string& job_id, int status, const std::string& cause,
               Callback on_written);

private:
    void notify_if_written();

    Writer writer_;
    Writer::Target* report_;
    Writer::Target* trace_;
    Callback on_written_;
    std::string ranks_;
    std::vector<std::string> spawned_jobs_;
    std::set<std::string> trace_lines_;
};

} // namespace jobshell
