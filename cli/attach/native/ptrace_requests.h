// Requests to ptrace, for the parts of Tracee. Each returns false on failure, with errno set.
// Context: on the tracing thread; never in a signal handler.
#pragma once

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <unistd.h>

#include <cstdint>
#include <string>

namespace prof {

// Not libc's, whose list of requests may be older than the kernel's.
template <typename Address = uintptr_t, typename Data = uintptr_t>
bool Ptrace(int request, pid_t tid, Address address = 0, Data data = 0) {
  return syscall(SYS_ptrace, request, tid, address, data) >= 0;
}

// Reads as much of the start of a register set as `value` holds.
template <typename T>
bool GetRegisterSet(pid_t tid, uintptr_t set, T& value) {
  iovec all{&value, sizeof value};
  return Ptrace(PTRACE_GETREGSET, tid, set, &all) && all.iov_len == sizeof value;
}

template <typename T>
bool SetRegisterSet(pid_t tid, uintptr_t set, T value) {
  iovec all{&value, sizeof value};
  return Ptrace(PTRACE_SETREGSET, tid, set, &all);
}

inline bool SetRegisters(pid_t tid, const user_regs_struct& registers) {
  return SetRegisterSet(tid, NT_PRSTATUS, registers);
}

// For a set whose size only the kernel knows.
inline bool GetRegisterBytes(pid_t tid, uintptr_t set, std::string& bytes) {
  bytes.resize(64 << 10);
  iovec all{bytes.data(), bytes.size()};
  if (!Ptrace(PTRACE_GETREGSET, tid, set, &all)) return false;
  bytes.resize(all.iov_len);
  return true;
}

inline bool SetRegisterBytes(pid_t tid, uintptr_t set, std::string bytes) {
  iovec all{bytes.data(), bytes.size()};
  return Ptrace(PTRACE_SETREGSET, tid, set, &all);
}

}  // namespace prof
