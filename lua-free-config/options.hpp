#pragma once

#include "lua-free-config/port_range.hpp"
#include "support/text.hpp"

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace jobshell {

enum class PmixChoice { automatic, native, openpmix, off };
enum class PmiChoice { automatic, on, off };
enum class PtyChoice { automatic, on, off };
enum class StacksChoice { automatic, off };
enum class TuneChoice { automatic, off };
enum class SpectrumTransport { automatic, pami, ucx, yalla, tcp };

// The `-o` keys, typed, with their defaults.
struct Options {
    std::string mpi = "auto";
    PmixChoice pmix = PmixChoice::automatic;
    PmiChoice pmi = PmiChoice::automatic;
    std::string pmix_trace;
    TuneChoice tune = TuneChoice::automatic;

    std::optional<Duration> fence_warn = std::chrono::seconds(30);
    std::optional<Duration> fence_timeout;
    Duration kill_timeout = std::chrono::seconds(5);
    bool kill_timeout_is_set = false;
    PtyChoice pty = PtyChoice::automatic;
    StacksChoice stacks = StacksChoice::automatic;

    std::string iface;
    PortRange ports;
    Duration connect_timeout = std::chrono::seconds(60);
    std::optional<Duration> link_timeout = std::chrono::seconds(30);
    uint32_t tree_fanout = 32;
    bool tree_fanout_is_set = false;

    std::string spectrum_root;
    SpectrumTransport spectrum_transport = SpectrumTransport::automatic;
    std::string spectrum_pami_dir = "pami_port";
    bool spectrum_gpu = false;
    bool spectrum_gpu_hook = true;

    std::string mpitrampoline_lib;
    std::string mpitrampoline_path; // colon-separated
};

// One `-o` key, as --help and completion show it.
struct OptionKey {
    enum class Type { choice, flag, number, duration, text, file, directory, directories };

    std::string_view name;
    Type type;
    std::string_view values;        // "auto|on|off" for a choice, else a placeholder such as "FILE"
    std::string_view default_value; // empty if there is none, or it is found at run time
    std::string_view help;
};

std::vector<OptionKey> option_keys();
bool is_option_key(std::string_view name);

// Throws for an unknown key, naming the nearest one.
OptionKey option_key(std::string_view name);

// Takes "KEY=VALUE", or "KEY" to turn something on. A wrong key or value throws an Error that
// names the nearest right one. Only choose() can judge `mpi`, since sites add names.
void set_option(Options& options, std::string_view assignment);

} // namespace jobshell
