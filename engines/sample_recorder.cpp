#include "engines/sample_recorder.h"

#include <sys/auxv.h>

#include <algorithm>
#include <csignal>

#include "base/clock.h"
#include "host/fault_guard.h"

namespace prof {
namespace {

void Stamp(RawSample& sample, ThreadRecord& thread) noexcept {
  sample.time_ns = MonotonicNanos();
  sample.tid = thread.tid.load(std::memory_order_relaxed);
  thread.NoteSampled();
}

// The host chose the size of an alternate stack with only its own handlers in mind.
bool IsSignalStackNearlyFull(const ucontext_t& context) noexcept {
  const auto here = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  const uintptr_t room = here - reinterpret_cast<uintptr_t>(context.uc_stack.ss_sp);
  if (room >= context.uc_stack.ss_size) return false;
  // The walk itself, and the kernel's frame for a fault in one of its reads.
  return room < 3584 + std::max<uintptr_t>(getauxval(AT_MINSIGSTKSZ), 3584);
}

}  // namespace

void SampleRecorder::RecordInterrupted(RawSample sample, ThreadRecord& thread, ucontext_t& context,
                                       std::span<const uint64_t> kernel_pcs) noexcept {
  if (IsSignalStackNearlyFull(context)) {
    return RecordUnsampled(sample, thread, "[unsampled: signal stack too small]");
  }
  Stamp(sample, thread);
  AdmitFaults(context);
  buffer_.Record(sample, [&](FrameList& frames) {
    for (size_t i = 0; i < kernel_pcs.size(); ++i) {
      // All but the leaf are return addresses, which may lie past the end of their function.
      if (!frames.Add({kernel_pcs[i] - (i == 0 ? 0 : 1), 0, RawFrameKind::kKernel})) return;
    }
    walker_.Walk(context, &thread, frames);
  });
}

void SampleRecorder::RecordUnsampled(RawSample sample, ThreadRecord& thread,
                                     const char* literal) noexcept {
  Stamp(sample, thread);
  buffer_.Record(sample, [&](FrameList& frames) { frames.EndBroken(literal); });
}

}  // namespace prof
