#include "stacks/stack_walker.h"

#include <absl/strings/str_cat.h>

#include "base/registers.h"
#include "stacks/hotspot/call_trace.h"
#include "stacks/hotspot/extra_frames.h"
#include "stacks/hotspot/java_walker.h"
#include "stacks/native/native_walker.h"

#include <algorithm>
#include <atomic>
#include <optional>
#include <utility>

namespace prof {
namespace {

constexpr char kNoJavaFrames[] = "[no Java frames]";
// Stands between native and Java frames where the former could not be followed to the latter.
// Native code calls stubs, which may call native code.
constexpr int kMaxNativeRuns = 4;

// One walk of one stack.
class Walker {
 public:
  Walker(const NativeWalker& native, const Jvm& jvm, NativeFrames wanted,
         FrameList& frames) noexcept
      : native_(native),
        virtual_(jvm.virtual_layout()),
        wanted_(wanted),
        frames_(frames),
        start_(frames.size()) {}

  // For a walk that starts without a frame pointer.
  void SearchForFramePointers() noexcept { method_ = UnwindMethod::kTablesAndSearch; }

  void WalkNative(Registers& registers) noexcept {
    EndWithoutJava(wanted_ == NativeFrames::kNone ? NativeWalkEnd{NativeWalkEnd::kRoot}
                                                  : AddNative(registers, {}));
  }

  void WalkMixed(Registers& registers, const CodeCache& code, const MethodEntries& entries,
                 uintptr_t java_thread) noexcept {
    JavaWalker java(code, registers.sp(), frames_, virtual_);
    java.OfferThread(java_thread);
    for (int run = 0; run < kMaxNativeRuns; ++run) {
      // Even unwanted, native frames are the only way back to Java code that made a leaf call.
      const NativeWalkEnd above = AddNative(registers, code.range());
      const bool reached_java = above.kind == NativeWalkEnd::kForeignCode;
      if (reached_java) java.OfferThread(ThreadRegister(registers));
      if (!reached_java && !java.HasAnchor()) return EndWithoutJava(above);
      if (!JoinToJava(above)) return;

      const JavaWalkEnd end = java.WalkInnermost(reached_java ? &registers : nullptr, entries);
      if (end.kind != JavaWalkEnd::kNative) return WalkOlderRuns(java, code, end);
    }
    frames_.EndBroken("[broken: too many stubs]");
  }

  bool WalkFromAnchor(uintptr_t sp, const CodeCache& code, const MethodEntries& entries,
                      uintptr_t java_thread) noexcept {
    JavaWalker java(code, sp, frames_, virtual_);
    java.OfferThread(java_thread);
    if (!java.HasAnchor()) return false;
    WalkOlderRuns(java, code, java.WalkInnermost(nullptr, entries));
    return true;
  }

  void WalkWithCallTrace(Registers& registers, AddressRange generated_code, void* function,
                         uintptr_t jni_env, ucontext_t& context) noexcept {
    NativeWalkEnd above = AddNative(registers, generated_code);
    if (above.kind == NativeWalkEnd::kRoot || function == nullptr || jni_env == 0) {
      return EndWithoutJava(above);
    }
    // If we do not know where generated code lies, the walk has gone on into it.
    const std::span<const RawFrame> native = frames_.frames().subspan(start_);
    const auto generated = std::ranges::find(native, 0, &RawFrame::detail);
    if (generated != native.end()) frames_.RewindTo(start_ + (generated - native.begin()));
    if (wanted_ == NativeFrames::kNone) frames_.RewindTo(start_);
    if (frames_.truncated()) return;
    const size_t native_size = frames_.size();
    if (const char* reason = AddCallTrace(function, jni_env, context, frames_)) {
      frames_.EndBroken(reason);
    } else if (frames_.size() == native_size && !frames_.truncated()) {
      EndWithoutJava(above);
    }
  }

 private:
  NativeWalkEnd AddNative(Registers& registers, AddressRange generated_code) noexcept {
    if (generated_code.Contains(registers.pc())) return {NativeWalkEnd::kForeignCode};
    return native_.Walk(registers, method_, generated_code, frames_);
  }

  void EndWithoutJava(const NativeWalkEnd& end) noexcept {
    if (end.kind == NativeWalkEnd::kForeignCode) {
      if (wanted_ == NativeFrames::kNone) frames_.RewindTo(start_);
      frames_.EndBroken("[broken: unknown Java thread]");
    } else if (wanted_ == NativeFrames::kNone) {
      frames_.RewindTo(start_);
      static_cast<void>(frames_.Add(RawFrame::Synthetic(kNoJavaFrames)));
    } else if (end.kind == NativeWalkEnd::kBroken) {
      frames_.EndBroken(end.reason);
    }
  }

  // Readies the list for the Java frames that called the native ones. False if it is full.
  bool JoinToJava(const NativeWalkEnd& native) noexcept {
    if (wanted_ == NativeFrames::kNone) {
      frames_.RewindTo(start_);
      return true;
    }
    return native.kind == NativeWalkEnd::kForeignCode ||
           (native.kind != NativeWalkEnd::kFull &&
            frames_.Add(RawFrame::Synthetic(kUnknownNativeFrames)));
  }

  void WalkOlderRuns(JavaWalker& java, const CodeCache& code, JavaWalkEnd end) noexcept {
    for (; end.kind == JavaWalkEnd::kEntry; end = java.WalkFrom(end.older)) {
      const bool outermost = end.older.sp == 0;
      // A thread on its way into its first Java method or out of it has only the call stub.
      if (wanted_ == NativeFrames::kEverywhere || (outermost && frames_.size() == start_)) {
        Registers registers;
        registers.Set(Registers::kPc, end.native_caller.pc);
        registers.Set(Registers::kSp, end.native_caller.sp);
        registers.Set(Registers::kFp, end.native_caller.fp);
        const NativeWalkEnd between = AddNative(registers, code.range());
        if (outermost) return EndWithoutJava(between);
        if (!JoinToJava(between)) return;
      }
      if (outermost) return;
    }
    if (end.kind == JavaWalkEnd::kBroken) frames_.EndBroken(end.reason);
  }

  const NativeWalker& native_;
  const VirtualLayout* const virtual_;
  const NativeFrames wanted_;
  FrameList& frames_;
  const size_t start_;
  UnwindMethod method_ = wanted_ == NativeFrames::kFramePointers ? UnwindMethod::kFramePointers
                                                                 : UnwindMethod::kUnwindTables;
};

void RemoveLeading(FrameList& frames, size_t first, bool (*unwanted)(const RawFrame&)) noexcept {
  size_t end = first;
  while (end < frames.size() && unwanted(frames.frames()[end])) ++end;
  frames.Remove(first, end - first);
}

// The linker defines these for the library or program that this file is part of.
extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start[], _etext[];

bool IsOwnFrame(const RawFrame& frame) {
  return frame.kind == RawFrameKind::kNative &&
         frame.address >= reinterpret_cast<uintptr_t>(__ehdr_start) &&
         frame.address < reinterpret_cast<uintptr_t>(_etext);
}

}  // namespace

struct StackWalker::State {
  // Null unless the own walker is in use.
  const VmLayout* Layout(const JvmLibrary* library) const noexcept {
    const bool is_used = library != nullptr && library->walk_layout && !settings.force_agct &&
                         !has_failed_trial.load();
    return is_used ? &*library->walk_layout : nullptr;
  }

  void Meet(const JvmLibrary& library) {
    if (settings.force_agct) return FallBack(library, LogLevel::kInfo, "features=agct was given");
    if (!library.walk_layout) return FallBack(library, LogLevel::kWarn, library.why_no_layout);
    if (!library.layout) {
      log.Warn(
          absl::StrCat(library.why_no_layout,
                       "; it has the fields that the stack walker needs, so that is on trial"));
    }
    if (settings.cross_check) jvm.CreateMethodIds();
  }

  void FallBack(const JvmLibrary& library, LogLevel level, absl::string_view cause) {
    if (library.async_get_call_trace == nullptr) {
      return log.Warn(
          absl::StrCat("no Java frames: ", cause, ", and the JVM has no AsyncGetCallTrace"));
    }
    log.Write(level, absl::StrCat("Java frames come from AsyncGetCallTrace: ", cause));
    jvm.CreateMethodIds();
  }

  void AddExtraFrames(const JvmLibrary& library, const CodeCache& code, ucontext_t& context,
                      uintptr_t jni_env, FrameList& frames) const noexcept {
    if (settings.cross_check && jni_env != 0 && library.async_get_call_trace != nullptr) {
      const size_t start = frames.size();
      AddCallTrace(library.async_get_call_trace, jni_env, context, frames);
      if (frames.size() > start && !frames.Add(RawFrame::Synthetic("[crosscheck]")))
        frames.RewindTo(start);
    }
    if (!settings.show_receivers && !settings.show_compile_tasks) return;
    const Registers registers = Registers::FromContext(context);
    std::optional<RawFrame> extra;
    if (settings.show_receivers) extra = FindReceiver(code, registers);
    if (settings.show_compile_tasks && jni_env == 0 && !extra)
      extra = FindCompileTask(code.vm(), registers.sp());
    if (extra) static_cast<void>(frames.Add(*extra));
  }

  Jvm& jvm;
  const WalkSettings settings;
  Log& log;
  NativeWalker native;
  MethodEntries entries;
  bool met_jvm = false;
  WalkerTrial trial;
  std::atomic<bool> has_failed_trial{false};
};

StackWalker::StackWalker(const Modules& modules, Jvm& jvm, WalkSettings settings, Log& log)
    : state_(new State{jvm, settings, log, NativeWalker(modules)}) {}

StackWalker::~StackWalker() = default;

const WalkSettings& StackWalker::settings() const noexcept { return state_->settings; }

void StackWalker::Update(NamingCounts names) {
  state_->jvm.Discover();
  const JvmLibrary* library = state_->jvm.library();
  if (library == nullptr) return;
  if (!std::exchange(state_->met_jvm, true)) state_->Meet(*library);
  if (library->layout || state_->Layout(library) == nullptr) return;
  if (const char* fault = state_->trial.Fault(names)) {
    state_->FallBack(*library, LogLevel::kWarn,
                     absl::StrCat("the stack walker was on trial, and ", fault));
    state_->has_failed_trial.store(true);
  }
}

void StackWalker::Walk(ucontext_t& context, const ThreadRecord* thread,
                       FrameList& frames) const noexcept {
  const JvmLibrary* library = state_->jvm.library();
  const uintptr_t jni_env = thread == nullptr ? 0 : thread->jni_env.load();
  Registers registers = Registers::FromContext(context);
  const auto walker = [&] {
    return Walker(state_->native, state_->jvm, state_->settings.native_frames, frames);
  };
  if (const VmLayout* const layout = state_->Layout(library)) {
    const CodeCache code(*layout);
    state_->AddExtraFrames(*library, code, context, jni_env, frames);
    const bool is_judged =
        !layout->is_tested && (jni_env != 0 || code.range().Contains(registers.pc()));
    walker().WalkMixed(registers, code, state_->entries,
                       thread == nullptr ? 0 : thread->java_thread.load());
    if (is_judged) state_->trial.CountWalk(frames.broken());
  } else if (library != nullptr) {
    walker().WalkWithCallTrace(
        registers, library->walk_layout ? CodeCache(*library->walk_layout).range() : AddressRange{},
        library->async_get_call_trace, jni_env, context);
  } else {
    walker().WalkNative(registers);
  }
}

int64_t StackWalker::VirtualThreadOn(const ThreadRecord& thread) const noexcept {
  const VirtualLayout* const layout = state_->jvm.virtual_layout();
  return layout != nullptr ? MountedVirtualThread(*state_->jvm.library()->layout, *layout, thread)
                           : 0;
}

void StackWalker::WalkFromHook(const ThreadRecord* thread, FrameList& frames) const noexcept {
  const size_t start = frames.size();
  Walker walker(state_->native, state_->jvm, state_->settings.native_frames, frames);
  Registers registers = Registers::Here();
  const JvmLibrary* library = state_->jvm.library();
  // AsyncGetCallTrace is of no use here, even if it was asked for.
  if (library == nullptr || !library->walk_layout || state_->has_failed_trial.load()) {
    walker.WalkNative(registers);
  } else {
    walker.WalkMixed(registers, CodeCache(*library->walk_layout), state_->entries,
                     thread == nullptr ? 0 : thread->java_thread.load());
  }
  RemoveLeading(frames, start, IsOwnFrame);
}

bool StackWalker::WalkBlocked(Registers registers, const ThreadRecord& thread,
                              FrameList& frames) const noexcept {
  const JvmLibrary* library = state_->jvm.library();
  const VmLayout* const layout = state_->Layout(library);
  if (library != nullptr && layout == nullptr && thread.jni_env.load() != 0) return false;
  const size_t start = frames.size();
  Walker walker(state_->native, state_->jvm, state_->settings.native_frames, frames);
  walker.SearchForFramePointers();
  if (layout == nullptr) {
    walker.WalkNative(registers);
  } else {
    walker.WalkMixed(registers, CodeCache(*layout), state_->entries, thread.java_thread.load());
  }
  RemoveLeading(frames, start, IsOwnFrame);
  return true;
}

bool StackWalker::WalkJava(const ThreadRecord* thread, FrameList& frames) const noexcept {
  const VmLayout* const layout = state_->Layout(state_->jvm.library());
  if (thread == nullptr || layout == nullptr) return false;
  const size_t start = frames.size();
  if (!Walker(state_->native, state_->jvm, NativeFrames::kNone, frames)
           .WalkFromAnchor(reinterpret_cast<uintptr_t>(__builtin_frame_address(0)),
                           CodeCache(*layout), state_->entries, thread->java_thread.load())) {
    return false;
  }
  RemoveLeading(frames, start,
                [](const RawFrame& frame) { return frame.kind == RawFrameKind::kJavaStub; });
  return true;
}

}  // namespace prof
