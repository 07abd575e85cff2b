#include "engines/alloc/java_live_objects.h"

#include <utility>

#include "base/clock.h"

namespace prof {
namespace {

constexpr int64_t kSweepPeriod = 250 * kMillisecond;
constexpr int64_t kMaxCatchUp = 50 * kMillisecond;

// Unlike taking a strong reference, this does not keep the object alive through a marking.
bool IsCleared(JNIEnv& jni, jweak reference) {
  return jni.IsSameObject(reference, nullptr) == JNI_TRUE;
}

}  // namespace

void JavaLiveObjects::Followed::Release(JNIEnv& jni) const {
  if (witness != nullptr) jni.DeleteWeakGlobalRef(witness);
  if (object != nullptr) jni.DeleteWeakGlobalRef(object);
}

JavaLiveObjects::JavaLiveObjects(Jvm& jvm, LiveTickets& tickets,
                                 const std::atomic<uint64_t>& pauses)
    : jvm_(jvm),
      tickets_(tickets),
      regions_(jvm.library()),
      pauses_(pauses),
      swept_pauses_(pauses.load()) {}

JavaLiveObjects::~JavaLiveObjects() {
  stopping_ = true;
  wanted_.Signal();
  sweeper_.Join();
}

Status JavaLiveObjects::Start() {
  return sweeper_.Start("prof-live", Descriptors::kShared, [this] {
    const auto sweep = [this](jvmtiEnv&, JNIEnv& jni) { SweepUntilStopped(jni); };
    // Attaching fails while the heap is full.
    while (!jvm_.WithJni(sweep) && !stopping_) wanted_.WaitUntil(MonotonicNanos() + kSecond);
  });
}

LiveTicket JavaLiveObjects::Add(jvmtiEnv& jvmti, JNIEnv& jni, jobject object, uint64_t size) {
  if (jni.ExceptionCheck() == JNI_TRUE) return kNoTicket;
  Followed followed{.ticket = tickets_.Take(/*confirmed=*/false)};
  if (followed.ticket == kNoTicket) return kNoTicket;

  if (jobject witness = jni.NewByteArray(0)) {
    followed.witness = jni.NewWeakGlobalRef(witness);
    jni.DeleteLocalRef(witness);
  }
  if (followed.witness != nullptr) {
    followed.humongous = regions_.Find(jvmti, object, size);
    if (!followed.humongous) followed.object = jni.NewWeakGlobalRef(object);
  }
  if (!followed.humongous && followed.object == nullptr) {
    jni.ExceptionClear();  // The OutOfMemoryError is ours, and not for the host to see.
    followed.Release(jni);
    tickets_.Return(followed.ticket);
    return kNoTicket;
  }
  const std::lock_guard lock(mutex_);
  added_.push_back(followed);
  return followed.ticket;
}

void JavaLiveObjects::CatchUp() {
  const uint64_t pauses = pauses_;
  const int64_t deadline_ns = MonotonicNanos() + kMaxCatchUp;
  while (swept_pauses_ < pauses) {
    wanted_.Signal();
    if (!swept_.WaitUntil(deadline_ns)) return;
  }
}

void JavaLiveObjects::SweepUntilStopped(JNIEnv& jni) {
  while (!stopping_) {
    wanted_.WaitUntil(MonotonicNanos() + kSweepPeriod);
    // Even a concurrent collector fixes in a pause which weak references will read as cleared.
    if (const uint64_t pauses = pauses_; pauses != swept_pauses_) {
      Sweep(jni);
      swept_pauses_ = pauses;
      swept_.Signal();
    }
  }
  Sweep(jni);
  for (const Followed& followed : followed_) followed.Release(jni);
}

void JavaLiveObjects::Sweep(JNIEnv& jni) {
  std::vector<Followed> added;
  {
    const std::lock_guard lock(mutex_);
    added.swap(added_);
  }
  followed_.insert(followed_.end(), added.begin(), added.end());
  size_t kept = 0;
  for (Followed& followed : followed_) {
    if (Settle(jni, followed)) followed_[kept++] = followed;
  }
  followed_.resize(kept);
}

bool JavaLiveObjects::Settle(JNIEnv& jni, Followed& followed) {
  // The witness first: a collection between the two questions must not pass for one survived.
  const bool was_judged = followed.witness != nullptr && IsCleared(jni, followed.witness);
  if (followed.humongous ? followed.humongous->IsFreed() : IsCleared(jni, followed.object)) {
    followed.Release(jni);
    tickets_.Return(followed.ticket);
    return false;
  }
  if (was_judged) {
    jni.DeleteWeakGlobalRef(std::exchange(followed.witness, nullptr));
    tickets_.Confirm(followed.ticket);
  }
  return true;
}

}  // namespace prof
