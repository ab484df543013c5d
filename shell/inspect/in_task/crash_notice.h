// What a crashing process sends to its node's shell. The shell listens on an abstract socket that
// has the name of the job's directory, and closes the connection when the process may die.
#pragma once

#include <stdint.h>
#include <ucontext.h>

struct CrashNotice {
    uint32_t rank;
    int32_t signal;
    int32_t was_sent; // by a process, and not by the kernel for a fault
    int32_t pid;      // these two are as the process's own PID namespace has them
    int32_t thread;
    mcontext_t registers;
};
