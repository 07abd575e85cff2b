#include "stacks/stack_walker.h"

#include <absl/strings/str_cat.h>

#include "base/registers.h"
#include "stacks/hotspot/call_trace.h"
#include "stacks/hotspot/java_walker.h"
#include "stacks/native/native_walker.h"

namespace prof {
namespace {

constexpr char kNoJavaFrames[] = "[no Java frames]";
// Stands between native and Java frames where the former could not be followed to the latter.
constexpr char kUnknownNativeFrames[] = "[unknown native frames]";
// Native code calls stubs, which may call native code.
constexpr int kMaxNativeRuns = 4;

// One walk of one stack.
class Walker {
 public:
  Walker(const NativeWalker& native, NativeFrames wanted, FrameList& frames) noexcept
      : native_(native), wanted_(wanted), frames_(frames), start_(frames.size()) {}

  // For a walk that starts without a frame pointer.
  void SearchForFramePointers() noexcept { method_ = UnwindMethod::kTablesAndSearch; }

  void WalkNative(Registers& registers) noexcept {
    EndWithoutJava(wanted_ == NativeFrames::kNone ? NativeWalkEnd{NativeWalkEnd::kRoot}
                                                  : AddNative(registers, {}));
  }

  void WalkMixed(Registers& registers, const CodeCache& code, const MethodEntries& entries,
                 uintptr_t java_thread) noexcept {
    JavaWalker java(code, registers.sp(), frames_);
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
    JavaWalker java(code, sp, frames_);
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
    // If we do not know where generated code lies, a sound walk also ends as broken.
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
extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start[], __etext[];

bool IsOwnFrame(const RawFrame& frame) {
  return frame.kind == RawFrameKind::kNative &&
         frame.address >= reinterpret_cast<uintptr_t>(__ehdr_start) &&
         frame.address < reinterpret_cast<uintptr_t>(__etext);
}

}  // namespace

struct StackWalker::State {
  Jvm& jvm;
  const WalkSettings settings;
  Log& log;
  NativeWalker native;
  MethodEntries entries;
  bool met_jvm = false;

  bool UsesCallTrace(const JvmLibrary& library) const noexcept {
    return settings.force_agct || !library.layout;
  }
};

StackWalker::StackWalker(const Modules& modules, Jvm& jvm, WalkSettings settings, Log& log)
    : state_(new State{jvm, settings, log, NativeWalker(modules)}) {}

StackWalker::~StackWalker() = default;

void StackWalker::Update() {
  if (state_->met_jvm) return;
  state_->jvm.Discover();
  const JvmLibrary* library = state_->jvm.library();
  if (library == nullptr) return;
  state_->met_jvm = true;
  if (!state_->UsesCallTrace(*library)) return;

  const std::string cause = library->layout ? "features=agct was given" : library->why_no_layout;
  if (library->async_get_call_trace == nullptr) {
    state_->log.Warn(absl::StrCat("no Java frames: ", cause, ", and it has no AsyncGetCallTrace"));
    return;
  }
  state_->log.Write(library->layout ? LogLevel::kInfo : LogLevel::kWarn,
                    absl::StrCat("Java frames come from AsyncGetCallTrace: ", cause));
  state_->jvm.CreateMethodIds();
}

void StackWalker::Walk(ucontext_t& context, const ThreadRecord* thread,
                       FrameList& frames) const noexcept {
  Walker walker(state_->native, state_->settings.native_frames, frames);
  Registers registers = Registers::FromContext(context);
  const JvmLibrary* library = state_->jvm.library();
  if (library == nullptr) {
    walker.WalkNative(registers);
  } else if (state_->UsesCallTrace(*library)) {
    walker.WalkWithCallTrace(
        registers, library->layout ? CodeCache(*library->layout).range() : AddressRange{},
        library->async_get_call_trace, thread == nullptr ? 0 : thread->jni_env.load(), context);
  } else {
    walker.WalkMixed(registers, CodeCache(*library->layout), state_->entries,
                     thread == nullptr ? 0 : thread->java_thread.load());
  }
}

void StackWalker::WalkFromHook(const ThreadRecord* thread, FrameList& frames) const noexcept {
  const size_t start = frames.size();
  Walker walker(state_->native, state_->settings.native_frames, frames);
  Registers registers = Registers::Here();
  const JvmLibrary* library = state_->jvm.library();
  if (library == nullptr || !library->layout) {
    walker.WalkNative(registers);
  } else {
    walker.WalkMixed(registers, CodeCache(*library->layout), state_->entries,
                     thread == nullptr ? 0 : thread->java_thread.load());
  }
  RemoveLeading(frames, start, IsOwnFrame);
}

bool StackWalker::WalkBlocked(Registers registers, const ThreadRecord& thread,
                              FrameList& frames) const noexcept {
  const JvmLibrary* library = state_->jvm.library();
  const bool uses_call_trace = library != nullptr && state_->UsesCallTrace(*library);
  if (uses_call_trace && thread.jni_env.load() != 0) return false;
  const size_t start = frames.size();
  Walker walker(state_->native, state_->settings.native_frames, frames);
  walker.SearchForFramePointers();
  if (library == nullptr || uses_call_trace) {
    walker.WalkNative(registers);
  } else {
    walker.WalkMixed(registers, CodeCache(*library->layout), state_->entries,
                     thread.java_thread.load());
  }
  RemoveLeading(frames, start, IsOwnFrame);
  return true;
}

bool StackWalker::WalkJava(const ThreadRecord* thread, FrameList& frames) const noexcept {
  const JvmLibrary* library = state_->jvm.library();
  if (thread == nullptr || library == nullptr || state_->UsesCallTrace(*library)) return false;
  const size_t start = frames.size();
  if (!Walker(state_->native, NativeFrames::kNone, frames)
           .WalkFromAnchor(reinterpret_cast<uintptr_t>(__builtin_frame_address(0)),
                           CodeCache(*library->layout), state_->entries,
                           thread->java_thread.load())) {
    return false;
  }
  RemoveLeading(frames, start,
                [](const RawFrame& frame) { return frame.kind == RawFrameKind::kJavaStub; });
  return true;
}

}  // namespace prof
