#pragma once

#include "shell/root/verdict.hpp"

namespace jobshell {

// The files of --report and -o pmix.trace. They are opened before the job starts, so that a wrong
// path does not cost a run.
class ResultFiles {
public:
    explicit ResultFiles(const Plan& plan);

    void add_trace(const std::string& lines);
    void write(const Verdict& verdict) const;

private:
    const Plan& plan_;
    Fd report_;
    Fd trace_;
    std::set<std::string> trace_lines_;
};

} // namespace jobshell
