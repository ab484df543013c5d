#include "shell/inspect/unwinder/python_layout.hpp"

#include <algorithm>
#include <array>

namespace jobshell::inspect {
namespace {

// From 3.13 on, _PyRuntime starts with _Py_DebugOffsets, which suits any build of the interpreter.
// For those versions, a row has the place of each offset in that table.
constexpr int first_python_with_offsets = 13;

// clang-format off
constexpr std::array<PythonLayout, newest_python - oldest_python + 1> layouts{{
    // interpreter  thread         frame               code                     bytes, text              copies
    {32, 0,  8,     8,   176, 24,  24,  32,  104, 0,   104, 112, 120, 40,  0},                                     // 3.9
    {32, 0,  8,     8,   176, 24,  24,  32,  96,  0,   104, 112, 120, 40,  0},                                     // 3.10
    {40, 0,  16,    8,   160, 56,  48,  32,  56,  68,  112, 120, 136, 72,  184},                                   // 3.11
    {40, 0,  72,    8,   144, 56,  8,   0,   56,  70,  112, 120, 136, 68,  192, 16,  32,  32,  16,  40},           // 3.12
    {40, 64, 72,    168, 200, 184, 232, 240, 248, 264, 280, 288, 304, 312, 344, 520, 528, 544, 552, 560},          // 3.13
    {40, 64, 72,    192, 224, 208, 256, 264, 272, 288, 320, 328, 344, 352, 384, 600, 608, 624, 632, 640, 304, 392}, // 3.14
    {40, 64, 72,    192, 248, 208, 320, 328, 336, 352, 384, 392, 408, 416, 448, 696, 704, 720, 728, 736, 368, 456}, // 3.15
}};
// clang-format on

// 3.9 and 3.10 have pairs of bytes: a length of code, and a change of line after or before it.
int64_t line_from_pairs(std::string_view table, int64_t line, int64_t offset, bool changes_before) {
    constexpr int8_t no_line = -128;
    int64_t end = 0;
    for (size_t at = 0; at + 1 < table.size() && end <= offset; at += 2) {
        end += static_cast<uint8_t>(table[at]);
        const auto change = static_cast<int8_t>(table[at + 1]);
        if (changes_before ? change != no_line : end <= offset)
            line += change;
    }
    return line;
}

// Six bits to a byte, the lowest first. The number's own lowest bit is its sign.
int64_t signed_varint(std::string_view bytes) {
    int64_t number = 0;
    for (size_t at = 0; at < std::min<size_t>(bytes.size(), 6); ++at) {
        number |= int64_t{bytes[at] & 63} << (6 * at);
        if ((bytes[at] & 64) == 0)
            break;
    }
    return (number & 1) != 0 ? -(number >> 1) : number >> 1;
}

// From 3.11 on, only an entry's first byte has its top bit set. It holds a form and a length.
int64_t line_from_locations(std::string_view table, int64_t line, int64_t offset) {
    int64_t end = 0;
    for (size_t at = 0; at < table.size() && end <= offset; ++at) {
        if ((table[at] & 128) == 0)
            continue;
        const int form = (table[at] >> 3) & 15;
        end += 2 * ((table[at] & 7) + 1);
        if (form == 13 || form == 14)
            line += signed_varint(table.substr(at + 1));
        else if (form == 11 || form == 12)
            line += form - 10;
    }
    return line;
}

} // namespace

std::optional<PythonLayout> python_layout(int minor_version, uint64_t runtime, TaskMemory& memory) {
    if (minor_version < oldest_python || minor_version > newest_python)
        return std::nullopt;
    PythonLayout layout = layouts[minor_version - oldest_python];
    layout.minor_version = minor_version;
    if (minor_version < first_python_with_offsets)
        return layout;
    if (memory.bytes_at(runtime, 8) != "xdebugpy")
        return std::nullopt;
    layout.is_free_threaded = memory.number_at(runtime + 16) == 1;
    for (uint64_t* offset : {&layout.first_interpreter,
                             &layout.next_interpreter,
                             &layout.first_thread,
                             &layout.next_thread,
                             &layout.thread_id,
                             &layout.current_frame,
                             &layout.caller,
                             &layout.code,
                             &layout.instruction,
                             &layout.owner,
                             &layout.file_name,
                             &layout.name,
                             &layout.line_table,
                             &layout.first_line,
                             &layout.bytecode,
                             &layout.bytes_size,
                             &layout.bytes_data,
                             &layout.text_state,
                             &layout.text_length,
                             &layout.text_data,
                             &layout.frames_copy_index,
                             &layout.bytecode_copies})
        if (*offset != 0)
            *offset = memory.number_at(runtime + *offset).value_or(0);
    return layout;
}

uint32_t python_line(int minor_version, std::string_view table, int64_t first_line,
                     int64_t offset) {
    const int64_t line = minor_version >= 11
                             ? line_from_locations(table, first_line, offset)
                             : line_from_pairs(table, first_line, offset, minor_version == 10);
    return std::clamp<int64_t>(line, 0, INT32_MAX);
}

} // namespace jobshell::inspect
