#include "host/java_redefinitions.h"

#include <jvmti.h>

#include <functional>
#include <map>
#include <mutex>
#include <string_view>

#include "host/fork.h"

namespace prof {
namespace {

PROF_WIPED_AT_FORK std::mutex rewritten_classes_mutex;
// Whether each has been redefined since. Null unless the watch is on.
PROF_WIPED_AT_FORK std::map<std::string, bool, std::less<>>* rewritten_classes = nullptr;

// An environment that cannot retransform is called only to load a class, or to redefine it.
void JNICALL OnLoadOrRedefinition(jvmtiEnv* /*jvmti*/, JNIEnv* /*jni*/, jclass redefined,
                                  jobject /*loader*/, const char* name, jobject /*domain*/,
                                  jint /*size*/, const unsigned char* /*bytes*/, jint* /*new_size*/,
                                  unsigned char** /*new_bytes*/) {
  if (redefined == nullptr || name == nullptr) return;
  const std::lock_guard lock(rewritten_classes_mutex);
  if (rewritten_classes == nullptr) return;
  const auto found = rewritten_classes->find(std::string_view(name));
  if (found != rewritten_classes->end()) found->second = true;
}

}  // namespace

void WatchRedefinitions(JavaVM& vm, JNIEnv& jni) {
  constexpr jint kJniOfJdk21 = 0x150000;
  if (jni.GetVersion() >= kJniOfJdk21) return;
  {
    const std::lock_guard lock(rewritten_classes_mutex);
    if (rewritten_classes != nullptr) return;
    rewritten_classes = new std::map<std::string, bool, std::less<>>;
  }
  jvmtiEnv* jvmti = nullptr;
  if (vm.GetEnv(reinterpret_cast<void**>(&jvmti), JVMTI_VERSION_1_1) != JNI_OK) return;
  jvmtiEventCallbacks callbacks{};
  callbacks.ClassFileLoadHook = OnLoadOrRedefinition;
  jvmti->SetEventCallbacks(&callbacks, sizeof callbacks);
  jvmti->SetEventNotificationMode(JVMTI_ENABLE, JVMTI_EVENT_CLASS_FILE_LOAD_HOOK, nullptr);
}

void NoteRewrittenClass(const std::string& class_name) {
  const std::lock_guard lock(rewritten_classes_mutex);
  if (rewritten_classes != nullptr) rewritten_classes->try_emplace(class_name, false);
}

bool WouldLoseRedefinition(const std::string& class_name) {
  const std::lock_guard lock(rewritten_classes_mutex);
  if (rewritten_classes == nullptr) return false;
  const auto found = rewritten_classes->find(class_name);
  return found != rewritten_classes->end() && found->second;
}

}  // namespace prof
