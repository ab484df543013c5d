#include "lua-free-config/templates.hpp"

#include "support/error.hpp"

#include <fmt/core.h>

#include <optional>

namespace jobshell {
namespace {

using Fact = std::optional<std::string>;

constexpr size_t longest_placeholder = 32; // keeps a text of braces from taking quadratic time

Fact public_fact(std::string_view name, const TaskFacts& task) {
    if (name == "rank")
        return std::to_string(task.rank);
    if (name == "size")
        return std::to_string(task.size);
    if (name == "local_rank")
        return std::to_string(task.local_rank);
    if (name == "app")
        return std::to_string(task.app);
    if (name == "node")
        return std::to_string(task.node);
    if (name == "host")
        return task.host;
    if (name == "local_size")
        return std::to_string(task.local_size);
    if (name == "job")
        return task.job;
    if (name == "cores")
        return std::to_string(task.cores);
    if (name == "first_host")
        return task.first_host;
    if (name == "free_port")
        return task.free_port != 0 ? std::to_string(task.free_port)
                                   : std::string(free_port_template);
    if (name.size() == 6 && name.starts_with("rank:") && name[5] >= '1' && name[5] <= '9')
        return fmt::format("{:0{}}", task.rank, name[5] - '0');
    if (name.size() == 7 && name.starts_with("rank:>") && name[6] >= '1' && name[6] <= '9')
        return fmt::format("{:{}}", task.rank, name[6] - '0');
    return std::nullopt;
}

Fact any_fact(std::string_view name, const TaskFacts& task) {
    if (name == "shmdir")
        return task.shmdir;
    if (name == "oversubscribed")
        return task.oversubscribed ? "1" : "";
    if (task.job_values != nullptr && task.job_values->contains(name))
        return lookup(*task.job_values, name);
    if (name == "first_address")
        return task.local_size == task.size ? "127.0.0.1" : task.first_host;
    return public_fact(name, task);
}

std::string fill(std::string_view text, const TaskFacts& task,
                 Fact (*fact)(std::string_view, const TaskFacts&)) {
    std::string filled;
    for (size_t open = text.find("{{"); open != std::string_view::npos; open = text.find("{{")) {
        filled += text.substr(0, open);
        text.remove_prefix(open);
        const size_t close = text.substr(0, longest_placeholder).find("}}");
        const Fact value =
            close == std::string_view::npos ? std::nullopt : fact(text.substr(2, close - 2), task);
        filled += value.value_or("{");
        text.remove_prefix(value ? close + 2 : 1);
    }
    return filled.append(text);
}

std::string first_template(std::string_view text, bool is_known) {
    constexpr std::string_view name_letters =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-: ";
    for (size_t open = text.find("{{"); open != std::string_view::npos;
         open = text.find("{{", open + 1)) {
        const std::string_view rest = text.substr(open + 2, longest_placeholder);
        const std::string_view name = rest.substr(0, rest.find_first_not_of(name_letters));
        if (!name.empty() && rest.substr(name.size()).starts_with("}}") &&
            public_fact(name, {}).has_value() == is_known)
            return std::string(text.substr(open, name.size() + 4));
    }
    return "";
}

} // namespace

std::string fill_template(std::string_view text, const TaskFacts& task) {
    if (text.find(free_port_template) != std::string_view::npos)
        throw Error(
            "{{free_port}} is known only when the tasks start, so only a variable can hold it");
    return fill(text, task, public_fact);
}

std::string fill_variable_template(std::string_view text, const TaskFacts& task) {
    return fill(text, task, public_fact);
}

std::string unknown_template(std::string_view text) {
    return first_template(text, false);
}

std::string known_template(std::string_view text) {
    return first_template(text, true);
}

std::string fill_built_in_template(std::string_view text, const TaskFacts& task) {
    return fill(text, task, any_fact);
}

} // namespace jobshell
