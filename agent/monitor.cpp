#include "agent/monitor.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <utility>

#include "base/clock.h"
#include "host/proc_files.h"
#include "host/process_hooks.h"

namespace prof {
namespace {

// Listing a thread takes some microseconds.
constexpr int64_t kScanPausePerThread = 10 * kMillisecond;

}  // namespace

Status Monitor::Start(EngineSet& engines) {
  return thread_.Start("prof-monitor", Descriptors::kPrivate, [this, &engines] { Run(engines); });
}

void Monitor::Stop() {
  stopping_.store(true);
  wakeup_.Signal();
  thread_.Join();
}

void Monitor::Flush() {
  if (!thread_.running()) return;
  flushed_.WaitUntil(0);  // Forgets an answer that came too late.
  flush_wanted_.store(true);
  wakeup_.Signal();
  flushed_.WaitUntil(MonotonicNanos() + 200 * kMillisecond);
}

void Monitor::Run(EngineSet& engines) {
  int64_t next_look_ns = 0;
  int64_t look_period_ns = 50 * kMillisecond;
  FindThreads(MonotonicNanos());
  vitals_.BeginPeriod();
  while (!stopping_.load()) {
    if (flush_wanted_.exchange(false)) {
      engines.Flush(MonotonicNanos());
      vitals_.EndPeriod(/*is_last=*/false);
      threads_.RefreshNames();
      flushed_.Signal();
    }
    const int64_t now = MonotonicNanos();
    if (now >= next_look_ns) {
      FindThreads(now);
      if (look_period_ns == kSecond) EndIfHostIsGone();
      // More often at first: threads that were here before us may yet name themselves, and end
      // without telling us.
      if (look_period_ns < kSecond) threads_.RefreshNames();
      next_look_ns = now + look_period_ns;
      look_period_ns = std::min(2 * look_period_ns, kSecond);
    }
    wakeup_.WaitUntil(std::min({next_look_ns, engines.Tend(now), vitals_.Tend(now)}));
  }
  engines.Flush(MonotonicNanos());
  vitals_.EndPeriod(/*is_last=*/true);
  threads_.RefreshNames();
}

// The first look leaves time for the orderly end that follows pthread_exit.
void Monitor::EndIfHostIsGone() {
  const std::optional<int> status = StatusIfHostIsGone();
  if (std::exchange(host_was_gone_, status.has_value()) && status) EndProcessAs(*status);
}

void Monitor::FindThreads(int64_t now_ns) {
  // The hook reports nearly every thread, so a matching count nearly always means nothing is new.
  if (now_ns < next_full_scan_ns_ && CountThreads() == threads_.live_count() + OwnThreadCount()) {
    return;
  }
  next_full_scan_ns_ =
      now_ns + std::max<int64_t>(10 * kSecond, threads_.index_limit() * kScanPausePerThread);
  const bool listed = threads_.Scan();
  if ((listed && !threads_.overflowed()) || std::exchange(warned_, true)) return;
  log_.Warn(listed ? absl::StrCat("threads beyond the first ", ThreadRegistry::kCapacity - 1,
                                  " are not sampled")
                   : "cannot list /proc/self/task, so threads that were already running may go "
                     "unsampled and unnamed");
}

}  // namespace prof
