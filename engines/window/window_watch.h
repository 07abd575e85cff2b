// Opens and closes the recorder's gate at the calls of `begin` and `end`, and marks each window.
// Context: never in a signal handler; called as an Engine is. One at a time in a process.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <utility>

#include "engines/engine.h"
#include "engines/rate_limiter.h"
#include "engines/window/code_swap.h"

namespace prof {

struct WindowSettings {
  std::string begin;  // Either may be empty.
  std::string end;
  bool only_marks = false;
  bool is_safepoint = false;  // They are those of `ttsp`.
  bool in_jvm = false;
};

class WindowWatch {
 public:
  WindowWatch(WindowSettings settings, const EngineContext& context)
      : settings_(std::move(settings)), context_(context) {}
  WindowWatch(const WindowWatch&) = delete;
  WindowWatch& operator=(const WindowWatch&) = delete;
  ~WindowWatch() { Stop(); }

  // Needs private descriptors.
  Status Prepare();
  // Before the engines start, and after they stop. Stop() is idempotent.
  void Start();
  int64_t Tend(int64_t now_ns);
  void Stop();

  // For an engine's note; empty if it samples all the time.
  std::string Describe() const;

 private:
  static void OnCall(uintptr_t site) noexcept;
  void EndWindow(pid_t tid) noexcept;
  bool HasLibjvm() const;
  Status Install();
  StatusOr<CodeChange> ChangeFor(const char* option, const std::string& name) const;

  const WindowSettings settings_;
  const EngineContext& context_;
  std::atomic<uintptr_t> begin_site_{0};
  std::atomic<uintptr_t> end_site_{0};
  RateLimiter marks_;
  bool awaits_libjvm_ = false;
  bool is_installed_ = false;
  bool is_started_ = false;
};

}  // namespace prof
