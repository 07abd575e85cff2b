#include "host/virtual_threads.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <bit>
#include <vector>

#include "base/safe_memory.h"
#include "host/java_calls.h"

namespace prof {
namespace {

// Generational ZGC keeps an address shifted: on x86-64, by as much as its lowest bit of colour
// says.
uintptr_t WithoutColour(const VmLayout& vm, uintptr_t reference) noexcept {
  if (!IsFlagOn(vm.heap.uses_z) || !IsFlagOn(vm.heap.z_is_generational)) return reference;
#ifdef __x86_64__
  return reference >> (13 + std::countr_zero(reference >> 12 | 16));
#else
  return reference >> 16;
#endif
}

}  // namespace

std::optional<VirtualLayout> VirtualLayout::Find(JNIEnv& jni, const VmLayout& vm) {
  if (vm.thread.virtual_object < 0 || vm.thread.object < 0) return std::nullopt;
  JavaCalls java(jni);
  jobject unsafe =
      java.Static("jdk/internal/misc/Unsafe", "getUnsafe", "()Ljdk/internal/misc/Unsafe;");
  const auto offset = [&](jclass type, const char* field) {
    return static_cast<int>(java.Long(unsafe, "objectFieldOffset",
                                      "(Ljava/lang/Class;Ljava/lang/String;)J", type,
                                      java.Text(field)));
  };
  jclass chunk = java.Class("jdk.internal.vm.StackChunk");
  VirtualLayout layout{offset(java.Class("java.lang.Thread"), "tid"),
                       offset(java.Class("java.lang.VirtualThread"), "cont"),
                       offset(java.Class("jdk.internal.vm.Continuation"), "tail"),
                       offset(chunk, "parent"), offset(chunk, "sp")};
  if (!java.ok()) return std::nullopt;
  layout.bottom = offset(chunk, "bottom");
  return layout;
}

int64_t MountedVirtualThread(const VmLayout& vm, const VirtualLayout& layout,
                             const ThreadRecord& carrier) noexcept {
  const uintptr_t thread = carrier.java_thread.load();
  const uintptr_t running = thread == 0 ? 0 : HandleAt(thread + vm.thread.virtual_object);
  if (running == 0 || running == HandleAt(thread + vm.thread.object)) return 0;
  const auto id =
      SafeLoad<int64_t>(vm.monitor.owner_id >= 0 ? thread + vm.monitor.owner_id
                                                 : WithoutColour(vm, running) + layout.thread_id);
  return id > 0 && id != carrier.java_id.load() ? id : 0;
}

VirtualThreadList::VirtualThreadList(jvmtiEnv& jvmti, JNIEnv& jni)
    : jvmti_(jvmti), jni_(jni), type_(JavaCalls(jni).Class("java.lang.VirtualThread")) {}

bool VirtualThreadList::IsInUse() const {
  jint status = 0;
  return type_ != nullptr && jvmti_.GetClassStatus(type_, &status) == JVMTI_ERROR_NONE &&
         (status & JVMTI_CLASS_STATUS_INITIALIZED) != 0;
}

Status VirtualThreadList::VisitSome(size_t most, Random& random,
                                    absl::FunctionRef<void(const Unmounted&)> visit) {
  if (jni_.PushLocalFrame(3 * kMaxContainers) != JNI_OK) {
    jni_.ExceptionClear();
    return Failure("the JVM is out of memory");
  }
  const absl::Cleanup pop_frame = [this] { jni_.PopLocalFrame(nullptr); };
  JavaCalls java(jni_);
  const auto list = [&](jobject container, const char* method) {
    jobject stream = java.Object(container, method, "()Ljava/util/stream/Stream;");
    auto* const array =
        static_cast<jobjectArray>(java.Object(stream, "toArray", "()[Ljava/lang/Object;"));
    jni_.DeleteLocalRef(stream);
    return std::pair(array, array != nullptr ? jni_.GetArrayLength(array) : 0);
  };
  std::vector<jobject> containers = {java.Static("jdk/internal/vm/ThreadContainers", "root",
                                                 "()Ljdk/internal/vm/ThreadContainer;")};
  std::vector<std::pair<jobjectArray, jsize>> members;
  double total = 0;
  bool is_whole = true;
  for (size_t i = 0; i < containers.size(); ++i) {
    total += members.emplace_back(list(containers[i], "threads")).second;
    const auto [children, count] = list(containers[i], "children");
    for (jsize child = 0; child < count; ++child) {
      is_whole = containers.size() < kMaxContainers;
      if (is_whole) containers.push_back(jni_.GetObjectArrayElement(children, child));
    }
    jni_.DeleteLocalRef(children);
  }
  jfieldID id = java.Field(type_, "tid", "J");
  jfieldID carrier = java.Field(type_, "carrierThread", "Ljava/lang/Thread;");
  if (!java.ok()) return Failure("the JDK did not list them");

  // One at random from each stretch of this length.
  const double stride = std::max(1.0, total / static_cast<double>(most));
  auto member = members.begin();
  double passed = 0;
  for (size_t stretch = 0; stretch < most; ++stretch) {
    const double place = (static_cast<double>(stretch) + random.Fraction()) * stride;
    for (; member != members.end() && place >= passed + member->second; ++member)
      passed += member->second;
    if (member == members.end()) break;
    jobject thread = jni_.GetObjectArrayElement(member->first, static_cast<jsize>(place - passed));
    jobject mounted_on = jni_.IsInstanceOf(thread, type_) != JNI_FALSE
                             ? jni_.GetObjectField(thread, carrier)
                             : jni_.NewLocalRef(thread);
    if (jint state = 0; mounted_on == nullptr &&
                        jvmti_.GetThreadState(thread, &state) == JVMTI_ERROR_NONE &&
                        (state & JVMTI_THREAD_STATE_ALIVE) != 0) {
      visit({thread, jni_.GetLongField(thread, id), (state & JVMTI_THREAD_STATE_RUNNABLE) != 0,
             stride});
    }
    jni_.DeleteLocalRef(mounted_on);
    jni_.DeleteLocalRef(thread);
  }
  return is_whole
             ? OkStatus()
             : Failure(absl::StrCat("only ", kMaxContainers, " executors and scopes are searched"));
}

}  // namespace prof
