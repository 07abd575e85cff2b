// Measures the process's vital signs, and its neighbours', and holds them for the next batch.
// Context: never in a signal handler. Threads: AddTo() on the collector, the rest on the monitor.
// When full: while no batch takes them, further readings are left out.
#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

#include "agent/context/cpu_quota.h"
#include "agent/context/heap_gauge.h"
#include "agent/context/neighbour_watch.h"
#include "control/config.h"
#include "profile/batch.h"

namespace prof {

class VitalsKeeper {
 public:
  VitalsKeeper(const Config& config, const Jvm& jvm);

  void BeginPeriod();
  // Begins the next. Only the last may be very short; otherwise such a one goes on.
  void EndPeriod(bool is_last);
  // Returns when it next wants to run, on the monotonic clock.
  int64_t Tend(int64_t now_ns);

  void AddTo(Batch& batch);

 private:
  // Each since some fixed time.
  struct Totals {
    int64_t time_ns = 0;
    int64_t user_ns = kNotKnown;
    int64_t system_ns = kNotKnown;
    int64_t machine_busy_ns = kNotKnown;
    int64_t machine_ns = kNotKnown;
    int64_t throttled_ns = kNotKnown;
  };

  Totals ReadTotals() const;
  int64_t ReadThrottled() const;
  void FindQuota();
  int64_t CapacityIn(int64_t length_ns) const;

  HeapGauge heap_;
  std::optional<NeighbourWatch> neighbour_watch_;
  std::optional<CpuQuota> quota_;
  int64_t next_quota_look_ns_ = 0;
  Totals began_;

  std::mutex mutex_;  // Guards these two, whose times are on the monotonic clock.
  std::vector<Vitals> vitals_;
  std::vector<Neighbour> neighbours_;
};

}  // namespace prof
