#include "engines/sample_recorder.h"

#include <sched.h>

#include <algorithm>
#include <cstring>

#include "base/clock.h"
#include "host/fault_guard.h"
#include "host/jvm_memory.h"
#include "host/side_stack.h"
#include "host/signal_stack.h"
#include "profile/contexts.h"

namespace prof {
namespace {

constexpr char kNoStack[] = "[broken: the JVM gave no stack]";

// `given` may be the list's own unused part.
void AddConverted(std::span<const jvmtiFrameInfo> given, FrameList& frames) noexcept {
  for (const jvmtiFrameInfo& slot : given) {
    jvmtiFrameInfo frame{};
    memcpy(&frame, &slot, sizeof frame);
    const auto bci = static_cast<uint32_t>(std::max<jlocation>(frame.location, 0));
    if (!frames.Add({reinterpret_cast<uintptr_t>(frame.method), bci, RawFrameKind::kJavaMethodId}))
      return;
  }
}

void AddOwnFrames(jvmtiEnv& jvmti, FrameList& frames) noexcept {
  static_assert(sizeof(jvmtiFrameInfo) == sizeof(RawFrame), "frames are converted in place");
  auto* const scratch = reinterpret_cast<jvmtiFrameInfo*>(frames.unused().data());
  // Given a null thread, JDK 21 would hold up all virtual threads, which can deadlock.
  jthread self = nullptr;
  jvmti.GetCurrentThread(&self);
  jint count = 0;
  if (jvmti.GetStackTrace(self, 0, static_cast<jint>(frames.unused().size()), scratch, &count) !=
      JVMTI_ERROR_NONE) {
    return frames.EndBroken(kNoStack);
  }
  AddConverted(std::span(scratch, count), frames);
}

// The VM can read frames in the heap where we cannot.
void FillInFrozenFrames(jvmtiEnv& jvmti, FrameList& frames) noexcept {
  if (frames.size() == 0 || frames.frames().back() != RawFrame::Synthetic(kFrozenFrames)) return;
  frames.RewindTo(0);
  AddOwnFrames(jvmti, frames);
}

}  // namespace

void AddUnmountedFrames(jvmtiEnv& jvmti, jthread thread, FrameList& frames) noexcept {
  // On JDK 21, GetStackTrace would take a safepoint, and so would a longer list.
  JvmtiMemory<jvmtiStackInfo> stack(jvmti);
  if (jvmti.GetThreadListStackTraces(1, &thread, static_cast<jint>(frames.unused().size()),
                                     stack.out()) != JVMTI_ERROR_NONE ||
      stack.get() == nullptr) {
    return frames.EndBroken(kNoStack);
  }
  AddConverted(std::span(stack.get()->frame_buffer, stack.get()->frame_count), frames);
}

Work SampleRecorder::WorkOf(const ThreadRecord& thread) const noexcept {
  Work work = WorkOfUnmounted(FaultsAreGuarded() ? walker_.VirtualThreadOn(thread) : 0);
  const Contexts* const contexts = ContextsIfUsed();
  // Native code can label only the carrier.
  if (contexts != nullptr && work.context == ThreadContext{})
    work.context = contexts->directory.ContextOf(thread.tid.load());
  return work;
}

Work SampleRecorder::WorkOfUnmounted(int64_t virtual_id) noexcept {
  const Contexts* const contexts = virtual_id != 0 ? ContextsIfUsed() : nullptr;
  return {contexts != nullptr ? contexts->directory.ContextOf(VirtualOwner(virtual_id))
                              : ThreadContext{},
          virtual_id};
}

bool SampleRecorder::CutToWindows(RawSample& sample) const noexcept {
  if (sample.is_in_window || sample.is_span || sample.kind == EventKind::kNativeFree) return true;
  const bool is_wait = sample.kind == EventKind::kLock || sample.kind == EventKind::kNativeLock;
  if (!is_wait || sample.size == 0) return gate_.TakesSamples();
  const int64_t now_ns = MonotonicNanos();
  const int64_t inside_ns = gate_.OpenSince(now_ns - static_cast<int64_t>(sample.size), now_ns);
  const double share = static_cast<double>(inside_ns) / static_cast<double>(sample.size);
  sample.weight = static_cast<uint64_t>(static_cast<double>(sample.weight) * share);
  return sample.weight != 0;
}

bool SampleRecorder::Admit(RawSample& sample) noexcept {
  if (sample.is_admitted) return true;
  if (gate_.is_enforced() && !CutToWindows(sample)) return false;
  RateLimiter& limiter = sample.is_span ? span_limiter_ : LimiterOf(sample.kind);
  sample.is_admitted = limiter.limit() == 0 || limiter.Keeps(MonotonicNanos());
  if (sample.is_admitted) return true;
  buffer_.Drop(sample);
  if (!sample.is_span) limited_[static_cast<size_t>(sample.kind)].fetch_add(sample.count);
  return false;
}

void SampleRecorder::RecordInterrupted(RawSample sample, ThreadRecord& thread, ucontext_t& context,
                                       std::span<const uint64_t> kernel_pcs) noexcept {
  if (!Admit(sample)) return;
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
      const uintptr_t pc =
          kernel_pcs.empty() ? Registers::FromContext(context).pc() : kernel_pcs[0];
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
  if (!Admit(sample)) return;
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
    if (jvmti != nullptr)
      walked ? FillInFrozenFrames(*jvmti, frames) : AddOwnFrames(*jvmti, frames);
    if (frames.size() == 0) static_cast<void>(frames.Add(RawFrame::Synthetic("[no Java frames]")));
  };
  Record(sample, CurrentTid(), walk, class_name);
}

void SampleRecorder::RecordUnmounted(RawSample sample, jvmtiEnv& jvmti, jthread thread,
                                     int64_t virtual_id) noexcept {
  sample.work = WorkOfUnmounted(virtual_id);
  Record(sample, 0, [&](FrameList& frames) {
    AddUnmountedFrames(jvmti, thread, frames);
    if (frames.size() == 0) static_cast<void>(frames.Add(RawFrame::Synthetic("[not started]")));
  });
}

void SampleRecorder::RecordUnsampled(RawSample sample, ThreadRecord& thread,
                                     const char* literal) noexcept {
  Record(sample, thread.tid.load(), [&](FrameList& frames) { frames.EndBroken(literal); });
}

void SampleRecorder::RecordEpisode(EpisodeKind kind, int64_t start_ns, pid_t tid) noexcept {
  if (ThreadRecord* const thread = threads_.Of(tid)) thread->NoteSampled();
  const int64_t now_ns = MonotonicNanos();
  buffer_.Record({.time_ns = now_ns,
                  .tid = static_cast<uint32_t>(tid),
                  .size = static_cast<uint64_t>(now_ns - start_ns),
                  .episode = kind},
                 [](FrameList&) {});
}

void SampleRecorder::Record(RawSample sample, pid_t tid, absl::FunctionRef<void(FrameList&)> walk,
                            absl::string_view class_name) noexcept {
  if (!Admit(sample)) return;
  if (sample.time_ns == 0) sample.time_ns = MonotonicNanos();
  sample.tid = tid;
  if (ThreadRecord* const holder = threads_.Of(static_cast<pid_t>(sample.holder_tid)))
    holder->NoteSampled();
  if (ThreadRecord* const thread = threads_.Of(tid)) {
    thread->NoteSampled();
    if (!sample.work && sample.kind != EventKind::kNativeFree) sample.work = WorkOf(*thread);
  }
  buffer_.Record(sample, walk, class_name);
}

}  // namespace prof
