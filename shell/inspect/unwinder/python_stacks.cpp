#include "shell/inspect/unwinder/python_stacks.hpp"

#include "shell/inspect/messages.hpp"

namespace jobshell::inspect {
namespace {

constexpr size_t most_thread_states = 8192;
constexpr uint64_t longest_text = 4096;
constexpr uint64_t largest_line_table = 1 << 20;
constexpr int tries_to_read = 5; // a busy thread's frames change as they are read

// Where glibc's struct pthread has the kernel's id.
#ifdef __x86_64__
constexpr uint64_t pthread_id_offset = 720;
#else
constexpr uint64_t pthread_id_offset = 208;
#endif

void append_utf8(std::string& text, uint32_t letter) {
    const int trailing = letter < 0x80 ? 0 : (letter < 0x800 ? 1 : (letter < 0x10000 ? 2 : 3));
    text += static_cast<char>((trailing == 0 ? 0 : 0xf80 >> trailing) | letter >> (6 * trailing));
    for (int shift = 6 * (trailing - 1); shift >= 0; shift -= 6)
        text += static_cast<char>(0x80 | ((letter >> shift) & 63));
}

// The package's name serves as the library, so that its last line is shown beside the script's.
Call python_call(const std::string& name, const std::string& path, uint32_t line) {
    Call call{{name, "python", base_name(path), line}, Call::In::python_script, true};
    constexpr std::string_view packages = "-packages/";
    if (const size_t at = path.rfind(packages); at != std::string::npos) {
        const std::string inside = path.substr(at + packages.size());
        call.frame.library += ":" + inside.substr(0, inside.find_first_of("/."));
        call.in = Call::In::python_package;
    } else if (path.starts_with("<frozen ") || path.find("/lib/python3.") != std::string::npos ||
               path.find("/lib64/python3.") != std::string::npos) {
        call.frame.library += ":stdlib";
        call.in = Call::In::python_stdlib;
    }
    return call;
}

bool is_interpreter_loop(const Call& call) {
    return call.frame.function == "_PyEval_EvalFrameDefault";
}

} // namespace

PythonStacks::PythonStacks(const PythonLayout& layout, uint64_t runtime, TaskMemory& memory)
    : layout_(layout), memory_(memory) {
    size_t steps = 0;
    for (uint64_t interpreter = word(runtime + layout.first_interpreter);
         interpreter != 0 && ++steps < most_thread_states;
         interpreter = word(interpreter + layout.next_interpreter))
        for (uint64_t state = word(interpreter + layout.first_thread);
             state != 0 && ++steps < most_thread_states; state = word(state + layout.next_thread))
            thread_states_.emplace(id_of_thread(state), state);
}

pid_t PythonStacks::id_of_thread(uint64_t state) {
    const uint64_t id = word(state + layout_.thread_id);
    return layout_.minor_version >= 11
               ? static_cast<pid_t>(id)
               : memory_.number_at<pid_t>(id + pthread_id_offset).value_or(0);
}

// The names in a code object are compact: their letters follow the object's header.
std::optional<std::string> PythonStacks::text_at(uint64_t object) {
    const int interned_bits = layout_.is_free_threaded && layout_.minor_version >= 14 ? 8 : 2;
    const uint64_t state = word(object + layout_.text_state) >> interned_bits;
    const uint64_t width = state & 7;
    const bool is_compact = (state & 8) != 0;
    const bool is_ascii = (state & 16) != 0;
    const uint64_t length = word(object + layout_.text_length);
    if (!is_compact || (width != 1 && width != 2 && width != 4) || length > longest_text)
        return std::nullopt;
    const uint64_t longer_header = layout_.minor_version >= 12 ? 16 : 24;
    std::optional<std::string> letters = memory_.bytes_at(
        object + layout_.text_data + (is_ascii ? 0 : longer_header), length * width);
    if (!letters || is_ascii)
        return letters;
    std::string text;
    for (size_t at = 0; at < letters->size(); at += width) {
        uint32_t letter = 0;
        std::memcpy(&letter, &(*letters)[at], width);
        append_utf8(text, letter);
    }
    return text;
}

const PythonStacks::Code* PythonStacks::code_at(uint64_t object) {
    if (const auto known = codes_.find(object); known != codes_.end())
        return &known->second;
    const std::optional<std::string> name = text_at(word(object + layout_.name));
    const std::optional<std::string> path = text_at(word(object + layout_.file_name));
    if (!name || !path)
        return nullptr;
    const uint64_t table = word(object + layout_.line_table);
    const uint64_t size = std::min(word(table + layout_.bytes_size), largest_line_table);
    const uint32_t line = memory_.number_at<uint32_t>(object + layout_.first_line).value_or(0);
    return &(codes_[object] = {python_call(*name, *path, line), *path,
                               memory_.bytes_at(table + layout_.bytes_data, size).value_or("")});
}

int64_t PythonStacks::instruction_offset(uint64_t frame, uint64_t code) {
    if (layout_.minor_version <= 10)
        return int64_t{memory_.number_at<int32_t>(frame + layout_.instruction).value_or(0)} *
               (layout_.minor_version == 10 ? 2 : 1);
    uint64_t bytecode = code + layout_.bytecode;
    if (layout_.bytecode_copies != 0) { // an array, after its size
        const uint64_t index =
            memory_.number_at<uint32_t>(frame + layout_.frames_copy_index).value_or(0);
        bytecode = word(word(code + layout_.bytecode_copies) + sizeof(uint64_t) * (1 + index));
    }
    return static_cast<int64_t>(word(frame + layout_.instruction) - bytecode);
}

// False if it met garbage. The runs then hold the frames before that.
bool PythonStacks::read_runs(uint64_t state, std::vector<Run>& runs) {
    const int version = layout_.minor_version;
    constexpr uint8_t owned_by_c_stack = 3;
    constexpr uint64_t reference_tags = 3;
    uint64_t frame = word(state + layout_.current_frame);
    if (version == 11 || version == 12) // through a _PyCFrame
        frame = word(frame + (version == 11 ? 8 : 0));
    bool starts_run = true;
    for (size_t depth = 0; frame != 0 && depth < 2 * StackTree::most_frames;
         ++depth, frame = word(frame + layout_.caller)) {
        const uint8_t owner = memory_.number_at<uint8_t>(frame + layout_.owner).value_or(0);
        if (version >= 12 && owner >= owned_by_c_stack) { // a marker, with no code
            starts_run = true;
            continue;
        }
        const uint64_t object = word(frame + layout_.code) & ~reference_tags;
        const Code* code = code_at(object);
        if (code == nullptr)
            return false;
        if (code->path == "__init__") // the interpreter's own step after a constructor
            continue;
        Call call = code->call;
        call.frame.line = python_line(version, code->line_table, call.frame.line,
                                      instruction_offset(frame, object));
        // multiprocessing starts its helpers with `python -c`, which is no code of the user's.
        if (code->path == "<string>" && !runs.empty() &&
            starts_with_any(runs.back().back().frame.file,
                            {"resource_tracker.py", "forkserver.py"}))
            call.in = Call::In::python_stdlib;
        if (starts_run)
            runs.emplace_back();
        runs.back().push_back(std::move(call));
        starts_run = version <= 10 || (version == 11 && owner != 0);
    }
    return true;
}

void PythonStacks::add_frames(pid_t thread, std::vector<Call>& calls) {
    std::vector<Run> runs;
    auto [state, end] = thread_states_.equal_range(thread);
    for (int tries = 1; state != end && runs.empty() && tries <= tries_to_read; ++tries) {
        if (read_runs(state->second, runs) || tries == tries_to_read) {
            ++state;
        } else {
            runs.clear();
            memory_.forget();
        }
    }

    // Pairs runs with the interpreter loop's C frames from the innermost outwards, since either
    // list may be truncated. Runs that are left over, as where the loop has no symbol, go before
    // the last run that was placed.
    size_t place =
        std::ranges::count(calls, Call::In::interpreter, &Call::in) == 0
            ? 0
            : std::ranges::find(calls, Call::In::interpreter, &Call::in) - calls.begin() + 1;
    size_t unsearched = calls.size();
    for (const Run& run : runs) {
        while (unsearched > 0 && !is_interpreter_loop(calls[unsearched - 1]))
            --unsearched;
        if (unsearched > 0) {
            place = --unsearched;
            calls.erase(calls.begin() + place);
        }
        calls.insert(calls.begin() + place, run.rbegin(), run.rend());
    }
}

} // namespace jobshell::inspect
