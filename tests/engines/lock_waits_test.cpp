#include "engines/lock/lock_waits.h"

#include <atomic>
#include <cmath>
#include <map>
#include <thread>
#include <vector>

#include "base/clock.h"
#include "engines/probe/thread_viewer.h"
#include "tests/support/captured_log.h"
#include "tests/support/catch.h"

namespace prof {
namespace {

constexpr uintptr_t kLock = 0x1000;
// Above the ids that threads usually get, and in no registry: so they are never probed.
constexpr pid_t kFirst = 4'194'001;
constexpr pid_t kSecondHolder = 4'194'002;

pid_t ReadHolder(uintptr_t cookie) noexcept {
  return reinterpret_cast<std::atomic<pid_t>*>(cookie)->load();
}

void Spin(int64_t ns) {
  for (const int64_t end = MonotonicNanos() + ns; MonotonicNanos() < end;) {
  }
}

struct Charged {
  double ns = 0;
  double samples = 0;
};

struct Rig {
  explicit Rig(int64_t threshold_ns) : waits(EventKind::kLock, threshold_ns, context) {}

  LockWaits::Wait Begin() {
    return waits.Begin(kLock, ReadHolder, reinterpret_cast<uintptr_t>(&holder));
  }
  double End(const LockWaits::Wait& wait) {
    const std::optional<RawSample> sample = waits.End(wait);
    return sample ? static_cast<double>(sample->weight) : 0;
  }
  // Waits for the monitor's next look, and takes it.
  int64_t Look() {
    const int64_t due = waits.Tend(MonotonicNanos());
    if (due == INT64_MAX) return due;
    std::this_thread::sleep_for(std::chrono::nanoseconds(due - MonotonicNanos()));
    return waits.Tend(MonotonicNanos());
  }
  std::map<pid_t, Charged> Drain() {
    std::map<pid_t, Charged> by_holder;
    buffer.Drain([&](const StoredSample& stored) {
      if (stored.broken || stored.sample.kind != EventKind::kLockHolder) FAIL("a bad sample");
      Charged& charged = by_holder[static_cast<pid_t>(stored.sample.tid)];
      charged.ns += static_cast<double>(stored.sample.weight);
      ++charged.samples;
    });
    return by_holder;
  }

  CapturedLog log;
  Modules modules;
  ThreadRegistry threads;
  Jvm jvm{modules, threads, log};
  StackWalker walker{modules, jvm, {}, log};
  Wakeup filling;
  Wakeup monitor;
  SampleBuffer buffer{size_t{8} << 20, 16, filling};
  SampleRecorder recorder{buffer, walker, threads};
  LiveTickets tickets{16};
  ThreadViewer viewer{context, 0};
  CostMeter costs;
  EngineContext context{threads, modules, jvm, recorder, viewer, tickets, monitor, log, 7, costs};
  LockWaits waits;
  std::atomic<pid_t> holder{kFirst};
};

TEST_CASE("Short waits are sampled without bias, and wake the monitor only once") {
  constexpr int64_t kThreshold = 100 * kMicrosecond;
  Rig rig(kThreshold);
  double least = 0;
  double most = 0;
  double recorded = 0;
  int wakeups = 0;
  for (int i = 0; i < 20'000; ++i) {
    const LockWaits::Wait wait = rig.Begin();
    Spin(10 * kMicrosecond);
    least += static_cast<double>(MonotonicNanos() - wait.start_ns);
    recorded += rig.End(wait);
    most += static_cast<double>(MonotonicNanos() - wait.start_ns);
    wakeups += rig.monitor.WaitUntil(0) ? 1 : 0;
  }
  const double margin = 5 * std::sqrt(most * kThreshold);
  CHECK(recorded > least - margin);
  CHECK(recorded < most + margin);
  CHECK(wakeups == 1);
  std::map<pid_t, Charged> charged = rig.Drain();
  CHECK(charged[kFirst].ns + charged[0].ns == recorded);
  CHECK(charged[kFirst].samples <= recorded / kThreshold);
}

TEST_CASE("The monitor looks only while there are waits, and once for all of a lock's waiters") {
  Rig rig(kSecond);
  CHECK(rig.waits.Tend(MonotonicNanos()) == INT64_MAX);
  const LockWaits::Wait waits[] = {rig.Begin(), rig.Begin(), rig.Begin()};
  CHECK(rig.monitor.WaitUntil(0));
  CHECK(rig.Look() != INT64_MAX);
  const Charged charged = rig.Drain()[kFirst];
  CHECK(charged.samples == 1);
  CHECK(charged.ns >= 3 * kMillisecond);

  for (const LockWaits::Wait& wait : waits) rig.End(wait);
  CHECK(rig.Look() == INT64_MAX);
  rig.End(rig.Begin());
  CHECK(rig.monitor.WaitUntil(0));
}

TEST_CASE("A long wait is shared among the holders that the monitor saw") {
  Rig rig(0);
  const LockWaits::Wait wait = rig.Begin();
  rig.Look();
  const double first_ns = rig.Drain()[kFirst].ns;
  rig.holder = kSecondHolder;
  rig.Look();
  Spin(kMillisecond);
  const double waited_ns = rig.End(wait);

  std::map<pid_t, Charged> later = rig.Drain();
  CHECK(first_ns > 0);
  CHECK(later[kFirst].ns == 0);
  CHECK(later[kSecondHolder].ns > 0);
  CHECK(first_ns + later[kSecondHolder].ns + later[0].ns == waited_ns);
}

TEST_CASE("Without the monitor, a holder is not blamed once another waiter has the lock") {
  Rig rig(0);
  double first_at_most = 0;
  double variance = 0;
  for (int i = 0; i < 1000; ++i) {
    rig.holder = kFirst;
    const LockWaits::Wait loser = rig.Begin();
    const LockWaits::Wait winner = rig.Begin();
    rig.holder = kSecondHolder;
    const double won_ns = rig.End(winner);
    const auto held_ns = static_cast<double>(MonotonicNanos() - loser.start_ns);
    Spin(200 * kMicrosecond);
    first_at_most += won_ns + held_ns;
    variance += held_ns * rig.End(loser) + won_ns * 100 * kMicrosecond;
  }
  std::map<pid_t, Charged> charged = rig.Drain();
  CHECK(charged[kFirst].ns < first_at_most + 8 * std::sqrt(variance));
  CHECK(charged[kSecondHolder].samples > 500);
}

TEST_CASE("Waits beyond the table's capacity still count for waiter and holder") {
  Rig rig(0);
  std::vector<LockWaits::Wait> waits(LockWaits::kCapacity + 100);
  for (LockWaits::Wait& wait : waits) wait = rig.Begin();
  rig.Look();
  Spin(kMillisecond);
  double waited_ns = 0;
  for (const LockWaits::Wait& wait : waits) waited_ns += rig.End(wait);
  std::map<pid_t, Charged> charged = rig.Drain();
  CHECK(charged[kFirst].ns + charged[0].ns == waited_ns);
  CHECK(rig.Look() == INT64_MAX);
}

}  // namespace
}  // namespace prof
