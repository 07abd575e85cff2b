#include "engines/sample_recorder.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/clock.h"
#include "host/fault_guard.h"
#include "host/side_stack.h"
#include "host/signal_stack.h"

namespace prof {
namespace {

void AddJvmtiFrames(jvmtiEnv& jvmti, FrameList& frames) noexcept {
  static_assert(sizeof(jvmtiFrameInfo) == sizeof(RawFrame), "frames are converted in place");
  const std::span<RawFrame> scratch = frames.unused();
  jint count = 0;
  if (jvmti.GetStackTrace(nullptr, 0, static_cast<jint>(scratch.size()),
                          reinterpret_cast<jvmtiFrameInfo*>(scratch.data()),
                          &count) != JVMTI_ERROR_NONE) {
    return frames.EndBroken("[broken: the JVM gave no stack]");
  }
  for (const RawFrame& slot : scratch.first(count)) {
    jvmtiFrameInfo frame{};
    memcpy(&frame, static_cast<const void*>(&slot), sizeof frame);
    const auto bci = static_cast<uint32_t>(std::max<jlocation>(frame.location, 0));
    if (!frames.Add(
            {reinterpret_cast<uintptr_t>(frame.method), bci, RawFrameKind::kJavaMethodId})) {
      return;
    }
  }
}

// A virtual thread's older frames may be in the heap, where only the VM can read them. Its list
// lacks the carrier's frames, which are kept so that the stack merges with those walked whole.
void FillInFrozenFrames(jvmtiEnv& jvmti, FrameList& frames) noexcept {
  const std::span<const RawFrame> walked = frames.frames();
  const auto gap = std::find_if(walked.begin(), walked.end(), [](const RawFrame& frame) {
    return frame.kind == RawFrameKind::kSynthetic &&
           strcmp(reinterpret_cast<const char*>(frame.address), "[frozen frames]") == 0;
  });
  std::array<RawFrame, 24> carrier;
  if (gap == walked.end() || frames.broken() || walked.end() - gap > std::ssize(carrier)) return;
  const std::span kept(carrier.begin(), std::copy(gap + 1, walked.end(), carrier.begin()));
  frames.RewindTo(0);
  AddJvmtiFrames(jvmti, frames);
  if (frames.broken()) return;
  for (const RawFrame& frame : kept) {
    if (!frames.Add(frame)) return;
  }
}

}  // namespace

void SampleRecorder::RecordInterrupted(RawSample sample, ThreadRecord& thread, ucontext_t& context,
                                       std::span<const uint64_t> kernel_pcs) noexcept {
  if (marks_.cpu) sample.cpu = static_cast<int16_t>(sched_getcpu());
  if (marks_.scheduling_policy) {
    sample.scheduling_policy = static_cast<int8_t>(sched_getscheduler(0) & ~SCHED_RESET_ON_FORK);
  }
  if (!HasRoomToWalk(context)) {
    return RecordUnsampled(sample, thread, "[unsampled: signal stack too small]");
  }
  if (!FaultsAreGuarded()) return RecordUnsampled(sample, thread, kUnguardedFrame);
  AdmitFaults(context);
  Record(sample, thread.tid.load(), [&](FrameList& frames) {
    if (walker_.settings().show_pc) {
      const uintptr_t pc = kernel_pcs.empty() ? Registers::FromContext(context).pc() : kernel_pcs[0];
      if (!frames.Add({pc, 0, RawFrameKind::kAddress})) return;
    }
    for (size_t i = 0; i < kernel_pcs.size(); ++i) {
      // All but the leaf are return addresses, which may lie past the end of their function.
      if (!frames.Add({kernel_pcs[i] - (i == 0 ? 0 : 1), 0, RawFrameKind::kKernel})) return;
    }
    walker_.Walk(context, &thread, frames);
  });
}

void SampleRecorder::RecordHooked(RawSample sample, uintptr_t hooked) noexcept {
  // This frame stays as it is while the side stack is in use, so the walk can start from it.
  const Registers registers = Registers::Here();
  const ThreadRecord* const thread = threads_.Current();
  const bool is_native = thread != nullptr && thread->jni_env.load() == 0;
  const auto record = [&] {
    Record(sample, CurrentTid(), [&](FrameList& frames) {
      if (!frames.Add({hooked, 0, RawFrameKind::kNative})) return;
      if (!FaultsAreGuarded()) return frames.EndBroken(kUnguardedFrame);
      if (!is_native) return walker_.WalkFromHook(thread, frames);
      walker_.WalkBlocked(registers, *thread, frames);
    });
  };
  if (is_native) return RunHookAside(record);
  const FaultsAdmitted faults_admitted;  // The JVM keeps room for native code on its stacks.
  record();
}

void SampleRecorder::RecordJava(RawSample sample, absl::string_view class_name,
                                jvmtiEnv* jvmti) noexcept {
  // Java threads never block faults: the JVM needs them too.
  const auto walk = [&](FrameList& frames) {
    const bool walked = walker_.WalkJava(threads_.Current(), frames);
    if (jvmti != nullptr) (walked ? FillInFrozenFrames : AddJvmtiFrames)(*jvmti, frames);
    if (frames.size() == 0) static_cast<void>(frames.Add(RawFrame::Synthetic("[no Java frames]")));
  };
  Record(sample, CurrentTid(), walk, class_name);
}

void SampleRecorder::RecordUnsampled(RawSample sample, ThreadRecord& thread,
                                     const char* literal) noexcept {
  Record(sample, thread.tid.load(), [&](FrameList& frames) { frames.EndBroken(literal); });
}

void SampleRecorder::Record(RawSample sample, pid_t tid, absl::FunctionRef<void(FrameList&)> walk,
                            absl::string_view class_name) noexcept {
  if (sample.time_ns == 0) sample.time_ns = MonotonicNanos();
  sample.tid = tid;
  for (const pid_t named : {tid, static_cast<pid_t>(sample.holder_tid)}) {
    if (ThreadRecord* const thread = threads_.Of(named)) thread->NoteSampled();
  }
  buffer_.Record(sample, walk, class_name);
}

}  // namespace prof
