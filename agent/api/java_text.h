// Text and bytes to and from Java. Context: on a Java thread. Null leaves an exception pending.
#pragma once

#include <jni.h>

#include <string>

namespace prof {

std::string FromJava(JNIEnv& jni, jstring text);
jstring ToJava(JNIEnv& jni, const std::string& text);
jbyteArray ToJavaBytes(JNIEnv& jni, const std::string& bytes);

}  // namespace prof
