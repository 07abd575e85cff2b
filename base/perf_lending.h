// What the agent asks of a privileged `prof` that lends it perf events; see docs/counters.md.
// Each request is one packet, and so is its reply: an errno value, with a descriptor if that is 0.
// Context: constants only.
#pragma once

#include <sys/socket.h>

#include <cstdint>

namespace prof {

// The lender's abstract socket is named so, and then at random.
inline constexpr char kLenderPrefix[] = "libprof.lender.";
inline constexpr int kLoanSocketType = SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC;

// The lender trusts none of it.
struct LoanRequest {
  enum What : uint32_t { kEvent = 1, kKernelSymbols = 2 };

  What what = kEvent;
  int32_t tid = 0;  // In the agent's pid namespace.
  uint64_t cookie = 0;
  // For a breakpoint on a symbol, which only the agent can look up.
  uint64_t address = 0;
  uint64_t length = 0;
  uint32_t access = 0;
  int32_t cpu = -1;
};

using LoanReply = int32_t;

}  // namespace prof
