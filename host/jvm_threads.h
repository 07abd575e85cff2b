// Tells the thread registry which threads are Java threads.
// Context: on a thread attached to the JVM; never in a signal handler.
#pragma once

#include <jvmti.h>

#include "host/thread_registry.h"

namespace prof {

// The way from a JavaThread to its kernel thread id; -1 where unknown.
struct ThreadIdPath {
  int os_thread = -1;
  int tid = -1;
};

// `thread` is the calling thread.
void MarkCurrentJavaThread(jvmtiEnv& jvmti, JNIEnv& jni, jthread thread, ThreadRegistry& registry);

// Marks the threads that are running already. Without a `path`, that is only the caller.
void MarkAllJavaThreads(jvmtiEnv& jvmti, JNIEnv& jni, ThreadIdPath path, ThreadRegistry& registry);

}  // namespace prof
