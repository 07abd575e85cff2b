// Names the frames that JavaWalker found. A frame whose code or class has gone since is [unloaded].
// Context: allocates; never in a signal handler. Needs the fault guard. Threads: one at a time.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/hash_map.h"
#include "host/vm_layout.h"
#include "profile/dictionary.h"
#include "profile/raw_frame.h"
#include "stacks/hotspot/metadata.h"

namespace prof {

class Jvm;

inline constexpr char kUnloadedFrame[] = "[unloaded]";

// A native method is FrameType::kNative, however it was run.
FrameType TypeOfJavaFrame(uint16_t modifiers, FrameType run_as);

class JavaNamer {
 public:
  // Classes may have been unloaded since the last round.
  void BeginRound();

  FrameId NameInterpreted(const VmLayout& vm, const RawFrame& frame, Dictionary& dictionary);
  // Appends the inlined frames and then the method itself.
  void NameCompiled(const VmLayout& vm, const RawFrame& frame, Dictionary& dictionary,
                    std::vector<FrameId>& ids);
  static FrameId NameStub(const VmLayout& vm, const Jvm& jvm, const RawFrame& frame,
                          Dictionary& dictionary);
  FrameId NameReceiver(const VmLayout& vm, const RawFrame& frame, Dictionary& dictionary);
  // Nothing if the frame turns out to be no method.
  std::optional<FrameId> NameCompileTask(const VmLayout& vm, const RawFrame& frame,
                                         Dictionary& dictionary);

  void ForgetIds() { methods_ = decltype(methods_)(); }
  size_t bytes() const { return BucketBytes(methods_); }

 private:
  struct Method {
    uint64_t round;  // When it was last seen to be this method.
    FunctionId function;
    uint16_t fingerprint;
    uint16_t modifiers;
  };

  std::optional<Method> Find(const VmLayout& vm, uintptr_t method, Dictionary& dictionary);

  HashMap<uintptr_t, Method> methods_;
  LoadedClasses loaded_;
  uint64_t round_ = 0;
};

}  // namespace prof
