// Follows sampled Java objects: confirms an object's ticket once it has survived a collection that
// began after it was made, and returns the ticket when it is freed.
// Context: never in a signal handler; each method says which thread calls it.
// When full: there are never more objects than tickets; one that gets no ticket is not followed.
//
// JVMTI reports pauses, and with a concurrent collector those say nothing of what was examined. So
// each object gets a witness: a scrap of garbage made just after it. Once the witness is gone, a
// collection has judged things as young as the object.
#pragma once

#include <jvmti.h>

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

#include "base/status.h"
#include "base/wakeup.h"
#include "host/g1_regions.h"
#include "host/jvm.h"
#include "host/own_thread.h"
#include "profile/live_tickets.h"

namespace prof {

class JavaLiveObjects {
 public:
  // On a thread of the live VM. The caller counts the ends of the collector's pauses in `pauses`.
  JavaLiveObjects(Jvm& jvm, LiveTickets& tickets, const std::atomic<uint64_t>& pauses);
  // After the last Add(). Settles the tickets once more, and leaves those of live objects held.
  ~JavaLiveObjects();

  Status Start();

  // On the allocating thread. Allocates on the Java heap, and so may be sampled itself.
  LiveTicket Add(jvmtiEnv& jvmti, JNIEnv& jni, jobject object, uint64_t size);

  // On one thread only: waits, briefly, until the tickets reflect all finished collections.
  void CatchUp();

 private:
  struct Followed {
    LiveTicket ticket = kNoTicket;
    jweak witness = nullptr;  // Null once the ticket is confirmed.
    // One or the other.
    jweak object = nullptr;
    std::optional<HumongousObject> humongous;

    void Release(JNIEnv& jni) const;
  };

  void SweepUntilStopped(JNIEnv& jni);
  void Sweep(JNIEnv& jni);
  // False if the object has been freed.
  bool Settle(JNIEnv& jni, Followed& followed);

  Jvm& jvm_;
  LiveTickets& tickets_;
  const G1Regions regions_;
  const std::atomic<uint64_t>& pauses_;
  std::atomic<uint64_t> swept_pauses_;
  std::atomic<bool> stopping_ = false;
  Wakeup wanted_;
  Wakeup swept_;

  std::mutex mutex_;
  std::vector<Followed> added_;     // Guarded by the mutex.
  std::vector<Followed> followed_;  // The sweeper's own.
  OwnThread sweeper_;
};

}  // namespace prof
