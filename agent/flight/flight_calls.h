// Calls Java methods by name, and keeps what the first to fail has thrown. After that every call
// gives null or 0. Context: on a thread that is attached to the JVM; never in a signal handler.
// Results are local references, which last as long as this object.
#pragma once

#include <jni.h>

#include <string>

#include "base/status.h"

namespace prof {

class FlightCalls {
 public:
  explicit FlightCalls(JNIEnv& jni);
  FlightCalls(const FlightCalls&) = delete;
  FlightCalls& operator=(const FlightCalls&) = delete;
  ~FlightCalls();

  bool ok() const { return status_.ok(); }
  const Status& status() const { return status_; }

  jobject Text(absl::string_view text);
  std::string TextOf(jobject string);
  jobject Path(absl::string_view path);
  jobject EmptyArray(const char* element_type);
  jobject Constant(const char* type_name, const char* name, const char* signature);
  jobject Field(jobject object, const char* name, const char* signature);
  // Of an array.
  jsize Length(jobject array);
  jobject Element(jobject array, jsize index);

  jobject New(const char* type_name, const char* signature, auto... arguments) {
    jclass type = Class(type_name);
    jmethodID method = ok() ? Checked(jni_.GetMethodID(type, "<init>", signature)) : nullptr;
    return ok() ? Checked(jni_.NewObject(type, method, arguments...)) : nullptr;
  }
  jobject Static(const char* type_name, const char* name, const char* signature,
                 auto... arguments) {
    return CallStatic(&JNIEnv::CallStaticObjectMethod, type_name, name, signature, arguments...);
  }
  jlong StaticLong(const char* type_name, const char* name, const char* signature,
                   auto... arguments) {
    return CallStatic(&JNIEnv::CallStaticLongMethod, type_name, name, signature, arguments...);
  }

  // These give null or 0 for a null object too.
  jobject Object(jobject object, const char* name, const char* signature, auto... arguments) {
    return Call(&JNIEnv::CallObjectMethod, object, name, signature, arguments...);
  }
  jlong Long(jobject object, const char* name, const char* signature, auto... arguments) {
    return Call(&JNIEnv::CallLongMethod, object, name, signature, arguments...);
  }
  bool Boolean(jobject object, const char* name, const char* signature, auto... arguments) {
    return Call(&JNIEnv::CallBooleanMethod, object, name, signature, arguments...) != JNI_FALSE;
  }
  void Void(jobject object, const char* name, const char* signature, auto... arguments) {
    jmethodID method = MethodOf(object, name, signature);
    if (method == nullptr) return;
    jni_.CallVoidMethod(object, method, arguments...);
    Check();
  }

 private:
  template <typename Result>
  Result Call(Result (JNIEnv::*call)(jobject, jmethodID, ...), jobject object, const char* name,
              const char* signature, auto... arguments) {
    jmethodID method = MethodOf(object, name, signature);
    return method != nullptr ? Checked((jni_.*call)(object, method, arguments...)) : Result{};
  }
  template <typename Result>
  Result CallStatic(Result (JNIEnv::*call)(jclass, jmethodID, ...), const char* type_name,
                    const char* name, const char* signature, auto... arguments) {
    jclass type = Class(type_name);
    jmethodID method = ok() ? Checked(jni_.GetStaticMethodID(type, name, signature)) : nullptr;
    return ok() ? Checked((jni_.*call)(type, method, arguments...)) : Result{};
  }
  template <typename Result>
  Result Checked(Result result) {
    Check();
    return ok() ? result : Result{};
  }

  jclass Class(const char* name);
  jmethodID MethodOf(jobject object, const char* name, const char* signature);
  void Check();

  JNIEnv& jni_;
  const bool has_frame_;
  Status status_;
};

}  // namespace prof
