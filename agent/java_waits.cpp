#include "agent/java_waits.h"

#include <absl/strings/str_cat.h>

#include "agent/api/java_text.h"
#include "host/java_calls.h"

namespace prof {
namespace {

constexpr char kGivesText[] = "()Ljava/lang/String;";
constexpr jint kReferences = 16;

std::string TextOf(JNIEnv& jni, jobject object, const char* method) {
  return FromJava(jni, static_cast<jstring>(JavaCalls(jni).Object(object, method, kGivesText)));
}

std::string Describe(const std::string& lock, const std::string& holder) {
  return holder.empty() ? lock : absl::StrCat(lock, ", held by ", holder);
}

// Runs `work` in a frame of local references of its own.
std::string InFrame(JNIEnv& jni, auto work) {
  if (jni.PushLocalFrame(kReferences) != JNI_OK) {
    jni.ExceptionClear();
    return "";
  }
  std::string text = work();
  jni.PopLocalFrame(nullptr);
  return text;
}

}  // namespace

std::map<int64_t, std::string> AwaitedLocks(JNIEnv& jni,
                                            const std::vector<jlong>& platform_threads) {
  const auto count = static_cast<jsize>(platform_threads.size());
  jlongArray ids = jni.NewLongArray(count);
  jni.ExceptionClear();
  if (ids == nullptr) return {};
  jni.SetLongArrayRegion(ids, 0, count, platform_threads.data());
  JavaCalls java(jni);
  jobject bean = java.Static("java/lang/management/ManagementFactory", "getThreadMXBean",
                             "()Ljava/lang/management/ThreadMXBean;");
  auto* const infos = static_cast<jobjectArray>(
      java.Object(bean, "getThreadInfo", "([J)[Ljava/lang/management/ThreadInfo;", ids));
  std::map<int64_t, std::string> locks;
  for (jsize i = 0; infos != nullptr && i < count; ++i) {
    locks[platform_threads[i]] = InFrame(jni, [&] {
      jobject info = jni.GetObjectArrayElement(infos, i);
      return Describe(TextOf(jni, info, "getLockName"), TextOf(jni, info, "getLockOwnerName"));
    });
  }
  return locks;
}

std::string AwaitedByParked(JNIEnv& jni, jthread thread) {
  return InFrame(jni, [&] {
    JavaCalls java(jni);
    jobject blocker = java.Static("java/util/concurrent/locks/LockSupport", "getBlocker",
                                  "(Ljava/lang/Thread;)Ljava/lang/Object;", thread);
    if (blocker == nullptr) return std::string();
    jclass ownable = java.Class("java.util.concurrent.locks.AbstractOwnableSynchronizer");
    jfieldID field = java.Field(ownable, "exclusiveOwnerThread", "Ljava/lang/Thread;");
    jobject owner = field != nullptr && jni.IsInstanceOf(blocker, ownable) != JNI_FALSE
                        ? jni.GetObjectField(blocker, field)
                        : nullptr;
    return Describe(TextOf(jni, jni.GetObjectClass(blocker), "getName"),
                    owner != nullptr ? NameOfThread(jni, owner) : "");
  });
}

std::string NameOfThread(JNIEnv& jni, jthread thread) {
  return InFrame(jni, [&] {
    const std::string name = TextOf(jni, thread, "getName");
    return name.empty() ? absl::StrCat("virtual-", JavaCalls(jni).Long(thread, "getId", "()J"))
                        : name;
  });
}

}  // namespace prof
