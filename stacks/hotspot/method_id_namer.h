// Names the frames that AsyncGetCallTrace found, by asking JVMTI.
// Context: allocates and calls the JVM; never in a signal handler. Threads: one at a time.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/hash_map.h"
#include "host/jvm.h"
#include "profile/dictionary.h"
#include "profile/raw_frame.h"

namespace prof {

class MethodIdNamer {
 public:
  explicit MethodIdNamer(Jvm& jvm) : jvm_(jvm) {}

  // Entering the JVM is dear, so a visit for `frame` also learns the rest of its `stack`.
  FrameId Name(const RawFrame& frame, std::span<const RawFrame> stack, Dictionary& dictionary);

  void ForgetIds();
  size_t bytes() const { return bytes_; }

 private:
  struct Method {
    std::optional<FunctionId> function;  // None if it has been unloaded.
    uint16_t modifiers = 0;
    std::vector<jvmtiLineNumberEntry> lines;
  };

  static Method Ask(jvmtiEnv& jvmti, JNIEnv& jni, jmethodID id, Dictionary& dictionary);

  Jvm& jvm_;
  HashMap<uintptr_t, Method> methods_;
  size_t bytes_ = 0;
};

}  // namespace prof
