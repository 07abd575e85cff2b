#include "stacks/hotspot/call_trace.h"

#include <algorithm>
#include <cstring>

namespace prof {
namespace {

// No JDK header declares these.
struct CallFrame {
  int32_t bci;  // Negative in a native method, and at a method's entry.
  uintptr_t method_id;
};
struct CallTrace {
  uintptr_t jni_env;
  int32_t count;  // Or an error.
  void* frames;
};
using AsyncGetCallTrace = void (*)(CallTrace* trace, int32_t depth, void* context);

static_assert(sizeof(CallFrame) == sizeof(RawFrame), "frames are converted in place");

const char* Explain(int32_t error) noexcept {
  switch (error) {
    case -1:
      return "[broken: JVM not ready]";
    case -2:
      return "[broken: GC active]";
    case -3:
    case -4:
      return "[broken: not walkable outside Java]";
    case -5:
    case -6:
      return "[broken: not walkable in Java]";
    case -8:
      return "[broken: thread exiting]";
    case -9:
      return "[broken: deoptimizing]";
    default:
      return "[broken: unknown thread state]";
  }
}

}  // namespace

const char* AddCallTrace(void* async_get_call_trace, uintptr_t jni_env, ucontext_t& context,
                         FrameList& frames) noexcept {
  const std::span<RawFrame> scratch = frames.unused();
  if (scratch.empty()) return nullptr;
  CallTrace trace = {jni_env, 0, scratch.data()};
  reinterpret_cast<AsyncGetCallTrace>(async_get_call_trace)(
      &trace, static_cast<int32_t>(scratch.size()), &context);
  if (trace.count < 0) return Explain(trace.count);
  for (const RawFrame& slot : scratch.first(trace.count)) {
    CallFrame frame{};
    std::memcpy(&frame, static_cast<const void*>(&slot), sizeof frame);
    const auto bci = static_cast<uint32_t>(std::max(frame.bci, 0));
    if (!frames.Add({frame.method_id, bci, RawFrameKind::kJavaMethodId})) break;
  }
  return nullptr;
}

}  // namespace prof
