#include "agent/api/java_text.h"

#include "base/text.h"

namespace prof {

std::string FromJava(JNIEnv& jni, jstring text) {
  if (text == nullptr) return "";
  std::string bytes(jni.GetStringUTFLength(text), '\0');
  jni.GetStringUTFRegion(text, 0, jni.GetStringLength(text), bytes.data());
  return ToValidUtf8(bytes);
}

// NewStringUTF takes only Java's own variant of UTF-8.
jstring ToJava(JNIEnv& jni, const std::string& text) {
  jbyteArray bytes = ToJavaBytes(jni, text);
  jclass type = bytes != nullptr ? jni.FindClass("java/lang/String") : nullptr;
  jmethodID make =
      type != nullptr ? jni.GetMethodID(type, "<init>", "([BLjava/lang/String;)V") : nullptr;
  jstring charset = make != nullptr ? jni.NewStringUTF("UTF-8") : nullptr;
  return charset != nullptr ? static_cast<jstring>(jni.NewObject(type, make, bytes, charset))
                            : nullptr;
}

jbyteArray ToJavaBytes(JNIEnv& jni, const std::string& bytes) {
  const auto size = static_cast<jsize>(bytes.size());
  jbyteArray array = jni.NewByteArray(size);
  if (array != nullptr)
    jni.SetByteArrayRegion(array, 0, size, reinterpret_cast<const jbyte*>(bytes.data()));
  return array;
}

}  // namespace prof
