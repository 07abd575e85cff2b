// Whether a window between `begin` and `end` is open, and for how long windows have been.
// Context: safe in a signal handler. Threads: any. Times are on the monotonic clock.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>

namespace prof {

class WindowGate {
 public:
  // Before any engine starts. Otherwise samples are taken whether or not a window is open.
  void Enforce() noexcept { is_enforced_ = true; }
  bool is_enforced() const noexcept { return is_enforced_; }

  // These do nothing if it is so already, or another thread is just changing it.
  void Open() noexcept;
  // Gives the window's start.
  std::optional<int64_t> Close() noexcept;

  bool TakesSamples() const noexcept { return !is_enforced_ || (state_.load() & kOpen) != 0; }
  // A clock that runs only in windows.
  int64_t OpenNanos(int64_t now_ns) const noexcept;
  // One that runs only while no samples are taken.
  int64_t ShutNanos() const noexcept;
  // The time in windows since then, as far as the last kRemembered of them go.
  int64_t OpenSince(int64_t since_ns, int64_t now_ns) const noexcept;

 private:
  static constexpr size_t kRemembered = 512;
  static constexpr int64_t kOpen = 1;
  static constexpr int64_t kChanging = 2;
  static constexpr int kFlagBits = 2;

  struct Past {
    std::atomic<int64_t> start_ns{0};
    std::atomic<int64_t> end_ns{0};
  };

  // The time in `state_`, if it had the flags `from` and is now this thread's to change.
  std::optional<int64_t> Claim(int64_t from) noexcept;

  bool is_enforced_ = false;
  // Above the flags is whichever of the two clocks stands still.
  std::atomic<int64_t> state_{0};
  std::atomic<int64_t> start_ns_{0};
  std::atomic<uint64_t> ended_{0};
  std::array<Past, kRemembered> past_;
};

}  // namespace prof
