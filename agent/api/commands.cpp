#include "agent/api/commands.h"

#include "base/text.h"
#include "host/dynamic_object.h"

namespace prof {

StatusOr<std::string> ExecuteInFirstCopy(const char* options, JavaVM* vm) {
  auto* const call = reinterpret_cast<CallFunction*>(FindFunction("libprof_call_v1"));
  if (call == nullptr) return Failure("the library cannot find itself");
  std::string text;
  const auto keep = [](const char* bytes, size_t size, void* to) {
    static_cast<std::string*>(to)->assign(bytes, size);
  };
  if (call(options, vm, keep, &text) != 0) return Failure(text);
  return text;
}

StatusOr<std::string> ExecuteForJava(JNIEnv& jni, const std::string& options) {
  if (jni.ExceptionCheck() != JNI_FALSE) return Failure("an exception is pending");
  JavaVM* vm = nullptr;
  jni.GetJavaVM(&vm);
  StatusOr<std::string> reply = ExecuteInFirstCopy(options.c_str(), vm);
  if (!reply.ok()) {
    jclass type = jni.FindClass("java/lang/IllegalStateException");
    if (type != nullptr) jni.ThrowNew(type, ToPrintable(reply.status().message()).c_str());
  }
  return reply;
}

}  // namespace prof
