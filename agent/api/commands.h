// Commands from the program itself, whichever API they come through.
// Context: never in a signal handler. Threads: any.
#pragma once

#include <jni.h>

#include <string>

#include "base/status.h"

namespace prof {

// That of libprof_call_v1, which joins copies of different releases, and so never changes. `output`
// gets the reply, or the error if the result is not 0.
using CallFunction = int(const char* options, JavaVM* vm,
                         void (*output)(const char*, size_t, void*), void* argument);

// Has the first copy of the library in the process carry out the options. `vm` may be null.
StatusOr<std::string> ExecuteInFirstCopy(const char* options, JavaVM* vm);

// The same for a native method: an error becomes a pending IllegalStateException.
StatusOr<std::string> ExecuteForJava(JNIEnv& jni, const std::string& options);

}  // namespace prof
