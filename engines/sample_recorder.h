// The way from an engine into the sample buffer: adds the thread, the stack, and if unset the time
// and the labels. It leaves out what is outside a window, and drops what is over a rate limit.
// Context: RecordJava() is for the JVM's callbacks; all else is safe in a signal handler or hook,
// apart from errno. Threads: any.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/strings/string_view.h>
#include <jvmti.h>
#include <ucontext.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <span>

#include "engines/rate_limiter.h"
#include "engines/window/window_gate.h"
#include "host/thread_registry.h"
#include "profile/sample_buffer.h"
#include "stacks/stack_walker.h"

namespace prof {

// Appends the frames of a virtual thread that has no carrier. Calls the VM.
void AddUnmountedFrames(jvmtiEnv& jvmti, jthread thread, FrameList& frames) noexcept;

class SampleRecorder {
 public:
  // What RecordInterrupted adds to a sample.
  struct Marks {
    bool cpu;
    bool scheduling_policy;
  };

  SampleRecorder(SampleBuffer& buffer, const StackWalker& walker, const ThreadRegistry& threads,
                 Marks marks = {})
      : buffer_(buffer), walker_(walker), threads_(threads), marks_(marks) {}

  WindowGate& gate() noexcept { return gate_; }
  // These are set before any engine starts.
  RateLimiter& LimiterOf(EventKind kind) noexcept { return limiters_[static_cast<size_t>(kind)]; }
  RateLimiter& span_limiter() noexcept { return span_limiter_; }
  // The samples that a limit has dropped so far.
  uint64_t LimitedOf(size_t kind) const noexcept { return limited_[kind].load(); }

  // Whether the sample is to be recorded. Each of the methods below asks, unless the engine has
  // done so, as it must before it takes a ticket.
  bool Admit(RawSample& sample) noexcept;

  // From a signal handler, for the calling thread. `kernel_pcs`, leaf first, go on top.
  void RecordInterrupted(RawSample sample, ThreadRecord& thread, ucontext_t& context,
                         std::span<const uint64_t> kernel_pcs = {}) noexcept;

  // From a hook, for the calling thread. The function at `hooked` goes on top, in place of our
  // frames.
  void RecordHooked(RawSample sample, uintptr_t hooked) noexcept;

  // From a JVMTI callback or a native method, for the calling thread: its Java frames alone, under
  // `class_name`, which is spelt as "java/lang/String" or "[B". With no `jvmti` it never calls the
  // VM.
  void RecordJava(RawSample sample, absl::string_view class_name, jvmtiEnv* jvmti) noexcept;

  // For a virtual thread that has no carrier. Calls the VM.
  void RecordUnmounted(RawSample sample, jvmtiEnv& jvmti, jthread thread,
                       int64_t virtual_id) noexcept;

  // For weight that has no stack. `literal` says why, as "[unsampled: reason]".
  void RecordUnsampled(RawSample sample, ThreadRecord& thread, const char* literal) noexcept;

  // For any thread, with frames from `walk`. With a `tid` of 0 the thread is unknown.
  void Record(RawSample sample, pid_t tid, absl::FunctionRef<void(FrameList&)> walk,
              absl::string_view class_name = {}) noexcept;

  // For one that ends now. With a `tid` of 0 it is no thread's.
  void RecordEpisode(EpisodeKind kind, int64_t start_ns, pid_t tid) noexcept;
  void DropEpisode() noexcept { buffer_.Drop({.is_span = true}); }

  // What any thread is working on now.
  Work WorkOf(const ThreadRecord& thread) const noexcept;
  static Work WorkOfUnmounted(int64_t virtual_id) noexcept;

  const StackWalker& walker() const noexcept { return walker_; }

 private:
  bool CutToWindows(RawSample& sample) const noexcept;

  SampleBuffer& buffer_;
  const StackWalker& walker_;
  const ThreadRegistry& threads_;
  const Marks marks_;
  WindowGate gate_;
  std::array<RateLimiter, kEventKindCount> limiters_;
  RateLimiter span_limiter_;
  std::array<std::atomic<uint64_t>, kEventKindCount> limited_{};
};

}  // namespace prof
