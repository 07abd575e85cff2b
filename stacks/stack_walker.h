// Turns an interrupted thread into raw frames: native and Java, as one stack.
// Context: the walks are safe in a signal handler, given the fault guard; nothing else is.
// Threads: any number of walks at once.
#pragma once

#include <ucontext.h>

#include <cstdint>
#include <memory>

#include "base/log.h"
#include "base/registers.h"
#include "host/jvm.h"
#include "host/modules.h"
#include "host/thread_record.h"
#include "profile/raw_frame.h"
#include "stacks/hotspot/trial.h"

namespace prof {

enum class NativeFrames : uint8_t {
  kUnwindTables,   // Those above the topmost Java frame, or the whole stack if it has none.
  kEverywhere,     // Also those between and below Java frames.
  kFramePointers,  // As kUnwindTables, by frame pointers.
  kNone,
};

struct WalkSettings {
  NativeFrames native_frames = NativeFrames::kUnwindTables;
  bool force_agct = false;
  // These apply to interrupted threads.
  bool cross_check = false;
  bool show_receivers = false;
  bool show_compile_tasks = false;
  bool show_pc = false;  // For the caller to do, who knows of kernel frames.
};

// One for each recording.
class StackWalker {
 public:
  StackWalker(const Modules& modules, Jvm& jvm, WalkSettings settings, Log& log);
  ~StackWalker();

  // Catches up with the JVM, which may have appeared or started since the last call. Cheap.
  // Called once before the first walk and then often, from one thread at a time.
  void Update(NamingCounts names = {});

  const WalkSettings& settings() const noexcept;

  // Appends the calling thread's frames. A failed walk ends in a [broken: reason] frame.
  // `thread` may be null.
  void Walk(ucontext_t& context, const ThreadRecord* thread, FrameList& frames) const noexcept;

  // The id of the virtual thread that it carries, or 0.
  int64_t VirtualThreadOn(const ThreadRecord& thread) const noexcept;

  // As Walk, from a hook, leaving out the profiler's own frames at the top.
  void WalkFromHook(const ThreadRecord* thread, FrameList& frames) const noexcept;

  // Appends only the Java frames of the calling thread, which is in the VM or in a native method.
  // False, with nothing added, if the own walker is not in use or does not know the thread.
  bool WalkJava(const ThreadRecord* thread, FrameList& frames) const noexcept;

  // Appends the frames of another thread, which is blocked; if it runs meanwhile they are nonsense.
  // `registers` need hold only pc and sp. The profiler's own frames at the top are left out.
  // False, with nothing added, if only the thread itself can walk its Java frames.
  bool WalkBlocked(Registers registers, const ThreadRecord& thread,
                   FrameList& frames) const noexcept;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace prof
