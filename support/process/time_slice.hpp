#pragma once

namespace jobshell {

// A shell does a little work often, beside tasks that fill every CPU. With a short time slice it
// gets a CPU as soon as it wakes, but no larger share. Linux before 6.12 ignores this.
void shorten_time_slice();

// Safe between vfork and exec.
void restore_time_slice();

} // namespace jobshell
