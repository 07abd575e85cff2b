// The JVM that we live in, if there is one: how we meet it, its life cycle and its threads.
// Context: never in a signal handler. Threads: any.
#pragma once

#include <absl/status/status.h>
#include <jvmti.h>

#include <functional>
#include <memory>
#include <string>

#include "base/log.h"
#include "host/modules.h"
#include "host/thread_registry.h"

namespace prof {

class Jvm {
 public:
  Jvm(Modules& modules, ThreadRegistry& threads, Log& log);
  ~Jvm();

  // Notices a libjvm among the modules, reads its exported tables and asks it for debug information
  // between safepoints. That is all the own stack walker needs. Cheap; call it whenever the modules
  // may have changed. The VM need not have started.
  void Discover();

  // Gets a JVMTI environment and follows the VM's threads from now on. Called from Agent_OnLoad,
  // or on a Java thread of a live VM. Idempotent.
  absl::Status Connect(JavaVM* vm);

  // `callback` runs on a Java thread as the VM dies, while JVMTI still works.
  void OnDeath(std::function<void()> callback);

  // Empty until known.
  std::string name() const;
  std::string version() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace prof
