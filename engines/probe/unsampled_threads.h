// Tells the log which threads an engine has no stacks for, and why.
// Context: never in a signal handler. Add() does not allocate, and is for any thread.
// When full: the further threads are counted but not named. Warnings grow rarer as they recur.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <mutex>

#include "base/clock.h"
#include "engines/engine.h"

namespace prof {

class UnsampledThreads {
 public:
  enum Reason : uint8_t { kNoSignal, kNoTimer, kNoAccess, kReasonCount };

  // `engine` is a literal.
  UnsampledThreads(const char* engine, const EngineContext& context)
      : engine_(engine), threads_(context.threads), log_(context.log) {}

  // Once for each thread.
  void Add(pid_t tid, Reason reason);

  // On the monitor thread, often.
  void Tend(int64_t now_ns);
  // After the last Tend().
  void Finish();

 private:
  struct Group {
    std::array<pid_t, 8> tids;
    size_t count;
  };
  using Groups = std::array<Group, kReasonCount>;

  Groups Take();
  void Report(const Groups& groups) const;

  const char* const engine_;
  ThreadRegistry& threads_;
  Log& log_;
  // A process that ends sooner is most likely a helper in a script, and stays silent.
  const int64_t silent_until_ns_ = MonotonicNanos() + kSecond;
  int64_t next_report_ns_ = silent_until_ns_;
  int64_t pause_ns_ = kSecond;

  std::mutex mutex_;
  Groups groups_{};
};

}  // namespace prof
