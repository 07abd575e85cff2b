// What the agent knows about its process, and keeps from one recording to the next.
// Context: never in a signal handler. One for each process, never destroyed: hooks refer to it.
#pragma once

#include "base/log.h"
#include "host/jvm.h"
#include "host/modules.h"
#include "host/thread_registry.h"

namespace prof {

struct Host {
  explicit Host(Log& log) : jvm(modules, threads, log) {}

  Modules modules;
  ThreadRegistry threads;
  Jvm jvm;
};

}  // namespace prof
