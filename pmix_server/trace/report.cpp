#include "pmix_server/trace/report.hpp"

#include "support/text.hpp"

#include <map>
#include <set>

namespace jobshell {
namespace {

using Names = std::set<std::string>;

struct Object {
    Names opened;
    Names sought;
    Names looked_up;
    Names linked;
};

struct Trace {
    bool is_empty = true;
    std::map<std::string, Object> objects;
    Names loaded;
    std::map<std::string, int> unmet_needs; // "SYMBOL, for OBJECT"
    std::map<std::string, Names> calls;     // by outcome
    std::map<std::string, Names> keys;
};

void take(Trace& trace, std::string_view line) {
    constexpr size_t longest_field = 4096;
    const std::vector<std::string> fields = split(line, '\t');
    if (fields.size() != 3 || fields[1].empty() || fields[2].empty())
        return;
    const std::string& event = fields[0];
    const std::string subject = printable(fields[1], longest_field);
    const std::string detail = printable(fields[2], longest_field);
    trace.is_empty = false;
    if (event == "open")
        trace.objects[subject].opened.insert(detail);
    else if (event == "seek")
        trace.objects[subject].sought.insert(detail);
    else if (event == "dlsym")
        trace.objects[subject].looked_up.insert(detail);
    else if (event == "link")
        trace.objects[subject].linked.insert(detail);
    else if (event == "need" || event == "have")
        trace.unmet_needs[detail + ", for " + subject] += event == "need" ? 1 : -1;
    else if (event == "load")
        trace.loaded.insert(subject);
    else if (event == "call")
        trace.calls[detail].insert(subject);
    else if (event == "key")
        trace.keys[detail].insert(subject);
}

std::string listing(const std::string& label, const Names& names) {
    std::string text;
    for (const std::string& name : names)
        text.append(label).append(name).append("\n");
    return text;
}

std::string section(const std::string& title, const std::string& body) {
    return "\n" + title + "\n" + (body.empty() ? "  none\n" : body);
}

std::string missing_symbols(const Trace& trace) {
    Names missing;
    for (const auto& [path, object] : trace.objects)
        for (const std::string& symbol : object.sought)
            if (!object.looked_up.contains(symbol))
                missing.insert(std::string(symbol).append(", for ").append(path));
    for (const auto& [need, times] : trace.unmet_needs)
        if (times > 0)
            missing.insert(need);
    return listing("  ", missing);
}

std::string objects_text(const Trace& trace) {
    std::string text;
    for (const auto& [path, object] : trace.objects)
        text += "  " + path + "\n" + listing("    opened     ", object.opened) +
                listing("    looked up  ", object.looked_up) +
                listing("    linked to  ", object.linked);
    return text;
}

} // namespace

std::string trace_report(std::string_view lines) {
    Trace trace;
    // Text after the last newline is a truncated line, and is ignored.
    for (size_t end = lines.find('\n'); end != std::string_view::npos; end = lines.find('\n')) {
        take(trace, lines.substr(0, end));
        lines.remove_prefix(end + 1);
    }

    std::string report = "jobshell PMIx trace, version 1\n";
    const bool native = !trace.calls.empty() || !trace.keys.empty();
    if (native)
        report += section("Calls refused", listing("  ", trace.calls["refused"])) +
                  section("Keys missing", listing("  ", trace.keys["missing"]));
    else if (trace.is_empty)
        return report + "\nNothing was recorded: the tasks are static or setuid programs, never "
                        "started, or could not write in TMPDIR.\n";
    else
        report += "\nNo task used the native client, so calls and keys were not recorded.\n";
    report += section("Symbols missing", missing_symbols(trace)) +
              section("Objects that use PMIx", objects_text(trace)) +
              section("PMIx libraries loaded", listing("  ", trace.loaded));
    if (native)
        report += section("Calls served", listing("  ", trace.calls["served"])) +
                  section("Calls forwarded to the program's own libpmix",
                          listing("  ", trace.calls["forwarded"])) +
                  section("Keys found", listing("  ", trace.keys["found"]));
    return report;
}

} // namespace jobshell
