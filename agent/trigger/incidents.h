// Holds a recording's batches back, and lets them through to the files only around the times when
// a trigger holds. docs/triggers.md has the rules.
// Context: allocates; never in a signal handler. Threads: the collector, except where noted.
#pragma once

#include <absl/functional/function_ref.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "agent/trigger/lookback.h"
#include "agent/trigger/trigger_watch.h"
#include "base/log.h"
#include "control/config.h"

namespace prof {

class Incidents {
 public:
  // Writing goes on for this long after a trigger last held, so that one that comes and goes does
  // not make a file each time.
  static constexpr int64_t kAftermath = 3 * kSecond;

  Incidents(std::vector<Trigger> triggers, int64_t lookback_ns, size_t memory_limit, Log& log)
      : watch_(std::move(triggers)), lookback_(lookback_ns, memory_limit), log_(log) {}

  // Gives `write` what is to be written now.
  void Add(Batch batch, absl::FunctionRef<void(const Batch&)> write);
  bool wants_new_ids() const { return lookback_.wants_new_ids(); }

  bool is_writing() const { return is_writing_; }
  // Then the caller may still add a snapshot, and must call End() and restart ids.
  bool is_over() const { return is_writing_ && now_ns_ >= write_until_ns_; }
  void End() { is_writing_ = false; }

  // Any thread. Has all up to the end of the next batch written.
  void WriteOnce() { wants_one_.store(true); }
  // Any thread.
  SharedBatches Held() const { return lookback_.Held(); }

 private:
  TriggerWatch watch_;
  Lookback lookback_;
  Log& log_;
  std::atomic<bool> wants_one_{false};
  bool is_writing_ = false;
  bool has_warned_ = false;
  int64_t now_ns_ = 0;
  int64_t write_until_ns_ = 0;
};

}  // namespace prof
