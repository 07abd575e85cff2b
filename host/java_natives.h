// Puts a function of ours in place of one of the JDK's native methods.
// Context: on a Java thread of a live VM; never in a signal handler. Threads: one at a time.
#pragma once

#include <jni.h>

#include <atomic>

#include "base/status.h"
#include "host/vm_layout.h"

namespace prof {

// As RegisterNatives, but with no warning from the VM if `type` is in one of the JDK's modules.
// After a failure an exception may be pending.
bool BindNativeMethod(JNIEnv& jni, jclass type, const JNINativeMethod& method);

// `method` is an instance method of `type`, and already bound. Its function is stored in `original`
// before the first call can reach `method.fnPtr`. Each rebinding costs the VM some code cache that
// it never gets back, so there is no way to undo this.
Status RebindNativeMethod(JNIEnv& jni, const VmLayout& layout, jclass type,
                          const JNINativeMethod& method, std::atomic<void*>& original);

}  // namespace prof
