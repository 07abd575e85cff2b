// Borrows perf events from a privileged `prof`, which lends them for as long as this is connected.
// Context: waits; never in a signal handler. Threads: any.
#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "base/log.h"
#include "base/perf_lending.h"
#include "engines/counter/ring_opener.h"
#include "engines/perf_ring.h"

namespace prof {

class PerfLoan {
 public:
  // Null if `lender` is empty, or else after a warning. Needs private descriptors.
  static std::unique_ptr<PerfLoan> Take(const std::string& lender, Log& log);

  // As PerfRing::Open(), which it is if there is no `loan`. The lender decides which event it is.
  // The error is ENOTCONN if it has gone.
  static PerfRing::Page* OpenRing(PerfLoan* loan, const PerfSampling& sampling, pid_t tid,
                                  SignalCookie cookie, size_t pages = 1);

  ~PerfLoan() { End(); }

  // The events that are open stay so. Idempotent.
  void End();

 private:
  // These three on `thread_`, whose table has the socket.
  Status Connect(const std::string& lender);
  // A descriptor, or -1 with errno set.
  int Ask(const LoanRequest& request);
  void HangUp();

  std::mutex mutex_;
  RingOpener thread_;
  bool is_running_ = false;
  int socket_ = -1;
};

}  // namespace prof
