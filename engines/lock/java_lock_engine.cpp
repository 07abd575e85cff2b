#include "engines/lock/java_lock_engine.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/strip.h>

#include <atomic>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/published.h"
#include "engines/lock/java_concurrent_locks.h"
#include "engines/lock/java_lock_owners.h"
#include "engines/lock/java_owner_watch.h"
#include "engines/lock/java_wait_table.h"
#include "engines/lock/lock_waits.h"
#include "host/java_natives.h"
#include "host/jvm_memory.h"
#include "host/own_thread.h"

namespace prof {
namespace {

class JavaLockEngine final : public Engine {
 public:
  struct Park {
    LockWaits::Wait wait;
    JavaWait* watched;
    jobject lock;
  };

  JavaLockEngine(const JavaLockSettings& settings, const EngineContext& context);

  EngineInfo info() const override;
  Status Start() override;
  int64_t Tend(int64_t now_ns) override { return waits_.Tend(now_ns); }
  void Flush(int64_t /*now_ns*/) override { waits_.Flush(); }
  void Stop() override;

  uint32_t run() const { return run_; }
  void Connect(JNIEnv& jni);

  // Returns the wait's index, or 0 if there is no room for it.
  uint32_t BeginMonitorWait(jobject object);
  // With no `object` the wait is dropped.
  void EndMonitorWait(JNIEnv& jni, uint32_t index, jobject object);
  Park BeginPark(JNIEnv& jni, const ConcurrentLocks::Awaited& awaited);
  void EndPark(JNIEnv& jni, const Park& park, jclass type);

 private:
  Status FollowParks(JNIEnv& jni);
  void Record(RawSample sample, ThreadState state, jclass type);

  const int64_t threshold_ns_;
  const EngineContext context_;
  const uint32_t run_;
  LockWaits waits_;
  JavaWaitTable table_;
  // Set by Connect(), before the first wait.
  std::optional<JavaLockOwners> owners_;
  std::optional<ParkOwnerWatch> watch_;

  mutable std::mutex mutex_;  // Guards the rest.
  bool started_ = false;
  bool failed_ = false;
  std::string note_;
};

// What the JVM calls stays for good, while engines come and go. Each engine has a run number of its
// own, and a wait is ended only by the run that began it.
struct Hooks {
  Published<JavaLockEngine> engine;
  std::atomic<uint32_t> last_run{0};
  std::atomic<uint32_t> active_run{0};  // 0 unless waits are being timed.
  std::atomic<jvmtiEnv*> jvmti{nullptr};
  std::atomic<const ConcurrentLocks*> locks{nullptr};
  std::atomic<void*> real_park{nullptr};
  bool park_is_bound = false;
};
constinit Hooks hooks;

// Does nothing if that run is over. No wait happens inside `use`, so Stop() is never held up.
template <typename Use>
void WithEngine(uint32_t run, Use use) {
  if (run == 0 || run != hooks.active_run) return;
  const Published<JavaLockEngine>::Borrow engine(hooks.engine);
  if (engine && engine->run() == run) use(*engine.operator->());
}

// JVMTI's thread-local storage follows a virtual thread from carrier to carrier. It holds the run
// and the wait's index, and so nothing that would have to be freed after a stop.
void FinishMonitorWait(jvmtiEnv& jvmti, JNIEnv& jni, jobject entered) {
  void* stored = nullptr;
  jvmti.GetThreadLocalStorage(nullptr, &stored);
  const auto ticket = reinterpret_cast<uintptr_t>(stored);
  const auto index = static_cast<uint32_t>(ticket);
  if (index == 0) return;
  jvmti.SetThreadLocalStorage(nullptr, nullptr);
  WithEngine(ticket >> 32,
             [&](JavaLockEngine& engine) { engine.EndMonitorWait(jni, index, entered); });
}

void JNICALL OnContendedEnter(jvmtiEnv* jvmti, JNIEnv* jni, jthread /*thread*/, jobject object) {
  if (OnOwnThread()) return;
  // Another agent's callback may contend in turn. The outer wait must not stay open for ever.
  FinishMonitorWait(*jvmti, *jni, nullptr);
  const uint32_t run = hooks.active_run;
  uint32_t index = 0;
  WithEngine(run, [&](JavaLockEngine& engine) { index = engine.BeginMonitorWait(object); });
  jvmti->SetThreadLocalStorage(nullptr, reinterpret_cast<void*>(uintptr_t{run} << 32 | index));
}

void JNICALL OnContendedEntered(jvmtiEnv* jvmti, JNIEnv* jni, jthread /*thread*/, jobject object) {
  FinishMonitorWait(*jvmti, *jni, object);
}

void RealPark(JNIEnv* jni, jobject unsafe, jboolean is_absolute, jlong time) {
  using Function = void(JNIEnv*, jobject, jboolean, jlong);
  reinterpret_cast<Function*>(hooks.real_park.load())(jni, unsafe, is_absolute, time);
}

void JNICALL OnPark(JNIEnv* jni, jobject unsafe, jboolean is_absolute, jlong time) {
  const uint32_t run = hooks.active_run;
  if (run == 0 || OnOwnThread()) return RealPark(jni, unsafe, is_absolute, time);
  const ConcurrentLocks::Awaited awaited = hooks.locks.load()->AwaitedByCaller(*hooks.jvmti, *jni);
  if (awaited.lock == nullptr) return RealPark(jni, unsafe, is_absolute, time);

  // Now, because the park may end with an exception pending, which rules out most of JNI.
  jclass type = jni->GetObjectClass(awaited.lock);
  std::optional<JavaLockEngine::Park> park;
  WithEngine(run, [&](JavaLockEngine& engine) { park = engine.BeginPark(*jni, awaited); });
  RealPark(jni, unsafe, is_absolute, time);
  if (park) WithEngine(run, [&](JavaLockEngine& engine) { engine.EndPark(*jni, *park, type); });
}

pid_t MonitorHolder(uintptr_t cookie) noexcept {
  const JavaWait& wait = *reinterpret_cast<const JavaWait*>(cookie);
  JavaLockOwners* const owners = wait.owners;
  return owners == nullptr ? 0 : owners->HolderOf(wait.monitor, wait.first_owner);
}

Status MakeEnvironment(JavaVM& vm) {
  if (hooks.jvmti != nullptr) return OkStatus();
  jvmtiEnv* jvmti = nullptr;
  if (const jint error = vm.GetEnv(reinterpret_cast<void**>(&jvmti), JVMTI_VERSION_1_1)) {
    return Failure(absl::StrCat("the JVM offers no JVMTI (error ", error, ")"));
  }
  jvmtiEventCallbacks callbacks{};
  callbacks.MonitorContendedEnter = OnContendedEnter;
  callbacks.MonitorContendedEntered = OnContendedEntered;
  jvmti->SetEventCallbacks(&callbacks, sizeof callbacks);
  hooks.jvmti = jvmti;
  return OkStatus();
}

Status FollowMonitors(jvmtiEnv& jvmti) {
  jvmtiCapabilities capabilities{};
  capabilities.can_generate_monitor_events = 1;
  jvmtiError error = jvmti.AddCapabilities(&capabilities);
  // In this order, so that every wait that begins also ends.
  for (const jvmtiEvent event :
       {JVMTI_EVENT_MONITOR_CONTENDED_ENTERED, JVMTI_EVENT_MONITOR_CONTENDED_ENTER}) {
    if (error == JVMTI_ERROR_NONE) {
      error = jvmti.SetEventNotificationMode(JVMTI_ENABLE, event, nullptr);
    }
  }
  if (error == JVMTI_ERROR_NONE) return OkStatus();
  return Failure(absl::StrCat("the JVM refuses monitor events (JVMTI error ", error, ")"));
}

Status BindPark(JNIEnv& jni, const VmLayout& layout) {
  if (hooks.park_is_bound) return OkStatus();
  if (hooks.locks == nullptr) {
    const StatusOr<ConcurrentLocks> locks = ConcurrentLocks::Find(jni);
    if (!locks.ok()) return locks.status();
    hooks.locks = new ConcurrentLocks(*locks);
  }
  jclass unsafe =
      jni.FindClass(layout.java_version == 8 ? "sun/misc/Unsafe" : "jdk/internal/misc/Unsafe");
  if (unsafe == nullptr) {
    jni.ExceptionClear();
    return Failure("this JDK has no class Unsafe");
  }
  const JNINativeMethod park{const_cast<char*>("park"), const_cast<char*>("(ZJ)V"),
                             reinterpret_cast<void*>(OnPark)};
  if (const Status status = RebindNativeMethod(jni, layout, unsafe, park, hooks.real_park);
      !status.ok()) {
    return Failure(absl::StrCat("cannot hook Unsafe.park: ", status.message()));
  }
  hooks.park_is_bound = true;
  return OkStatus();
}

JavaLockEngine::JavaLockEngine(const JavaLockSettings& settings, const EngineContext& context)
    : threshold_ns_(settings.threshold_ns),
      context_(context),
      run_(++hooks.last_run),
      waits_(EventKind::kLock, settings.threshold_ns, context_) {}

EngineInfo JavaLockEngine::info() const {
  const std::lock_guard lock(mutex_);
  EngineInfo info{.kind = EventKind::kLock,
                  .name = failed_ ? "" : "jvmti",
                  .interval = static_cast<uint64_t>(threshold_ns_),
                  .note = note_};
  if (table_.overflowed()) {
    absl::StrAppend(&info.note, note_.empty() ? "" : "; ", "waits beyond ",
                    JavaWaitTable::kCapacity, " at once were missed");
  }
  return info;
}

Status JavaLockEngine::Start() {
  hooks.engine.Publish(this);
  // By the time the VM is live, this engine may be gone.
  context_.jvm.OnLive([run = run_](JNIEnv& jni) {
    const Published<JavaLockEngine>::Borrow engine(hooks.engine);
    if (engine && engine->run() == run) engine->Connect(jni);
  });
  {
    const std::lock_guard lock(mutex_);
    started_ = true;
    if (!failed_) return OkStatus();
  }
  Stop();
  return Failure(info().note);
}

void JavaLockEngine::Connect(JNIEnv& jni) {
  Status monitors = MakeEnvironment(*context_.jvm.vm());
  Status parks = monitors;
  if (monitors.ok()) {
    parks = FollowParks(jni);
    monitors = FollowMonitors(*hooks.jvmti);
    hooks.active_run = run_;
  }
  std::vector<std::string> gaps;
  if (!monitors.ok()) gaps.push_back(absl::StrCat("monitors left out: ", monitors.message()));
  if (!parks.ok()) gaps.push_back(absl::StrCat("java.util.concurrent left out: ", parks.message()));
  if (gaps.empty()) return;

  const std::lock_guard lock(mutex_);
  failed_ = !monitors.ok() && !parks.ok();
  note_ = absl::StrJoin(gaps, "; ");
  if (started_) context_.log.Warn(absl::StrCat("lock profile: ", note_));
}

Status JavaLockEngine::FollowParks(JNIEnv& jni) {
  const JvmLibrary* const library = context_.jvm.library();
  if (library == nullptr) return Failure("this JVM is not HotSpot");
  if (!library->layout) return Failure(library->why_no_layout);
  JavaLockOwners& owners = owners_.emplace(*library->layout, context_.threads);
  if (Status status = BindPark(jni, *library->layout); !status.ok()) return status;
  const Status watching = watch_.emplace(context_.jvm, *hooks.locks, owners, table_).Start();
  if (!watching.ok()) {
    context_.log.Warn(
        absl::StrCat("long waits in java.util.concurrent have no holder: ", watching.message()));
  }
  return OkStatus();
}

void JavaLockEngine::Stop() {
  hooks.active_run = 0;
  hooks.engine.Withdraw();
  hooks.active_run = 0;  // Connect() may have been under way.
  if (watch_) watch_->Stop();
  jvmtiEnv* const jvmti = hooks.jvmti;
  if (jvmti == nullptr) return;
  context_.jvm.WithJni([&](jvmtiEnv&, JNIEnv&) {
    jvmti->SetEventNotificationMode(JVMTI_DISABLE, JVMTI_EVENT_MONITOR_CONTENDED_ENTER, nullptr);
    jvmti->SetEventNotificationMode(JVMTI_DISABLE, JVMTI_EVENT_MONITOR_CONTENDED_ENTERED, nullptr);
  });
}

uint32_t JavaLockEngine::BeginMonitorWait(jobject object) {
  JavaWait* const wait = table_.Take();
  if (wait == nullptr) return 0;
  uintptr_t monitor = 0;
  if (owners_) {
    monitor = owners_->AwaitedMonitor(object);
    wait->owners = &*owners_;
    wait->monitor = monitor;
    wait->first_owner = owners_->UnnamedOwnerOf(monitor, object);
  }
  wait->wait = waits_.Begin(monitor, MonitorHolder, reinterpret_cast<uintptr_t>(wait));
  return table_.IndexOf(*wait);
}

// The thread holds the monitor now, so whatever is done here makes others wait.
void JavaLockEngine::EndMonitorWait(JNIEnv& jni, uint32_t index, jobject object) {
  JavaWait& wait = table_.At(index);
  const std::optional<RawSample> sample = waits_.End(wait.wait);
  table_.GiveBack(wait);
  if (sample && object != nullptr)
    Record(*sample, ThreadState::kBlocked, jni.GetObjectClass(object));
}

JavaLockEngine::Park JavaLockEngine::BeginPark(JNIEnv& jni,
                                               const ConcurrentLocks::Awaited& awaited) {
  JavaWait* const watched =
      awaited.names_owner && watch_ ? watch_->Watch(jni, awaited.lock) : nullptr;
  return {waits_.Begin(AddressOf(awaited.lock), ParkOwnerWatch::Holder,
                       reinterpret_cast<uintptr_t>(watched)),
          watched, awaited.lock};
}

void JavaLockEngine::EndPark(JNIEnv& jni, const Park& park, jclass type) {
  ParkOwnerWatch* const watch = watch_ && park.watched != nullptr ? &*watch_ : nullptr;
  // End() asks who has the lock next.
  if (watch != nullptr && jni.ExceptionCheck() == JNI_FALSE) {
    watch->Refresh(jni, *park.watched, park.lock);
  }
  const std::optional<RawSample> sample = waits_.End(park.wait);
  if (watch != nullptr) watch->Unwatch(jni, *park.watched);
  if (sample) Record(*sample, ThreadState::kParked, type);
}

void JavaLockEngine::Record(RawSample sample, ThreadState state, jclass type) {
  jvmtiEnv& jvmti = *hooks.jvmti;
  JvmtiMemory<char> signature(jvmti);
  jvmti.GetClassSignature(type, signature.out(), nullptr);
  absl::string_view name = absl::NullSafeStringView(signature.get());
  if (absl::ConsumePrefix(&name, "L")) absl::ConsumeSuffix(&name, ";");
  sample.state = state;
  context_.recorder.RecordJava(sample, name, &jvmti);
}

}  // namespace

StatusOr<std::unique_ptr<Engine>> MakeJavaLockEngine(const JavaLockSettings& settings,
                                                     const EngineContext& context) {
  return std::unique_ptr<Engine>(std::make_unique<JavaLockEngine>(settings, context));
}

}  // namespace prof
