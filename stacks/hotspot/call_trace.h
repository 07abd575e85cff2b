// Java frames from the JVM's own AsyncGetCallTrace, for a JVM whose tables we cannot use.
// Context: safe in a signal handler, as far as that function is.
#pragma once

#include <ucontext.h>

#include <cstdint>

#include "profile/raw_frame.h"

namespace prof {

// Appends the calling thread's Java frames, if it has any. Returns null, or on failure a literal
// for FrameList::EndBroken.
const char* AddCallTrace(void* async_get_call_trace, uintptr_t jni_env, ucontext_t& context,
                         FrameList& frames) noexcept;

}  // namespace prof
