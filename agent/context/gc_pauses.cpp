#include "agent/context/gc_pauses.h"

#include <atomic>

#include "base/clock.h"
#include "base/published.h"
#include "host/fork.h"

namespace prof {
namespace {

PROF_WIPED_AT_FORK Published<SampleRecorder> pause_recorder;
constinit std::atomic<int64_t> pause_began_ns{0};

// The JVM is at a safepoint, so these two may not call it.
void JNICALL OnPauseBegin(jvmtiEnv* /*jvmti*/) { pause_began_ns.store(MonotonicNanos()); }

void JNICALL OnPauseEnd(jvmtiEnv* /*jvmti*/) {
  const int64_t began_ns = pause_began_ns.exchange(0);
  const Published<SampleRecorder>::Borrow recorder(pause_recorder);
  if (recorder && began_ns != 0) recorder->RecordEpisode(EpisodeKind::kGcPause, began_ns, 0);
}

// For good: that costs a clock's reading in each pause, and spares each stop a call of the JVM.
void EnablePauseEvents(JavaVM& vm) {
  jvmtiEnv* jvmti = nullptr;
  if (vm.GetEnv(reinterpret_cast<void**>(&jvmti), JVMTI_VERSION_1_1) != JNI_OK) return;
  jvmtiCapabilities wanted{};
  wanted.can_generate_garbage_collection_events = 1;
  if (jvmti->AddCapabilities(&wanted) != JVMTI_ERROR_NONE) return;
  jvmtiEventCallbacks callbacks{};
  callbacks.GarbageCollectionStart = OnPauseBegin;
  callbacks.GarbageCollectionFinish = OnPauseEnd;
  jvmti->SetEventCallbacks(&callbacks, sizeof callbacks);
  // The end first, or a beginning could be paired with the end of a later pause.
  for (const jvmtiEvent event :
       {JVMTI_EVENT_GARBAGE_COLLECTION_FINISH, JVMTI_EVENT_GARBAGE_COLLECTION_START}) {
    jvmti->SetEventNotificationMode(JVMTI_ENABLE, event, nullptr);
  }
}

}  // namespace

void WatchGcPauses(Jvm& jvm, SampleRecorder& recorder) {
  static constinit std::atomic<bool> has_asked{false};
  pause_recorder.Publish(&recorder);
  if (!has_asked.exchange(true)) jvm.OnLive([&jvm](JNIEnv&) { EnablePauseEvents(*jvm.vm()); });
}

void IgnoreGcPauses() { pause_recorder.Withdraw(); }

}  // namespace prof
