#include "host/jvm_threads.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <span>
#include <string>

#include "base/safe_memory.h"
#include "base/text.h"
#include "host/java_calls.h"
#include "host/jvm_memory.h"
#include "host/own_thread.h"

namespace prof {
namespace {

// Reads java.lang.Thread's fields, which runs none of a subclass's code.
class ThreadFields {
 public:
  explicit ThreadFields(JNIEnv& jni) : jni_(jni) {
    jclass type = jni.FindClass("java/lang/Thread");
    if (type != nullptr) id_ = jni.GetFieldID(type, "tid", "J");
    if (id_ != nullptr) java_thread_ = jni.GetFieldID(type, "eetop", "J");
    if (java_thread_ == nullptr) jni.ExceptionClear();
    jni.DeleteLocalRef(type);
  }

  int64_t Id(jthread thread) const { return Read(thread, id_); }
  // 0 once the thread has ended.
  uintptr_t JavaThread(jthread thread) const { return Read(thread, java_thread_); }

 private:
  jlong Read(jthread thread, jfieldID field) const {
    return field == nullptr ? 0 : jni_.GetLongField(thread, field);
  }

  JNIEnv& jni_;
  jfieldID id_ = nullptr;
  jfieldID java_thread_ = nullptr;
};

std::string NameOf(jvmtiEnv& jvmti, JNIEnv& jni, jthread thread) {
  jvmtiThreadInfo info{};
  if (jvmti.GetThreadInfo(thread, &info) != JVMTI_ERROR_NONE) return {};
  const JvmtiMemory<char> name(jvmti, info.name);
  jni.DeleteLocalRef(info.thread_group);
  jni.DeleteLocalRef(info.context_class_loader);
  return ToValidUtf8(absl::NullSafeStringView(name.get()));
}

// The thread itself, unless it is a mounted virtual one.
jthread CarrierOf(JNIEnv& jni, jthread thread) {
  if (thread == nullptr) return nullptr;
  jfieldID field =
      JavaCalls(jni).Field(jni.GetObjectClass(thread), "carrierThread", "Ljava/lang/Thread;");
  jthread carrier = field != nullptr ? jni.GetObjectField(thread, field) : nullptr;
  return carrier != nullptr ? carrier : thread;
}

}  // namespace

void MarkCurrentJavaThread(jvmtiEnv& jvmti, JNIEnv& jni, jthread thread, ThreadRegistry& registry) {
  const auto tid = static_cast<pid_t>(syscall(SYS_gettid));
  if (IsOwnThread(tid)) return;
  const ThreadFields fields(jni);
  registry.MarkJavaThread(tid, fields.JavaThread(thread), reinterpret_cast<uintptr_t>(&jni),
                          NameOf(jvmti, jni, thread), fields.Id(thread));
}

void MarkAllJavaThreads(jvmtiEnv& jvmti, JNIEnv& jni, ThreadIdPath path, ThreadRegistry& registry) {
  jthread self = nullptr;
  if (jvmti.GetCurrentThread(&self) != JVMTI_ERROR_NONE) return;
  const ThreadFields fields(jni);
  if (fields.JavaThread(self) == 0) self = CarrierOf(jni, self);
  MarkCurrentJavaThread(jvmti, jni, self, registry);

  const uintptr_t own_java_thread = fields.JavaThread(self);
  if (path.os_thread < 0 || path.tid < 0 || own_java_thread == 0) return;
  // Each JNIEnv lies inside its JavaThread.
  const uintptr_t env_offset = reinterpret_cast<uintptr_t>(&jni) - own_java_thread;

  jint count = 0;
  JvmtiMemory<jthread> threads(jvmti);
  if (jvmti.GetAllThreads(&count, threads.out()) != JVMTI_ERROR_NONE) return;
  jni.EnsureLocalCapacity(count);  // Only so that -Xcheck:jni does not warn.
  jni.ExceptionClear();
  for (jthread thread : std::span(threads.get(), count)) {
    const uintptr_t java_thread = fields.JavaThread(thread);
    if (java_thread == 0 || java_thread == own_java_thread) continue;
    const auto tid = SafeLoad<pid_t>(SafeLoad(java_thread + path.os_thread) + path.tid);
    // A thread may end at any point here, which frees what was just read.
    if (tid <= 0 || fields.JavaThread(thread) == 0 || IsOwnThread(tid)) continue;
    registry.MarkJavaThread(tid, java_thread, java_thread + env_offset, NameOf(jvmti, jni, thread),
                            fields.Id(thread));
    if (fields.JavaThread(thread) == 0) registry.UnmarkJavaThread(tid);
  }
}

}  // namespace prof
