// Lists a JVM's loaded classes and their methods, and has the JVM transform them anew.
// Context: on a thread that is attached to the JVM; never in a signal handler.
#pragma once

#include <jvmti.h>

#include <span>
#include <string>
#include <vector>

#include "base/status.h"

namespace prof {

struct DeclaredMethod {
  std::string name;
  std::string descriptor;
  uint16_t access;
};

struct LoadedClass {
  // Such as a lambda's. The JVM shows no agent their code.
  bool is_hidden() const;

  jclass type;  // A local reference.
  std::string name;
  bool is_linked;  // Until then the JVM does not list its methods.
};

// All but arrays, and those that failed to initialise.
std::vector<LoadedClass> ListLoadedClasses(jvmtiEnv& jvmti, JNIEnv& jni);

// As in class files.
std::string NameOfClass(jvmtiEnv& jvmti, jclass type);

std::vector<DeclaredMethod> MethodsOfClass(jvmtiEnv& jvmti, jclass type);

struct RefusedClass {
  std::string name;
  std::string cause;
};

// Each starts again from its original bytes, and passes through every agent's hook.
std::vector<RefusedClass> Retransform(jvmtiEnv& jvmti, std::span<const LoadedClass> classes);

}  // namespace prof
