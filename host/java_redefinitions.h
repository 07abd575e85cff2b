// Before JDK 21, the JVM keeps for good the bytes that a class had when an agent first rewrote it,
// and starts each retransformation from those. That would undo a later redefinition, such as a
// debugger's hot swap, so this remembers the classes that have had one.
// Context: allocates; never in a signal handler. Threads: any.
#pragma once

#include <jni.h>

#include <string>

namespace prof {

// From now on, and for good. Idempotent; does nothing on a JDK without that flaw.
void WatchRedefinitions(JavaVM& vm, JNIEnv& jni);

void NoteRewrittenClass(const std::string& class_name);

// Whether a class of that name has been rewritten by us, and then redefined.
bool WouldLoseRedefinition(const std::string& class_name);

}  // namespace prof
