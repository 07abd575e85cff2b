#include "engines/lock/brief_wait.h"

#include <algorithm>

#include "base/clock.h"
#include "base/random.h"
#include "base/thread_local.h"

namespace prof {
namespace {

// A wait after so long a time without one is no part of a storm.
constexpr int64_t kQuietNs = 100 * kMillisecond;
// A thread is followed again once this many of its waits add up to the threshold.
constexpr int64_t kWaitsWorthFollowing = 4;

struct WaitHabit {
  int64_t last_end_ns = 0;
  int64_t last_length_ns = 0;
  int64_t length_before_ns = 0;
};
PROF_THREAD_LOCAL WaitHabit habit;

}  // namespace

void NoteWait(int64_t end_ns, int64_t length_ns) noexcept {
  habit = {end_ns, length_ns, habit.last_length_ns};
}

std::optional<BriefWait> BriefWait::Begin(int64_t raised_threshold_ns) noexcept {
  const int64_t usual_ns = std::min(habit.last_length_ns, habit.length_before_ns);
  if (usual_ns * kWaitsWorthFollowing >= raised_threshold_ns) return std::nullopt;
  const int64_t now_ns = MonotonicNanos();
  if (now_ns - habit.last_end_ns >= kQuietNs) return std::nullopt;
  return BriefWait{now_ns, raised_threshold_ns};
}

BriefWait::Outcome BriefWait::End() const noexcept {
  const int64_t now_ns = MonotonicNanos();
  const int64_t length_ns = now_ns - start_ns;
  NoteWait(now_ns, length_ns);
  return {length_ns, SampledWeight(length_ns, threshold_ns, Random(start_ns).Fraction())};
}

}  // namespace prof
