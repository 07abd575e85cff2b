#include "engines/lock/java_owner_watch.h"

#include <algorithm>

#include "base/clock.h"

namespace prof {
namespace {

constexpr int64_t kRefreshPeriod = 4 * kMillisecond;
constexpr int64_t kMaxAge = 50 * kMillisecond;
// With very many waiters the period grows, to keep the thread under a fiftieth of a core.
constexpr int64_t kRestPerWork = 50;
// Each attachment makes a java.lang.Thread, so the thread stays a while after the last wait.
constexpr int64_t kLinger = 2 * kSecond;

// In JavaWait::lock while the watching thread uses the reference. A waiter that finds it there
// leaves that thread to release the wait, so neither ever waits for the other.
jobject InUse() { return reinterpret_cast<jobject>(uintptr_t{1}); }

}  // namespace

Status ParkOwnerWatch::Start() {
  return thread_.Start("prof-locks", Descriptors::kShared, [this] { Run(); });
}

void ParkOwnerWatch::Stop() {
  stopping_ = true;
  asked_.Signal();
  stop_.Signal();
  thread_.Join();
  jvm_.WithJni([&](jvmtiEnv&, JNIEnv& jni) {
    for (uint32_t index = 1; index < table_.limit(); ++index) {
      if (jobject lock = table_.At(index).lock.exchange(nullptr)) jni.DeleteGlobalRef(lock);
    }
  });
}

JavaWait* ParkOwnerWatch::Watch(JNIEnv& jni, jobject lock) {
  JavaWait* const wait = table_.Take();
  if (wait == nullptr) return nullptr;
  wait->watch = this;
  Refresh(jni, *wait, lock);
  wait->lock = jni.NewGlobalRef(lock);
  return wait;
}

void ParkOwnerWatch::Unwatch(JNIEnv& jni, JavaWait& wait) {
  if (jobject lock = wait.lock.exchange(nullptr); lock != InUse()) Release(jni, wait, lock);
}

pid_t ParkOwnerWatch::Holder(uintptr_t cookie) noexcept {
  if (cookie == 0) return 0;
  const JavaWait& wait = *reinterpret_cast<const JavaWait*>(cookie);
  // The waiter has just looked for itself. Most waits are over before anybody else asks.
  if (!OnOwnThread()) return wait.holder;
  wait.watch.load()->asked_.Signal();
  return MonotonicNanos() - wait.holder_seen_ns <= kMaxAge ? wait.holder.load() : 0;
}

void ParkOwnerWatch::Run() {
  while (!stopping_ && asked_.WaitUntil(INT64_MAX) && !stopping_) {
    jvm_.WithJni([&](jvmtiEnv&, JNIEnv&) { RefreshWhileAsked(); });
  }
}

void ParkOwnerWatch::RefreshWhileAsked() {
  do {
    const int64_t cpu_ns = ReadClock(CLOCK_THREAD_CPUTIME_ID);
    // Again through WithJni, which knows whether the VM has died meanwhile.
    if (!jvm_.WithJni([&](jvmtiEnv&, JNIEnv& jni) { RefreshAll(jni); })) return;
    const int64_t rest_ns = (ReadClock(CLOCK_THREAD_CPUTIME_ID) - cpu_ns) * kRestPerWork;
    stop_.WaitUntil(MonotonicNanos() + std::max(kRefreshPeriod, rest_ns));
  } while (!stopping_ && (any_watched_ || asked_.WaitUntil(MonotonicNanos() + kLinger)) &&
           !stopping_);
}

void ParkOwnerWatch::RefreshAll(JNIEnv& jni) {
  any_watched_ = false;
  for (uint32_t index = 1; index < table_.limit(); ++index) {
    JavaWait& wait = table_.At(index);
    jobject lock = wait.lock.load();
    if (lock == nullptr || !wait.lock.compare_exchange_strong(lock, InUse())) continue;
    any_watched_ = true;
    Refresh(jni, wait, lock);
    if (jobject in_use = InUse(); !wait.lock.compare_exchange_strong(in_use, lock)) {
      Release(jni, wait, lock);
    }
  }
}

void ParkOwnerWatch::Refresh(JNIEnv& jni, JavaWait& wait, jobject lock) {
  wait.holder = owners_.TidOf(locks_.OwnerOf(jni, lock));
  wait.holder_seen_ns = MonotonicNanos();
}

void ParkOwnerWatch::Release(JNIEnv& jni, JavaWait& wait, jobject lock) {
  jni.DeleteGlobalRef(lock);
  table_.GiveBack(wait);
}

}  // namespace prof
