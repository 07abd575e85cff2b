// What a pattern that matches no Java method may have been meant to say.
// Context: on a thread that is attached to the JVM; never in a signal handler.
#pragma once

#include <span>
#include <string>

#include "base/method_pattern.h"
#include "host/java_classes.h"

namespace prof {

// Each gives " (did you mean A or B?)", or nothing.

// Among the methods of a class that the pattern names.
std::string SuggestMethods(const MethodPattern& pattern, const std::string& class_name,
                           std::span<const DeclaredMethod> methods);

std::string SuggestAmongLoaded(const MethodPattern& pattern, jvmtiEnv& jvmti, JNIEnv& jni,
                               std::span<const LoadedClass> classes);

}  // namespace prof
