#include "host/java_classes.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>

#include "host/jvm_memory.h"

namespace prof {

// The suffix is ".0x" and an address, or before JDK 15 a slash and a number.
bool LoadedClass::is_hidden() const {
  const size_t slash = name.rfind('/');
  return absl::StrContains(name, '.') ||
         (slash != name.npos && absl::ascii_isdigit(name[slash + 1]));
}

std::vector<LoadedClass> ListLoadedClasses(jvmtiEnv& jvmti, JNIEnv& jni) {
  constexpr jint kLeftOut =
      JVMTI_CLASS_STATUS_ARRAY | JVMTI_CLASS_STATUS_PRIMITIVE | JVMTI_CLASS_STATUS_ERROR;
  jint count = 0;
  JvmtiMemory<jclass> types(jvmti);
  if (jvmti.GetLoadedClasses(&count, types.out()) != JVMTI_ERROR_NONE) return {};
  // Or -Xcheck:jni complains of so many references.
  if (jni.EnsureLocalCapacity(count) != JNI_OK) jni.ExceptionClear();
  std::vector<LoadedClass> classes;
  for (jclass type : std::span(types.get(), count)) {
    jint status = 0;
    if (jvmti.GetClassStatus(type, &status) != JVMTI_ERROR_NONE || (status & kLeftOut) != 0)
      continue;
    classes.push_back(
        {type, NameOfClass(jvmti, type), (status & JVMTI_CLASS_STATUS_PREPARED) != 0});
  }
  return classes;
}

std::string NameOfClass(jvmtiEnv& jvmti, jclass type) {
  JvmtiMemory<char> signature(jvmti);
  if (jvmti.GetClassSignature(type, signature.out(), nullptr) != JVMTI_ERROR_NONE) return {};
  return std::string(absl::StripSuffix(absl::StripPrefix(signature.get(), "L"), ";"));
}

std::vector<DeclaredMethod> MethodsOfClass(jvmtiEnv& jvmti, jclass type) {
  jint count = 0;
  JvmtiMemory<jmethodID> ids(jvmti);
  if (jvmti.GetClassMethods(type, &count, ids.out()) != JVMTI_ERROR_NONE) return {};
  std::vector<DeclaredMethod> methods;
  for (jmethodID id : std::span(ids.get(), count)) {
    JvmtiMemory<char> name(jvmti);
    JvmtiMemory<char> descriptor(jvmti);
    jint access = 0;
    if (jvmti.GetMethodName(id, name.out(), descriptor.out(), nullptr) == JVMTI_ERROR_NONE &&
        jvmti.GetMethodModifiers(id, &access) == JVMTI_ERROR_NONE) {
      methods.push_back({name.get(), descriptor.get(), static_cast<uint16_t>(access)});
    }
  }
  return methods;
}

std::vector<RefusedClass> Retransform(jvmtiEnv& jvmti, std::span<const LoadedClass> classes) {
  if (classes.empty()) return {};
  std::vector<jclass> types;
  for (const LoadedClass& loaded : classes) types.push_back(loaded.type);
  const jvmtiError error = jvmti.RetransformClasses(static_cast<jint>(types.size()), types.data());
  if (error == JVMTI_ERROR_NONE) return {};
  if (classes.size() == 1) {
    JvmtiMemory<char> name(jvmti);
    jvmti.GetErrorName(error, name.out());
    return {{classes[0].name, absl::StrCat("the JVM refuses to change it (",
                                           absl::NullSafeStringView(name.get()), ")")}};
  }
  // The JVM takes all or none, and does not say which was at fault.
  std::vector<RefusedClass> refused = Retransform(jvmti, classes.first(classes.size() / 2));
  const std::vector<RefusedClass> more = Retransform(jvmti, classes.subspan(classes.size() / 2));
  refused.insert(refused.end(), more.begin(), more.end());
  return refused;
}

}  // namespace prof
