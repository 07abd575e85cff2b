// Keeps at most so many events in each second, from all through that second.
// Context: safe in a signal handler. Threads: any, once the limit is set.
//
// Events are thinned at random, which keeps their proportions, by how many the last second had or
// this one is heading for. A quarter of the limit is free at a second's start, and the rest by
// degrees.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "base/clock.h"
#include "base/random.h"

namespace prof {

class RateLimiter {
 public:
  // Seconds count from `now_ns`.
  void Limit(uint32_t per_second, int64_t now_ns) noexcept {
    limit_ = per_second;
    origin_ns_ = now_ns;
  }
  // 0 if there is none.
  uint32_t limit() const noexcept { return limit_; }

  bool Keeps(int64_t now_ns) noexcept {
    const auto second = static_cast<uint64_t>(now_ns - origin_ns_) / kSecond;
    uint64_t kept = kept_.load();
    while (kept >> 32 < second) {
      if (!kept_.compare_exchange_weak(kept, second << 32)) continue;
      const uint64_t offered = offered_.exchange(0);
      last_offered_.store(kept >> 32 == second - 1 ? offered : 0);
      kept = second << 32;
    }
    const auto elapsed_ns = static_cast<uint64_t>(now_ns - origin_ns_) % kSecond;
    const uint64_t allowed = 1 + limit_ * (kSecond + 3 * elapsed_ns) / (4 * kSecond);
    const uint64_t serial = offered_.fetch_add(1, std::memory_order_relaxed);
    const uint64_t expected = std::max(last_offered_.load(std::memory_order_relaxed),
                                       serial < allowed ? 0 : serial * kSecond / (elapsed_ns + 1));
    if (expected > limit_ && Random(serial << 32 ^ now_ns).Next() % expected >= limit_)
      return false;
    while (kept >> 32 == second && static_cast<uint32_t>(kept) < allowed) {
      if (kept_.compare_exchange_weak(kept, kept + 1)) return true;
    }
    return false;
  }

 private:
  uint32_t limit_ = 0;
  int64_t origin_ns_ = 0;
  std::atomic<uint64_t> kept_{0};  // The second, above its count.
  std::atomic<uint64_t> offered_{0};
  std::atomic<uint64_t> last_offered_{0};
};

}  // namespace prof
