#pragma once

namespace jobshell::native {

// A function of the libpmix that the program would have had without us, which is opened on first
// use. `caller` is an address in the calling object. Ends the process if there is none.
void* find_in_own_libpmix(const char* name, const void* caller) noexcept;

} // namespace jobshell::native
