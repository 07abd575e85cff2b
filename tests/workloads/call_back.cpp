// The native method of CallGraph.java.
#include <jni.h>

// NOLINTNEXTLINE(readability-identifier-naming): JNI dictates the name.
extern "C" JNIEXPORT jlong Java_CallGraph_callBack(JNIEnv* jni, jclass /*type*/, jobject tower,
                                                   jint round) {
  static jmethodID step5 = jni->GetMethodID(jni->FindClass("CallGraph$Base"), "step5", "(I)J");
  return jni->CallLongMethod(tower, step5, round);
}
