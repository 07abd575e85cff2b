#include "agent/cost_keeper.h"

#include <absl/strings/str_cat.h>
#include <sys/resource.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/clock.h"
#include "engines/signal_price.h"
#include "host/own_thread.h"
#include "output/cost_text.h"

namespace prof {
namespace {

// Shorter stretches say too little. Reviews come with batches, and so at least once a second.
constexpr int64_t kShortestReview = 250 * kMillisecond;
// What our threads take beyond this for each sample is not the samples' doing.
constexpr double kMostPerRecordNs = 100 * kMicrosecond;
constexpr int kReviewsBeforeWarning = 10;

}  // namespace

CostKeeper::CostKeeper(double budget, CostMeter& meter, EngineSet& engines, Log& log)
    : share_(budget), meter_(meter), engines_(engines), log_(log) {}

CostKeeper::Reading CostKeeper::Read(const Records& records) const {
  Reading now{.time_ns = MonotonicNanos(),
              .process_ns = ReadClock(CLOCK_PROCESS_CPUTIME_ID),
              .threads_ns = OwnThreadsCpuNanos(),
              .records = records};
  if (rusage usage{}; share_ > 0 && getrusage(RUSAGE_SELF, &usage) == 0)
    now.switches = usage.ru_nvcsw + usage.ru_nivcsw;
  const SignalPrices prices = KnownSignalPrices();
  for (size_t kind = 0; kind < kEventKindCount; ++kind) {
    const CostMeter::Account& account = meter_.Of(static_cast<EventKind>(kind));
    const int64_t handlers_ns = account.handlers_ns.load();
    const int64_t hooks_ns = account.hooks_ns.load();
    const int64_t monitor_ns = account.monitor_ns.load();
    const int64_t kernel_ns = account.plain_signals.load() * prices.plain_ns +
                              account.clock_signals.load() * prices.perf_clock_ns +
                              account.perf_switches.load() * prices.perf_switch_ns;
    now.in_host.handlers_ns += handlers_ns;
    now.in_host.hooks_ns += hooks_ns;
    now.in_host.kernel_ns += kernel_ns;
    now.monitor_ns += monitor_ns;
    now.engine_ns[kind] = handlers_ns + hooks_ns + kernel_ns + monitor_ns;
  }
  return now;
}

Cost CostKeeper::Between(const Reading& from, const Reading& to) {
  const int64_t basis_ns = std::max(to.time_ns - from.time_ns, to.process_ns - from.process_ns);
  return {
      .handlers_ns = to.in_host.handlers_ns - from.in_host.handlers_ns,
      .kernel_ns = to.in_host.kernel_ns - from.in_host.kernel_ns,
      .hooks_ns = to.in_host.hooks_ns - from.in_host.hooks_ns,
      .threads_ns = static_cast<uint64_t>(std::max<int64_t>(to.threads_ns - from.threads_ns, 0)),
      .basis_ns = static_cast<uint64_t>(basis_ns)};
}

void CostKeeper::Update(const Records& records) {
  const Reading now = Read(records);
  Cost cost = Between(std::exchange(booked_, now), now);
  for (size_t kind = 0; kind < kEventKindCount; ++kind) {
    if (budget_.slowdowns()[kind] > 1) cost.slowdowns[kind] = budget_.slowdowns()[kind];
  }
  open_ += cost;
  total_ += cost;
  if (share_ > 0 && now.time_ns - reviewed_.time_ns >= kShortestReview) Review(now);
}

void CostKeeper::Review(const Reading& now) {
  const Reading last = std::exchange(reviewed_, now);
  const Cost cost = Between(last, now);
  const auto count = [](const Records& records) {
    return static_cast<double>(std::accumulate(records.begin(), records.end(), uint64_t{0}));
  };
  // Naming, writing and pushing are shared out by the number of samples.
  const double shared_ns =
      static_cast<double>(cost.threads_ns) - static_cast<double>(now.monitor_ns - last.monitor_ns);
  const double per_record_ns = std::clamp(
      shared_ns / std::max(count(now.records) - count(last.records), 1.0), 0.0, kMostPerRecordNs);

  Budget::Spending spending{.total = cost.ShareOf(cost.total_ns())};
  for (size_t kind = 0; kind < kEventKindCount; ++kind) {
    const double ns = static_cast<double>(now.engine_ns[kind] - last.engine_ns[kind]) +
                      static_cast<double>(now.records[kind] - last.records[kind]) * per_record_ns;
    spending.by_engine[static_cast<size_t>(kKindSpecs[kind].engine)] +=
        ns / static_cast<double>(cost.basis_ns);
  }
  for (const EngineInfo& engine : engines_.infos()) {
    if (engine.kind != EventKind::kCpu || engine.name != "perf") continue;
    spending.surcharges[static_cast<size_t>(engine.kind)] =
        cost.ShareOf((now.switches - last.switches) * KnownSignalPrices().perf_switch_ns);
  }
  budget_.Review(spending, engines_.most_slowdowns());
  engines_.SlowDown(budget_.slowdowns());
  if (budget_.helpless_reviews() >= kReviewsBeforeWarning && !std::exchange(has_warned_, true)) {
    log_.Warn(absl::StrCat("the budget of ", Percentage(share_), " cannot be held: the cost is ",
                           DescribeCost(cost), ", and lower rates would not change that"));
  }
}

Cost CostKeeper::TakeCost() { return std::exchange(open_, {}); }

}  // namespace prof
