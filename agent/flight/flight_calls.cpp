#include "agent/flight/flight_calls.h"

#include "base/text.h"

namespace prof {
namespace {

constexpr jint kFlightReferences = 64;
constexpr size_t kMostThrownBytes = 300;

}  // namespace

FlightCalls::FlightCalls(JNIEnv& jni)
    : jni_(jni), has_frame_(jni.PushLocalFrame(kFlightReferences) == JNI_OK) {
  Check();
}

FlightCalls::~FlightCalls() {
  if (has_frame_) jni_.PopLocalFrame(nullptr);
}

jobject FlightCalls::Text(absl::string_view text) {
  // JNI's strings have each half of a surrogate pair encoded by itself.
  std::string modified;
  const std::string valid = ToValidUtf8(text);
  for (size_t i = 0; i < valid.size(); ++i) {
    if (static_cast<uint8_t>(valid[i]) < 0xf0) {
      modified += valid[i];
      continue;
    }
    uint32_t point = valid[i] & 0x07;
    for (int left = 3; left > 0; --left) point = point << 6 | (valid[++i] & 0x3f);
    for (const uint32_t half : {0xd7c0 + (point >> 10), 0xdc00 + (point & 0x3ff)}) {
      for (const uint32_t byte :
           {0xe0 | half >> 12, 0x80 | (half >> 6 & 0x3f), 0x80 | (half & 0x3f)})
        modified += static_cast<char>(byte);
    }
  }
  return ok() ? Checked(jni_.NewStringUTF(modified.c_str())) : nullptr;
}

std::string FlightCalls::TextOf(jobject string) {
  if (string == nullptr) return "";
  const char* const bytes = jni_.GetStringUTFChars(static_cast<jstring>(string), nullptr);
  Check();
  if (bytes == nullptr) return "";
  std::string text = ToValidUtf8(bytes);
  jni_.ReleaseStringUTFChars(static_cast<jstring>(string), bytes);
  return text;
}

jobject FlightCalls::Path(absl::string_view path) {
  return Object(New("java/io/File", "(Ljava/lang/String;)V", Text(path)), "toPath",
                "()Ljava/nio/file/Path;");
}

jobject FlightCalls::EmptyArray(const char* element_type) {
  jclass type = Class(element_type);
  return ok() ? Checked(jni_.NewObjectArray(0, type, nullptr)) : nullptr;
}

jobject FlightCalls::Constant(const char* type_name, const char* name, const char* signature) {
  jclass type = Class(type_name);
  jfieldID field = ok() ? Checked(jni_.GetStaticFieldID(type, name, signature)) : nullptr;
  return ok() ? jni_.GetStaticObjectField(type, field) : nullptr;
}

jobject FlightCalls::Field(jobject object, const char* name, const char* signature) {
  if (!ok() || object == nullptr) return nullptr;
  jfieldID field = Checked(jni_.GetFieldID(jni_.GetObjectClass(object), name, signature));
  return ok() ? jni_.GetObjectField(object, field) : nullptr;
}

jsize FlightCalls::Length(jobject array) {
  return ok() && array != nullptr ? jni_.GetArrayLength(static_cast<jarray>(array)) : 0;
}

jobject FlightCalls::Element(jobject array, jsize index) {
  return ok() ? Checked(jni_.GetObjectArrayElement(static_cast<jobjectArray>(array), index))
              : nullptr;
}

jclass FlightCalls::Class(const char* name) {
  return ok() ? Checked(jni_.FindClass(name)) : nullptr;
}

jmethodID FlightCalls::MethodOf(jobject object, const char* name, const char* signature) {
  if (!ok() || object == nullptr) return nullptr;
  jclass type = jni_.GetObjectClass(object);
  jmethodID method = Checked(jni_.GetMethodID(type, name, signature));
  jni_.DeleteLocalRef(type);
  return method;
}

void FlightCalls::Check() {
  if (jni_.ExceptionCheck() == JNI_FALSE) return;
  jthrowable thrown = jni_.ExceptionOccurred();
  jni_.ExceptionClear();
  if (!ok()) return;
  // For good, if there is not even the memory to say so.
  status_ = Failure("the JVM is out of memory");
  jmethodID describe =
      jni_.GetMethodID(jni_.GetObjectClass(thrown), "toString", "()Ljava/lang/String;");
  jobject text = describe != nullptr ? jni_.CallObjectMethod(thrown, describe) : nullptr;
  if (jni_.ExceptionCheck() != JNI_FALSE) return jni_.ExceptionClear();
  status_ = Failure(ToPrintable(ToValidUtf8(TextOf(text), kMostThrownBytes)));
}

}  // namespace prof
