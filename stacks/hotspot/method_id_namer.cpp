#include "stacks/hotspot/method_id_namer.h"

#include <absl/strings/strip.h>

#include "base/text.h"
#include "host/jvm_memory.h"
#include "stacks/hotspot/java_namer.h"

namespace prof {

MethodIdNamer::Method MethodIdNamer::Ask(jvmtiEnv& jvmti, JNIEnv& jni, jmethodID id,
                                         Dictionary& dictionary) {
  Method method;
  jclass holder = nullptr;  // The reference keeps the class loaded.
  if (jvmti.GetMethodDeclaringClass(id, &holder) != JVMTI_ERROR_NONE) return method;
  JvmtiMemory<char> type(jvmti);
  JvmtiMemory<char> name(jvmti);
  JvmtiMemory<char> signature(jvmti);
  jint modifiers = 0;
  if (jvmti.GetClassSignature(holder, type.out(), nullptr) == JVMTI_ERROR_NONE &&
      jvmti.GetMethodName(id, name.out(), signature.out(), nullptr) == JVMTI_ERROR_NONE &&
      jvmti.GetMethodModifiers(id, &modifiers) == JVMTI_ERROR_NONE) {
    method.modifiers = static_cast<uint16_t>(modifiers);
    method.function = dictionary.Intern(Function{
        .kind = FunctionKind::kJava,
        .owner = ClassName(ToValidUtf8(absl::StripSuffix(absl::StripPrefix(type.get(), "L"), ";"))),
        .name = ToValidUtf8(name.get()),
        .signature = ToValidUtf8(signature.get()),
        .modifiers = method.modifiers});
    jint count = 0;
    JvmtiMemory<jvmtiLineNumberEntry> lines(jvmti);
    if (jvmti.GetLineNumberTable(id, &count, lines.out()) == JVMTI_ERROR_NONE) {
      method.lines.assign(lines.get(), lines.get() + count);
    }
  }
  jni.DeleteLocalRef(holder);
  return method;
}

FrameId MethodIdNamer::Name(const RawFrame& frame, std::span<const RawFrame> stack,
                            Dictionary& dictionary) {
  if (frame.address == 0) return dictionary.InternSynthetic("[unknown method]");
  if (!methods_.contains(frame.address)) {
    jvm_.WithJni([&](jvmtiEnv& jvmti, JNIEnv& jni) {
      jvmtiCapabilities capabilities{};
      capabilities.can_get_line_numbers = 1;
      jvmti.AddCapabilities(&capabilities);
      for (const RawFrame& other : stack) {
        if (other.kind != RawFrameKind::kJavaMethodId || other.address == 0) continue;
        const auto [entry, is_new] = methods_.try_emplace(other.address);
        if (!is_new) continue;
        entry.value() = Ask(jvmti, jni, reinterpret_cast<jmethodID>(other.address), dictionary);
        bytes_ += sizeof *entry + entry->second.lines.size() * sizeof(jvmtiLineNumberEntry);
      }
    });
  }
  const auto found = methods_.find(frame.address);
  if (found == methods_.end() || !found->second.function) {
    return dictionary.InternSynthetic(kUnloadedFrame);
  }
  const Method& method = found->second;
  jvmtiLineNumberEntry best = {-1, 0};
  for (const jvmtiLineNumberEntry& entry : method.lines) {
    if (entry.start_location <= frame.detail && entry.start_location > best.start_location) {
      best = entry;
    }
  }
  // AsyncGetCallTrace does not say how a method was run.
  return dictionary.Intern(Frame{*method.function, static_cast<uint32_t>(best.line_number),
                                 static_cast<uint16_t>(frame.detail),
                                 TypeOfJavaFrame(method.modifiers, FrameType::kCompiled)});
}

void MethodIdNamer::ForgetIds() {
  methods_ = decltype(methods_)();
  bytes_ = 0;
}

}  // namespace prof
