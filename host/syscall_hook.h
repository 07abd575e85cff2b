// Hooks libc's syscall(), through which programs make the calls that libc has no function for.
// Context: only RealSyscall is safe in a signal handler. Threads: any.
// It misses a program that has the instruction in its own code, as Go's do.
#pragma once

#include <initializer_list>

namespace prof {

// For a call with at most five arguments. The host may unwind through it.
using SyscallHandler = long (*)(long number, long a, long b, long c, long d, long e);

// The host's calls with these numbers go to `handler`, for good. Idempotent.
void HookSyscalls(std::initializer_list<long> numbers, SyscallHandler handler);

// Never by way of the hook, which a test program's own calls of syscall() would reach.
long RealSyscall(long number, long a, long b, long c, long d, long e);

}  // namespace prof
