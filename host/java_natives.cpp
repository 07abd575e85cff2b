#include "host/java_natives.h"

#include <dlfcn.h>

#include "base/safe_memory.h"

namespace prof {
namespace {

// From JDK 17 on, the VM prints a warning on stdout unless the frame below the native method that
// rebinds belongs to the boot loader. So we give that loader this class, and call it twice over:
//   final class Binder { static native int bind(Class<?> type, long method, boolean nested); }
constexpr char kBinderName[] = "prof/Binder";
constexpr char kBindName[] = "bind";
constexpr char kBindSignature[] = "(Ljava/lang/Class;JZ)I";
constexpr char kBinderClass[] =
    "\xca\xfe\xba\xbe\0\0\0\x34"     // Magic number and version.
    "\0\7"                           // Six constants:
    "\1\0\13prof/Binder"             // 1
    "\7\0\1"                         // 2, the class named by 1
    "\1\0\20java/lang/Object"        // 3
    "\7\0\3"                         // 4, the class named by 3
    "\1\0\4bind"                     // 5
    "\1\0\26(Ljava/lang/Class;JZ)I"  // 6
    "\0\x30\0\2\0\4\0\0\0\0"         // Final class 2 extends 4, with no interfaces or fields.
    "\0\1\1\x0a\0\5\0\6\0\0"         // One method: private static native, name 5, signature 6.
    "\0\0";                          // No attributes.

jint CallBind(JNIEnv& jni, jclass binder, jclass type, jlong method, jboolean nested) {
  jmethodID bind = jni.GetStaticMethodID(binder, kBindName, kBindSignature);
  if (bind == nullptr) return JNI_ERR;
  const jint result = jni.CallStaticIntMethod(binder, bind, type, method, nested);
  return jni.ExceptionCheck() != JNI_FALSE ? JNI_ERR : result;
}

jint JNICALL Bind(JNIEnv* jni, jclass binder, jclass type, jlong method, jboolean nested) {
  if (nested == JNI_FALSE) return CallBind(*jni, binder, type, method, JNI_TRUE);
  return jni->RegisterNatives(type, reinterpret_cast<const JNINativeMethod*>(method), 1);
}

}  // namespace

bool BindNativeMethod(JNIEnv& jni, jclass type, const JNINativeMethod& method) {
  jclass binder = jni.DefineClass(
      kBinderName, nullptr, reinterpret_cast<const jbyte*>(kBinderClass), sizeof kBinderClass - 1);
  if (binder == nullptr) {  // It may be there from an earlier call.
    jni.ExceptionClear();
    binder = jni.FindClass(kBinderName);
  }
  const JNINativeMethod bind{const_cast<char*>(kBindName), const_cast<char*>(kBindSignature),
                             reinterpret_cast<void*>(Bind)};
  return binder != nullptr && jni.RegisterNatives(binder, &bind, 1) == JNI_OK &&
         CallBind(jni, binder, type, reinterpret_cast<jlong>(&method), JNI_FALSE) == JNI_OK;
}

Status RebindNativeMethod(JNIEnv& jni, const VmLayout& layout, jclass type,
                          const JNINativeMethod& method, std::atomic<void*>& original) {
  jmethodID id = jni.GetMethodID(type, method.name, method.signature);
  if (id == nullptr) {
    jni.ExceptionClear();
    return Failure("this JDK has no such method");
  }
  if (layout.method_size <= 0) return Failure("this JVM does not describe its methods");
  // In every release that has a layout, an id points to a pointer to the Method.
  auto* const function = reinterpret_cast<void*>(
      SafeLoad(SafeLoad(reinterpret_cast<uintptr_t>(id)) + layout.method_size));
  if (Dl_info library{}; function == method.fnPtr || dladdr(function, &library) == 0) {
    return Failure("the JVM's own function cannot be found");
  }
  original = function;
  if (BindNativeMethod(jni, type, method)) return OkStatus();
  jni.ExceptionClear();
  return Failure("the JVM refused to rebind it");
}

}  // namespace prof
