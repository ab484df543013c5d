#pragma once

namespace jobshell::native {

// A function of the libpmix that the program would have had without us, which is opened on first
// use. `caller` is an address in the calling object. Ends the process if there is none.
void* find_in_own_libpmix(const char* name, const void* caller) noexcept;

// The same, but null if neither it nor a library that it needs has the symbol.
void* look_in_own_libpmix(const char* name, const void* caller) noexcept;

// A libpmix that was opened by its full path finds its own functions here, as this library was
// loaded first. Returns its own if `caller` is in such a library, and else null.
void* find_in_calling_libpmix(const char* name, const void* caller) noexcept;

// A libpmix's plug-ins link to it by soname, which leads them to this library. So that they still
// find its symbols, makes the object that `caller` is in global. Returns that object's function.
void* expose_calling_libpmix(const char* name, const void* caller) noexcept;

} // namespace jobshell::native
