// The JVM that we live in, if there is one: how we meet it, its life cycle and its threads.
// Context: the noexcept functions are safe in a signal handler; nothing else is. Threads: any.
// No lock is held across a call into the JVM, and no JVMTI call is made after the VM's death.
#pragma once

#include <absl/functional/function_ref.h>
#include <jvmti.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/log.h"
#include "base/status.h"
#include "host/modules.h"
#include "host/thread_registry.h"
#include "host/virtual_threads.h"
#include "host/vm_layout.h"

namespace prof {

// What libjvm tells us without running.
struct JvmLibrary {
  // The stack walker's, which only reads, and so can try a release that has not been tested.
  std::optional<VmLayout> walk_layout;
  std::optional<VmLayout> layout;  // Only for a tested release.
  std::string why_no_layout;
  void* async_get_call_trace = nullptr;
};

class Jvm {
 public:
  Jvm(Modules& modules, ThreadRegistry& threads, Log& log);
  ~Jvm();

  // Notices a libjvm among the modules, reads its exported tables and asks it for debug information
  // between safepoints. That is all the own stack walker needs. Cheap; call it whenever the modules
  // may have changed. The VM need not have started.
  void Discover();

  // Null until Discover() has found one, and then constant.
  const JvmLibrary* library() const noexcept;

  // Null until the VM is live, and for good unless it is a tested release with virtual threads.
  const VirtualLayout* virtual_layout() const noexcept;

  // Gets a JVMTI environment and follows the VM's threads from now on. Called from Agent_OnLoad,
  // or on a Java thread of a live VM. Idempotent.
  Status Connect(JavaVM* vm);

  // Null until connected. An engine that needs capabilities gets its own environment from this.
  JavaVM* vm() const;

  // `callback` runs on a Java thread once the VM is connected and live: now, if it already is.
  void OnLive(std::function<void(JNIEnv&)> callback);

  // `callback` runs on a Java thread as the VM dies, while JVMTI still works.
  void OnDeath(std::function<void()> callback);

  // True from just before those callbacks on.
  bool is_dying() const;

  // Runs `work` in a frame of local references of its own, attaching this thread as a daemon for
  // that long if need be. Does nothing and returns false unless the VM is live.
  bool WithJni(absl::FunctionRef<void(jvmtiEnv&, JNIEnv&)> work);

  // From now on gives every method a jmethodID, as AsyncGetCallTrace needs. That slows class
  // loading and the ids are never freed. Idempotent; may be called before Connect().
  void CreateMethodIds();

  // The name that the VM announced for the generated routine at `pc`, or empty.
  std::string StubName(uintptr_t pc) const;

  // Empty until known.
  std::string name() const;
  std::string version() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace prof
