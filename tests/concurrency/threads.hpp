#pragma once

#include <catch2/catch.hpp>

#include <cstdint>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

namespace jobshell::test {

inline std::mutex failure_mutex;

// A CHECK for any thread. It locks only on failure, since a lock would order the threads and hide
// their races from ThreadSanitizer.
#define CHECK_IN_THREAD(...)                                                                       \
    do {                                                                                           \
        if (!(__VA_ARGS__)) {                                                                      \
            const std::lock_guard failure_lock(jobshell::test::failure_mutex);                     \
            FAIL_CHECK(#__VA_ARGS__);                                                              \
        }                                                                                          \
    } while (false)

// Calls work(0) to work(count - 1) at once, and passes on the first exception.
inline void in_threads(uint32_t count, const std::function<void(uint32_t)>& work) {
    std::vector<std::future<void>> results;
    results.reserve(count);
    for (uint32_t index = 0; index < count; ++index)
        results.push_back(std::async(std::launch::async, work, index));
    for (std::future<void>& result : results)
        result.get();
}

template <class Condition>
void wait_until(Condition holds) {
    while (!holds())
        std::this_thread::sleep_for(std::chrono::microseconds(100));
}

} // namespace jobshell::test
