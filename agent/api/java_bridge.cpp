#include "agent/api/java_bridge.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <atomic>
#include <span>

#include "agent/api/commands.h"
#include "agent/api/java_text.h"
#include "agent/api/own_context.h"

namespace prof {
namespace {

constinit std::atomic<bool> is_defined{false};

jstring JNICALL Execute(JNIEnv* jni, jclass /*type*/, jstring options) noexcept {
  try {
    const StatusOr<std::string> reply = ExecuteForJava(*jni, FromJava(*jni, options));
    return reply.ok() ? ToJava(*jni, *reply) : nullptr;
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

jint JNICALL Intern(JNIEnv* jni, jclass /*type*/, jstring key, jstring value) noexcept {
  // Each character takes up to three bytes.
  using Buffer = std::array<char, 3 * LabelTable::kMaxValueBytes + 1>;
  const auto read = [&](jstring text, Buffer& buffer) {
    jni->GetStringUTFRegion(text, 0,
                            std::min<jsize>(jni->GetStringLength(text), LabelTable::kMaxValueBytes),
                            buffer.data());
    return absl::string_view(buffer.data());
  };
  Contexts* const contexts = UseContexts();
  if (contexts == nullptr || key == nullptr || value == nullptr) return 0;
  Buffer key_bytes{};
  Buffer value_bytes{};
  const absl::string_view name = read(key, key_bytes);
  const LabelId id = contexts->labels.Intern(name, read(value, value_bytes));
  // The jar must not cache without bounds.
  return LabelTable::IsOverflow(id) || name.size() > LabelTable::kMaxKeyBytes ? -id : id;
}

jint JNICALL Set(JNIEnv* /*jni*/, jclass /*type*/, jlong thread, jint label) noexcept {
  return SetOwnLabel(thread, label);
}

void JNICALL Restore(JNIEnv* /*jni*/, jclass /*type*/, jlong thread, jint label,
                     jint earlier) noexcept {
  RestoreOwnLabel(thread, label, earlier);
}

void JNICALL SetTrace(JNIEnv* /*jni*/, jclass /*type*/, jlong thread, jlong high, jlong low,
                      jlong span) noexcept {
  ThreadContext context = OwnContext(thread);
  context.ids = {static_cast<uint64_t>(high), static_cast<uint64_t>(low),
                 static_cast<uint64_t>(span)};
  SetOwnContext(thread, context);
}

jlong JNICALL GetTrace(JNIEnv* /*jni*/, jclass /*type*/, jlong thread, jint part) noexcept {
  return static_cast<jlong>(OwnContext(thread).ids[static_cast<uint32_t>(part) % 3]);
}

void JNICALL RecordSpan(JNIEnv* /*jni*/, jclass /*type*/, jlong thread, jint label,
                        jlong nanos) noexcept {
  ReportOwnSpan(thread, label, nanos);
}

// A public final class with nothing but these, as public static native methods.
std::string ClassFile(absl::string_view name, std::span<const JNINativeMethod> methods) {
  const auto u16 = [](size_t value) {
    return std::string{static_cast<char>(value >> 8), static_cast<char>(value)};
  };
  const auto text = [&](absl::string_view bytes) {
    return absl::StrCat("\1", u16(bytes.size()), bytes);
  };
  std::string constants =
      absl::StrCat(text(name), "\7", u16(1), text("java/lang/Object"), "\7", u16(3));
  std::string members;
  size_t count = 4;
  for (const JNINativeMethod& method : methods) {
    absl::StrAppend(&constants, text(method.name), text(method.signature));
    absl::StrAppend(&members, u16(0x109), u16(count + 1), u16(count + 2), u16(0));
    count += 2;
  }
  return absl::StrCat("\xca\xfe\xba\xbe", u16(0), u16(52), u16(count + 1), constants, u16(0x31),
                      u16(2), u16(4), u16(0), u16(0), u16(methods.size()), members, u16(0));
}

bool Define(JNIEnv& jni, const char* name, std::span<const JNINativeMethod> methods) {
  const std::string bytes = ClassFile(name, methods);
  jclass type = jni.DefineClass(name, nullptr, reinterpret_cast<const jbyte*>(bytes.data()),
                                static_cast<jsize>(bytes.size()));
  return type != nullptr &&
         (methods.empty() ||
          jni.RegisterNatives(type, methods.data(), static_cast<jint>(methods.size())) == JNI_OK);
}

template <typename Function>
JNINativeMethod Method(const char* name, const char* signature, Function* function) {
  return {const_cast<char*>(name), const_cast<char*>(signature), reinterpret_cast<void*>(function)};
}

}  // namespace

void DefineJavaBridge(JNIEnv& jni) {
  if (is_defined.exchange(true)) return;
  const std::array methods = {Method("execute", "(Ljava/lang/String;)Ljava/lang/String;", Execute),
                              Method("intern", "(Ljava/lang/String;Ljava/lang/String;)I", Intern),
                              Method("set", "(JI)I", Set),
                              Method("restore", "(JII)V", Restore),
                              Method("setTrace", "(JJJJ)V", SetTrace),
                              Method("getTrace", "(JI)J", GetTrace),
                              Method("recordSpan", "(JIJ)V", RecordSpan)};
  if (!Define(jni, "libprof/internal/Bridge", methods) ||
      !Define(jni, "libprof/internal/Ready", {}))
    jni.ExceptionClear();
}

}  // namespace prof
