#pragma once

#include "shell/process/writer.hpp"
#include "shell/root/verdict.hpp"

namespace jobshell {

// The files of --report and -o pmix.trace. They are opened before the job starts, so that a wrong
// path does not cost a run.
class ResultFiles {
public:
    ResultFiles(EventLoop& loop, const JobPlan& plan, Writer::OnLoss on_loss);

    void start() { writer_.start(); }
    void limit_patience(Duration patience) { writer_.limit_patience(patience); }

    void add_trace(const std::string& lines);
    void write(const Verdict& verdict, Callback on_written);

private:
    void tell_if_written();

    const JobPlan& plan_;
    Writer writer_;
    Writer::Target* report_;
    Writer::Target* trace_;
    Callback on_written_;
    std::set<std::string> trace_lines_;
};

} // namespace jobshell
