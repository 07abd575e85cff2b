#include "engines/window/window_gate.h"

#include <algorithm>

#include "base/clock.h"

namespace prof {

std::optional<int64_t> WindowGate::Claim(int64_t from) noexcept {
  int64_t state = state_.load();
  if ((state & (kOpen | kChanging)) != from ||
      !state_.compare_exchange_strong(state, state | kChanging)) {
    return std::nullopt;
  }
  return state >> kFlagBits;
}

void WindowGate::Open() noexcept {
  const std::optional<int64_t> open_ns = Claim(0);
  if (!open_ns) return;
  const int64_t now_ns = MonotonicNanos();
  start_ns_.store(now_ns, std::memory_order_relaxed);
  state_.store((now_ns - *open_ns) << kFlagBits | kOpen, std::memory_order_release);
}

std::optional<int64_t> WindowGate::Close() noexcept {
  const std::optional<int64_t> shut_ns = Claim(kOpen);
  if (!shut_ns) return std::nullopt;
  const int64_t now_ns = MonotonicNanos();
  const int64_t start_ns = start_ns_.load();
  Past& past = past_[ended_.load() % kRemembered];
  past.start_ns.store(start_ns, std::memory_order_relaxed);
  past.end_ns.store(now_ns, std::memory_order_relaxed);
  ended_.fetch_add(1);
  state_.store((now_ns - *shut_ns) << kFlagBits, std::memory_order_release);
  return start_ns;
}

int64_t WindowGate::OpenNanos(int64_t now_ns) const noexcept {
  const int64_t state = state_.load();
  return (state & kOpen) != 0 ? now_ns - (state >> kFlagBits) : state >> kFlagBits;
}

int64_t WindowGate::ShutNanos() const noexcept {
  if (!is_enforced_) return 0;
  const int64_t state = state_.load();
  return (state & kOpen) != 0 ? state >> kFlagBits : MonotonicNanos() - (state >> kFlagBits);
}

int64_t WindowGate::OpenSince(int64_t since_ns, int64_t now_ns) const noexcept {
  int64_t total_ns = 0;
  // Each window is cut at the start of the one after it, in case that one is seen twice.
  const auto add = [&](int64_t start_ns, int64_t end_ns) {
    total_ns += std::max<int64_t>(std::min(end_ns, now_ns) - std::max(start_ns, since_ns), 0);
    now_ns = std::min(now_ns, start_ns);
  };
  if ((state_.load() & kOpen) != 0) add(start_ns_.load(), now_ns);
  const uint64_t ended = ended_.load();
  for (uint64_t back = 1; back <= std::min<uint64_t>(ended, kRemembered) && now_ns > since_ns;
       ++back) {
    const Past& past = past_[(ended - back) % kRemembered];
    add(past.start_ns.load(), past.end_ns.load());
  }
  return total_ns;
}

}  // namespace prof
