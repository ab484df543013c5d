#include "lua-free-config/config_file.hpp"

#include "support/error.hpp"

// Some malformed tables break toml++'s assertions on the way to a proper syntax error, and under
// NDEBUG it would let the compiler assume that they hold.
#undef NDEBUG
#define TOML_ASSERT(condition) static_cast<void>(0)
#define TOML_ENABLE_FORMATTERS 0
#define TOML_MAX_NESTED_VALUES 8
#include <toml++/toml.h>

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>

namespace jobshell {
namespace {

using Action = SitePersonality::Variable::Action;

template <class Value>
using Named = std::pair<const char*, Value>;

constexpr auto resources = std::to_array<Named<int>>({{"as", RLIMIT_AS},
                                                      {"core", RLIMIT_CORE},
                                                      {"cpu", RLIMIT_CPU},
                                                      {"data", RLIMIT_DATA},
                                                      {"fsize", RLIMIT_FSIZE},
                                                      {"memlock", RLIMIT_MEMLOCK},
                                                      {"nofile", RLIMIT_NOFILE},
                                                      {"nproc", RLIMIT_NPROC},
                                                      {"stack", RLIMIT_STACK}});

// As for ulimit and schedulers, every unit is a power of 1024.
std::optional<uint64_t> parse_limit(const std::string& text) {
    if (same_ignoring_case(text, "unlimited"))
        return RLIM_INFINITY;
    const size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
    const std::optional<uint64_t> number = parse_unsigned(text.substr(0, digits));
    const std::string unit =
        text.substr(std::min(text.find_first_not_of(' ', digits), text.size()));
    unsigned shift = 0;
    for (const std::string scale : {"", "K", "M", "G", "T"}) {
        for (const char* ending : {"", "B", "iB"})
            if (number && *number <= UINT64_MAX >> shift &&
                same_ignoring_case(unit, scale + ending))
                return *number << shift;
        shift += 10;
    }
    return std::nullopt;
}

std::string place_of(const toml::node& node) {
    const toml::source_region& source = node.source();
    return fmt::format("{}:{}", source.path ? *source.path : "", source.begin.line);
}

[[noreturn]] void fail(const toml::node& node, const std::string& message) {
    throw Error(place_of(node) + ": " + message);
}

[[noreturn]] void wrong_type(const toml::node& node, std::string_view name, const char* wanted) {
    constexpr std::array types{"nothing", "a table",       "an array", "a string", "an integer",
                               "a float", "true or false", "a date",   "a time",   "a date"};
    fail(node, fmt::format("'{}' must be {}, not {}", printable(name), wanted,
                           types.at(static_cast<size_t>(node.type()))));
}

const toml::table& table_of(const toml::node& node, std::string_view name) {
    if (!node.is_table())
        wrong_type(node, name, "a table");
    return *node.as_table();
}

// The table, once all its keys are known to be among `names`.
const toml::table& table_of(const toml::node& node, std::string_view name,
                            const std::vector<std::string>& names) {
    const toml::table& table = table_of(node, name);
    for (const auto& [key, value] : table) {
        if (std::ranges::find(names, key.str()) != names.end())
            continue;
        const std::string shown = printable(key.str());
        if (name.empty() && is_option_key(shown))
            fail(value, fmt::format("'{}' belongs under [options]", shown));
        fail(value, fmt::format("unknown key '{}'{}", shown, suggestion(shown, names, "'")));
    }
    return table;
}

std::string string_of(const toml::node& node, std::string_view name) {
    if (!node.is_string())
        wrong_type(node, name, "a string");
    const std::string& text = node.as_string()->get();
    if (text.find('\0') != std::string::npos)
        fail(node, fmt::format("'{}' must not hold a NUL character", printable(name)));
    return text;
}

std::string scalar_of(const toml::node& node, std::string_view name) {
    if (node.is_integer())
        return std::to_string(node.as_integer()->get());
    if (node.is_floating_point())
        return fmt::format("{}", node.as_floating_point()->get());
    if (node.is_boolean())
        return node.as_boolean()->get() ? "true" : "false";
    if (!node.is_string())
        wrong_type(node, name, "a string, a number, true or false");
    return string_of(node, name);
}

// A lone string counts as a list of one.
std::vector<std::string> strings_of(const toml::node& node, std::string_view name) {
    if (node.is_string())
        return {string_of(node, name)};
    if (!node.is_array())
        wrong_type(node, name, "an array of strings");
    std::vector<std::string> strings;
    for (const toml::node& element : *node.as_array())
        strings.push_back(string_of(element, name));
    return strings;
}

std::string option_value(const OptionKey& key, const toml::node& node) {
    using Type = OptionKey::Type;
    if (node.is_boolean() && key.values.ends_with("|off"))
        return node.as_boolean()->get() ? "on" : "off";
    if (key.type == Type::directories)
        return join(strings_of(node, key.name), ":");
    const bool numeric = key.type == Type::number || key.type == Type::duration;
    return numeric || key.type == Type::flag ? scalar_of(node, key.name)
                                             : string_of(node, key.name);
}

// Runs a step, and adds the file and line to its errors.
template <class Step>
auto at(const toml::node& node, Step step) {
    try {
        return step();
    } catch (const Error& error) {
        fail(node, error.what());
    }
}

void read_option(Options& options, const std::string& name, const toml::node& node) {
    const OptionKey key = at(node, [&] { return option_key(name); });
    const std::string value = option_value(key, node);
    at(node, [&] { set_option(options, name + "=" + value); });
}

void read_options(Options& options, const toml::table& table) {
    for (const auto& [key, node] : table) {
        const std::string name(key.str());
        if (!node.is_table()) {
            read_option(options, name, node);
            continue;
        }
        for (const auto& [part, value] : *node.as_table()) // TOML makes a table of a dotted key
            read_option(options, name + "." + std::string(part.str()), value);
    }
}

void read_defaults(std::vector<OptionDefault>& defaults, const toml::table& table) {
    for (const auto& [key, node] : table) {
        OptionDefault entry{std::string(key.str()), {}, place_of(node)};
        if (node.is_array())
            entry.values = strings_of(node, entry.name);
        else
            entry.values.push_back(scalar_of(node, entry.name));
        defaults.insert(defaults.begin(), std::move(entry));
    }
}

void read_variables(SitePersonality& personality, const toml::table& table, const char* section,
                    Action action) {
    const toml::node* variables = table.get(section);
    if (variables == nullptr)
        return;
    for (const auto& [key, node] : table_of(*variables, section)) {
        const std::string name(key.str());
        if (name.empty() || name.find_first_of("=\0", 0, 2) != std::string::npos)
            fail(node, fmt::format("'{}' cannot be the name of a variable", printable(name)));
        std::string value =
            action == Action::prepend ? join(strings_of(node, name), ":") : scalar_of(node, name);
        personality.variables.push_back({action, name, std::move(value), place_of(node)});
    }
}

void read_rlimits(SitePersonality& personality, const toml::node& section) {
    std::vector<std::string> names(resources.size());
    std::ranges::transform(resources, names.begin(), &Named<int>::first);
    const toml::table& table = table_of(section, "rlimit", names);
    for (const auto& [name, resource] : resources) {
        const toml::node* node = table.get(name);
        if (node == nullptr)
            continue;
        const std::string text = scalar_of(*node, name);
        const std::optional<uint64_t> soft = parse_limit(text);
        if (!soft)
            fail(*node, fmt::format("'{}' must be a number, a size such as \"10MiB\", or "
                                    "\"unlimited\", not '{}'",
                                    name, printable(text)));
        personality.rlimits.push_back({resource, *soft, place_of(*node)});
    }
}

void read_personality(SitePersonality& personality, const toml::node& section) {
    const toml::table& table =
        table_of(section, "personality." + personality.name,
                 {"extends", "detect", "unset", "set", "default", "prepend", "rlimit"});
    if (const toml::node* node = table.get("extends")) {
        personality.extends = lower_case(string_of(*node, "extends"));
        personality.extends_place = place_of(*node);
    }
    if (const toml::node* node = table.get("detect"))
        personality.detect = strings_of(*node, "detect");
    if (const toml::node* node = table.get("unset"))
        for (std::string& glob : strings_of(*node, "unset"))
            personality.variables.push_back({Action::unset, std::move(glob), "", place_of(*node)});
    read_variables(personality, table, "set", Action::set);
    read_variables(personality, table, "default", Action::set_default);
    read_variables(personality, table, "prepend", Action::prepend);
    if (const toml::node* node = table.get("rlimit"))
        read_rlimits(personality, *node);
}

void read_personalities(std::vector<SitePersonality>& personalities, const toml::table& table) {
    constexpr size_t most = 256;
    for (const auto& [key, node] : table) {
        const std::string name = lower_case(key.str());
        if (name.empty() || name == "auto" || name == "generic" || name != printable(name))
            fail(node, fmt::format("a personality cannot be called '{}'", printable(name)));
        auto known = std::ranges::find(personalities, name, &SitePersonality::name);
        if (known == personalities.end())
            known = personalities.insert(known, {.name = name});
        if (personalities.size() > most)
            fail(node, fmt::format("more than the limit of {} personalities", most));
        read_personality(*known, node);
    }
}

// Each part of a dotted key is a level of recursion in toml++, which sets no limit of its own.
void check_key_depth(std::string_view text, const std::string& file) {
    constexpr ptrdiff_t most_dots = 500;
    size_t number = 0;
    for (const std::string& line : split(text, '\n')) {
        ++number;
        if (!line.starts_with('#') && std::ranges::count(line, '.') > most_dots)
            throw Error(fmt::format("{}:{}: more than the limit of {} dots in one line", file,
                                    number, most_dots));
    }
}

toml::table parse(std::string_view text, const std::string& file) {
    check_key_depth(text, file);
    try {
        return toml::parse(text, std::string_view(file));
    } catch (const toml::parse_error& error) {
        throw Error(fmt::format("{}:{}: {}", file, error.source().begin.line,
                                printable(error.description())));
    }
}

} // namespace

std::string_view rlimit_name(int resource) {
    const auto found = std::ranges::find(resources, resource, &Named<int>::second);
    return found != resources.end() ? found->first : "unknown";
}

std::optional<std::string> read_config_text(Config& config, std::string_view text,
                                            const std::string& file) {
    const toml::table document = parse(text, file);
    const toml::table& top = table_of(document, "", {"options", "defaults", "personality"});
    if (const toml::node* node = top.get("options"))
        read_options(config.options, table_of(*node, "options"));
    if (const toml::node* node = top.get("defaults"))
        read_defaults(config.defaults, table_of(*node, "defaults"));
    if (const toml::node* node = top.get("personality"))
        read_personalities(config.personalities, table_of(*node, "personality"));
    const toml::node* mpi = top["options"]["mpi"].node();
    return mpi != nullptr ? std::optional(place_of(*mpi)) : std::nullopt;
}

} // namespace jobshell
