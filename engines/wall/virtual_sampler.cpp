#include "engines/wall/virtual_sampler.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <utility>

#include "base/clock.h"
#include "base/published.h"
#include "engines/window/windowed_samples.h"
#include "host/fork.h"

namespace prof {
namespace {

constexpr size_t kThreadsPerLook = 64;
// After a look, this many times its cost must pass: 2% of a core.
constexpr int64_t kRestPerCost = 50;
constexpr int64_t kLongestLoweredRest = 2 * kSecond;

// By the time the VM is live, the sampler may be gone.
PROF_WIPED_AT_FORK Published<VirtualSampler> waiting_for_vm;

}  // namespace

void VirtualSampler::Start() {
  waiting_for_vm.Publish(this);
  context_.jvm.OnLive([](JNIEnv&) {
    const Published<VirtualSampler>::Borrow borrowed(waiting_for_vm);
    VirtualSampler* const sampler = borrowed.operator->();
    if (!borrowed || sampler->context_.jvm.virtual_layout() == nullptr ||
        sampler->is_started_.exchange(true))
      return;
    const Status status = sampler->thread_.Start("prof-virtual", Descriptors::kShared, [sampler] {
      sampler->context_.jvm.WithJni(
          [&](jvmtiEnv& jvmti, JNIEnv& jni) { sampler->Run(jvmti, jni); });
    });
    if (!status.ok())
      sampler->context_.log.Warn(
          absl::StrCat("wall misses unmounted virtual threads: ", status.message()));
  });
}

void VirtualSampler::Stop() {
  waiting_for_vm.Withdraw();
  stop_.Signal();
  thread_.Join();
}

void VirtualSampler::Run(jvmtiEnv& jvmti, JNIEnv& jni) {
  VirtualThreadList list(jvmti, jni);
  WindowedSamples windowed(context_.recorder.gate(), interval_ns_);
  bool has_warned = false;
  int64_t paid = times_.DueBy(MonotonicNanos());
  // The lesser of the last two counts, so that loading classes for the first is no reason to rest.
  int64_t last_cost_ns = 0;
  for (int64_t rested_ns = 0, is_last = 0; is_last == 0;) {
    is_last = stop_.WaitUntil(times_.TimeOf(std::max(paid, times_.DueBy(rested_ns)) + 1)) ? 1 : 0;
    const int64_t due = times_.DueBy(MonotonicNanos());
    windowed.Look(due);
    const int64_t intervals = windowed.Between(std::exchange(paid, due), due);
    windowed.Forget();
    if (intervals == 0 || !list.IsInUse()) continue;
    const int64_t began_ns = ReadClock(CLOCK_THREAD_CPUTIME_ID);
    const Status status = list.VisitSome(kThreadsPerLook, random_, [&](const auto& unmounted) {
      Record(jvmti, unmounted, intervals);
    });
    if (!status.ok() && !std::exchange(has_warned, true)) {
      context_.log.Warn(
          absl::StrCat("wall misses some unmounted virtual threads: ", status.message()));
    }
    const int64_t cost_ns = ReadClock(CLOCK_THREAD_CPUTIME_ID) - began_ns;
    const int64_t lowered_ns = std::min((slowdown_.load() - 1) * interval_ns_, kLongestLoweredRest);
    rested_ns = MonotonicNanos() + lowered_ns +
                kRestPerCost * std::min(cost_ns, std::exchange(last_cost_ns, cost_ns));
  }
}

void VirtualSampler::Record(jvmtiEnv& jvmti, const VirtualThreadList::Unmounted& unmounted,
                            int64_t intervals) {
  if ((blocked_only_ && unmounted.is_runnable) || !selection_.HasVirtual(unmounted.id)) return;
  const auto count = static_cast<uint32_t>(
      std::min(unmounted.stands_for * static_cast<double>(intervals) + random_.Fraction(),
               double{INT32_MAX}));
  const RawSample sample{
      .weight = static_cast<uint64_t>(count * interval_ns_),
      .count = count,
      .kind = EventKind::kWall,
      .state = unmounted.is_runnable ? ThreadState::kRunning : ThreadState::kBlocked,
      .is_in_window = true};
  context_.recorder.RecordUnmounted(sample, jvmti, unmounted.thread, unmounted.id);
}

}  // namespace prof
