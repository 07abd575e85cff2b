// Keeps the books on what a recording costs, and has the engines keep to its budget.
// Context: never in a signal handler. Threads: the collector's.
#pragma once

#include <array>
#include <cstdint>

#include "agent/budget.h"
#include "agent/engine_set.h"
#include "base/log.h"
#include "engines/cost_meter.h"
#include "profile/cost.h"

namespace prof {

class CostKeeper {
 public:
  // How many samples of each kind the collector has handled, whatever their counts.
  using Records = std::array<uint64_t, kEventKindCount>;

  // With a `budget` of 0 it only measures.
  CostKeeper(double budget, CostMeter& meter, EngineSet& engines, Log& log);

  // Books the cost since the last call, and adjusts the rates if that is due.
  void Update(const Records& records);
  // What has been booked since the last call.
  Cost TakeCost();

  const Cost& total() const { return total_; }
  // Those in force.
  const Slowdowns& slowdowns() const { return budget_.slowdowns(); }

 private:
  // Totals so far.
  struct Reading {
    int64_t time_ns = 0;
    int64_t process_ns = 0;
    int64_t threads_ns = 0;
    int64_t switches = 0;  // Only under a budget.
    Cost in_host;          // Without threads and a basis.
    std::array<int64_t, kEventKindCount> engine_ns{};
    int64_t monitor_ns = 0;  // The part of `threads_ns` that is in `engine_ns` too.
    Records records{};
  };

  Reading Read(const Records& records) const;
  static Cost Between(const Reading& from, const Reading& to);
  void Review(const Reading& now);

  const double share_;
  CostMeter& meter_;
  EngineSet& engines_;
  Log& log_;
  Budget budget_{share_};
  Reading booked_ = Read({});
  Reading reviewed_ = booked_;
  Cost open_;
  Cost total_;
  bool has_warned_ = false;
};

}  // namespace prof
