// Opens perf events on a thread with private descriptors, for the host's threads as they begin.
// Context: never in a signal handler. Threads: one caller at a time, who waits for the answer.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>

#include "base/wakeup.h"
#include "host/own_thread.h"

namespace prof {

class RingOpener {
 public:
  ~RingOpener() { Stop(); }

  Status Start() {
    return thread_.Start("prof-perf", Descriptors::kPrivate, [this] {
      for (Await(asked_); job_ != nullptr; Await(asked_)) {
        (*job_)();
        done_.Signal();
      }
    });
  }

  // `job` must not throw.
  void Run(absl::FunctionRef<void()> job) {
    job_ = &job;
    asked_.Signal();
    Await(done_);
  }

  void Stop() {
    job_ = nullptr;
    asked_.Signal();
    thread_.Join();
  }

 private:
  static void Await(Wakeup& wakeup) {
    while (!wakeup.WaitUntil(INT64_MAX)) continue;
  }

  const absl::FunctionRef<void()>* job_ = nullptr;
  Wakeup asked_;
  Wakeup done_;
  OwnThread thread_;
};

}  // namespace prof
