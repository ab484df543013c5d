#include "timing.hpp"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <random>
#include <stdexcept>
#include <thread>

namespace jobshell::probe {
namespace {

using namespace std::chrono_literals;

constexpr Seconds lateness = 30ms;
// Reading the clock takes some 30 ns, which must not show in a sample.
constexpr Seconds shortest_sample = 5us;
constexpr unsigned most_fence_samples = 4000;
// OpenPMIx sends all of a rank's earlier values along with each new one, so in a long series a
// round would cost its users far more than the one modex of a real job.
constexpr unsigned most_modex_samples = 6;

// Broadcasts rank 0's number. Use each key only once, since clients cache values.
unsigned agree(Channel& channel, const std::string& key, unsigned number) {
    std::string text = std::to_string(number);
    if (channel.rank() == 0)
        channel.publish(key, text);
    channel.collect();
    channel.get(0, key, text);
    channel.fence();
    return std::stoul(text);
}

unsigned how_many_fit(Seconds whole, Seconds each, unsigned least, unsigned most) {
    return static_cast<unsigned>(std::clamp<double>(whole / each, least, most));
}

// Checks that a fence really blocks. The last rank starts its sleep only after all ranks have
// entered the collecting fence, so the check needs no synchronised clocks and no delay can fail it
// wrongly.
void prove_that_fences_hold(Channel& channel) {
    channel.collect();
    const auto start = Clock::now();
    channel.collect();
    if (channel.rank() == channel.size() - 1)
        std::this_thread::sleep_for(lateness);
    channel.fence();
    if (Clock::now() - start < 0.9 * lateness)
        throw std::runtime_error("the fence did not wait for a late rank");
}

Samples sample(unsigned count, unsigned batch, auto operation) {
    Samples samples{std::vector<Seconds>(count), batch};
    auto start = Clock::now();
    for (Seconds& time : samples.times) {
        for (unsigned done = 0; done < batch; ++done)
            operation();
        const auto end = Clock::now();
        time = Seconds(end - start) / batch;
        start = end;
    }
    return samples;
}

// Rounds of Put, Commit, a collecting fence, a checked Get from every rank, and a fence.
class Modex {
public:
    Modex(Channel& channel, size_t value_bytes, unsigned rounds)
        : channel_(channel), value_bytes_(value_bytes),
          letters_(value_bytes + size_t{rounds} * channel.size(), ' ') {
        std::minstd_rand same_on_every_rank;
        for (char& letter : letters_)
            letter = static_cast<char>('a' + same_on_every_rank() % 26);
    }

    void run_round() {
        const std::string key = "modex" + std::to_string(round_);
        channel_.publish(key, value_of(channel_.rank()));
        channel_.collect();
        for (unsigned owner = 0; owner < channel_.size(); ++owner) {
            channel_.get(owner, key, received_);
            if (received_ != value_of(owner))
                throw std::runtime_error("got a wrong value from rank " + std::to_string(owner));
        }
        channel_.fence();
        ++round_;
    }

private:
    // Each value is a slice of one text, at an offset set by rank and round, so values differ and
    // cost nothing to make.
    std::string_view value_of(unsigned owner) const {
        return std::string_view(letters_).substr(round_ * channel_.size() + owner, value_bytes_);
    }

    Channel& channel_;
    size_t value_bytes_;
    std::string letters_;
    std::string received_;
    size_t round_ = 0;
};

} // namespace

Samples time_fences(Channel& channel, Seconds budget) {
    prove_that_fences_hold(channel);
    const auto fence = [&] { channel.fence(); };
    channel.fence();

    const Seconds rough = sample(1, 4, fence).times[0];
    const unsigned warm_up = agree(channel, "warm", how_many_fit(budget / 10, rough, 1, 100'000));
    const Seconds each = sample(1, warm_up, fence).times[0];

    // Fast fences fill the budget with longer batches rather than more samples.
    const Seconds sample_time = std::max(shortest_sample, budget / most_fence_samples);
    const unsigned batch = agree(channel, "batch", how_many_fit(sample_time, each, 1, 100'000));
    const unsigned count =
        agree(channel, "count", how_many_fit(budget, each * batch, 5, most_fence_samples));
    return sample(count, batch, fence);
}

Samples time_modexes(Channel& channel, size_t value_bytes, Seconds budget) {
    Modex modex(channel, value_bytes, 1 + most_modex_samples);
    const auto round = [&] { modex.run_round(); };
    channel.fence();
    const Seconds each = sample(1, 1, round).times[0];
    const unsigned count =
        agree(channel, "count", how_many_fit(budget, each, 3, most_modex_samples));
    return sample(count, 1, round);
}

Samples time_sweep(unsigned at_a_time, unsigned jobs, char** command) {
    return sample(1, 1, [&] {
        unsigned started = 0;
        for (unsigned ended = 0; ended < jobs; ++ended) {
            for (pid_t pid = 0; started < std::min(jobs, ended + at_a_time); ++started)
                if (posix_spawnp(&pid, command[0], nullptr, nullptr, command, environ) != 0)
                    throw std::runtime_error(std::string("cannot start ") + command[0]);
            int status = 0;
            if (wait(&status) < 0 || status != 0)
                throw std::runtime_error("a job failed");
        }
    });
}

} // namespace jobshell::probe
