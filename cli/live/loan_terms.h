// What a lender of perf events opens for its target, and what it refuses. It may be root, and the
// target may be hostile. Context: reads /proc; never in a signal handler.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "base/perf_event.h"
#include "base/perf_lending.h"
#include "base/status.h"
#include "cli/attach/target.h"
#include "control/config.h"
#include "output/files.h"

namespace prof {

class LoanTerms {
 public:
  // Whether anything in `config` takes perf events.
  static bool TakesPerf(const Config& config);
  // For the event in `config`. Fails if we may not open it either.
  static StatusOr<std::unique_ptr<LoanTerms>> DrawUp(const Target& target, const Config& config);

  // Sets errno on failure.
  Descriptor Grant(const LoanRequest& request);

  // The one that it keeps open.
  int descriptor() const { return threads_.get(); }

 private:
  Status ChooseEvent(const Config& config);
  // Empty if the request asks for another event.
  std::optional<PerfSampling> SamplingFor(const LoanRequest& request) const;
  // 0 if it has no such thread.
  pid_t OuterId(pid_t inner_tid);
  Descriptor OpenThread(pid_t tid) const;

  // This folder, unlike a pid, never comes to mean another process.
  Descriptor threads_;
  std::string program_;  // Its auxiliary vector, which each exec makes anew.
  CounterName name_;
  PerfSampling sampling_{};           // It may point into the name.
  std::map<pid_t, pid_t> inner_ids_;  // By our ids for its threads.
};

}  // namespace prof
