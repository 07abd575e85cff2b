// Calls Java methods by name. After a failure every call gives null or 0, and no exception is left.
// Context: on a thread that is attached to the JVM. Results are local references.
#pragma once

#include <jni.h>

namespace prof {

class JavaCalls {
 public:
  explicit JavaCalls(JNIEnv& jni) : jni_(jni) {}

  bool ok() const { return ok_; }

  jobject Text(const char* text) { return ok_ ? Checked(jni_.NewStringUTF(text)) : nullptr; }

  // A class of the boot loader, which this does not initialise.
  jclass Class(const char* dotted_name) {
    return static_cast<jclass>(
        Static("java/lang/Class", "forName",
               "(Ljava/lang/String;ZLjava/lang/ClassLoader;)Ljava/lang/Class;", Text(dotted_name),
               JNI_FALSE, jobject{}));
  }

  template <typename... Arguments>
  jobject Static(const char* type_name, const char* name, const char* signature,
                 Arguments... arguments) {
    jclass type = ok_ ? Checked(jni_.FindClass(type_name)) : nullptr;
    jmethodID method = ok_ ? Checked(jni_.GetStaticMethodID(type, name, signature)) : nullptr;
    return ok_ ? Checked(jni_.CallStaticObjectMethod(type, method, arguments...)) : nullptr;
  }

  // These give null or 0 for a null object too.
  template <typename... Arguments>
  jobject Object(jobject object, const char* name, const char* signature, Arguments... arguments) {
    jmethodID method = MethodOf(object, name, signature);
    return method != nullptr ? Checked(jni_.CallObjectMethod(object, method, arguments...))
                             : nullptr;
  }
  template <typename... Arguments>
  jlong Long(jobject object, const char* name, const char* signature, Arguments... arguments) {
    jmethodID method = MethodOf(object, name, signature);
    return method != nullptr ? Checked(jni_.CallLongMethod(object, method, arguments...)) : 0;
  }

  jfieldID Field(jclass type, const char* name, const char* signature) {
    return ok_ && type != nullptr ? Checked(jni_.GetFieldID(type, name, signature)) : nullptr;
  }

 private:
  jmethodID MethodOf(jobject object, const char* name, const char* signature) {
    if (!ok_ || object == nullptr) return nullptr;
    jclass type = jni_.GetObjectClass(object);
    jmethodID method = Checked(jni_.GetMethodID(type, name, signature));
    jni_.DeleteLocalRef(type);
    return method;
  }

  template <typename T>
  T Checked(T result) {
    if (jni_.ExceptionCheck() == JNI_FALSE) return result;
    jni_.ExceptionClear();
    ok_ = false;
    return T{};
  }

  JNIEnv& jni_;
  bool ok_ = true;
};

}  // namespace prof
