// Where the JVM keeps its virtual threads. Context: MountedVirtualThread() is safe in a signal
// handler, given the fault guard; the rest needs a thread that is attached to the JVM.
#pragma once

#include <absl/functional/function_ref.h>
#include <jvmti.h>

#include <cstdint>
#include <optional>

#include "base/random.h"
#include "base/status.h"
#include "host/thread_record.h"
#include "host/vm_layout.h"

namespace prof {

// Byte offsets of fields in Java objects.
struct VirtualLayout {
  // Nothing before JDK 21. Initialises none of the classes, which would start the scheduler.
  static std::optional<VirtualLayout> Find(JNIEnv& jni, const VmLayout& vm);

  int thread_id, continuation;  // In a VirtualThread.
  int tail;                     // In a Continuation: its latest chunk of frames.
  int parent, sp;               // In a StackChunk.
  int bottom = 0;               // The same; 0 in early updates of JDK 21, which lack it.
};

// The id of the virtual thread that `carrier` runs, or 0. While one is being mounted or unmounted,
// the stack may say otherwise.
int64_t MountedVirtualThread(const VmLayout& vm, const VirtualLayout& layout,
                             const ThreadRecord& carrier) noexcept;

// Lists them through the JDK's own thread containers, which costs the threads themselves nothing.
// It holds local references, and so lives within one frame of those.
class VirtualThreadList {
 public:
  static constexpr int kMaxContainers = 1000;

  struct Unmounted {
    jthread thread;
    int64_t id;
    bool is_runnable;
    double stands_for;
  };

  VirtualThreadList(jvmtiEnv& jvmti, JNIEnv& jni);

  // Whether the program has ever made one. Cheap.
  bool IsInUse() const;
  // Visits all that are not mounted, or a random subset of about `most`. Takes time in proportion
  // to the number of threads.
  Status VisitSome(size_t most, Random& random, absl::FunctionRef<void(const Unmounted&)> visit);

 private:
  jvmtiEnv& jvmti_;
  JNIEnv& jni_;
  jclass type_;
};

}  // namespace prof
