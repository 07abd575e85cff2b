#include "engines/lock/java_lock_engine.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/published.h"
#include "engines/lock/java_concurrent_locks.h"
#include "engines/lock/java_lock_owners.h"
#include "engines/lock/java_owner_watch.h"
#include "engines/lock/java_wait_table.h"
#include "engines/lock/lock_waits.h"
#include "engines/lock/mount_events.h"
#include "host/java_natives.h"
#include "host/jvm_memory.h"
#include "host/own_thread.h"
#include "profile/contexts.h"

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
  uint32_t most_slowdown() const override { return waits_.most_slowdown(); }
  void SlowDown(uint32_t factor) override { waits_.SlowDown(factor); }
  void Stop() override;

  uint32_t run() const { return run_; }
  void Connect(JNIEnv& jni);

  // Returns the wait's index, or 0 if there is no room for it.
  uint32_t BeginMonitorWait(jobject object);
  // With no `object` the wait is dropped.
  void EndMonitorWait(JNIEnv& jni, uint32_t index, jobject object);
  Park BeginPark(JNIEnv& jni, const ConcurrentLocks::Awaited& awaited);
  void EndPark(JNIEnv& jni, const Park& park, jclass type, bool is_pinned);
  // For a virtual thread that leaves its carrier. Returns as BeginMonitorWait does.
  uint32_t BeginUnmountedPark(JNIEnv& jni, const ConcurrentLocks::Awaited& awaited);
  void EndUnmountedPark(JNIEnv& jni, uint32_t index, jobject lock);
  void NoteMount(uint32_t index) { table_.At(index).mounted_ns = MonotonicNanos(); }
  bool IsOnVirtualThread() const;

 private:
  Status FollowParks(JNIEnv& jni);
  std::optional<RawSample> End(const LockWaits::Wait& wait);
  void Record(RawSample sample, ThreadState state, jclass type, bool is_pinned);

  const int64_t threshold_ns_;
  const EngineContext context_;
  const uint32_t run_;
  LockWaits waits_;
  JavaWaitTable table_;
  // Set by Connect(), before the first wait.
  std::optional<JavaLockOwners> owners_;
  std::optional<ParkOwnerWatch> watch_;
  std::atomic<bool> follows_mounts_{false};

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
struct Ticket {
  static Ticket Load(jvmtiEnv& jvmti) {
    void* stored = nullptr;
    jvmti.GetThreadLocalStorage(nullptr, &stored);
    return std::bit_cast<Ticket>(stored);
  }
  // Given a null thread, JDK 21 would hold up all virtual threads, which can deadlock.
  void Store(jvmtiEnv& jvmti, jthread self) const {
    jvmti.SetThreadLocalStorage(self, std::bit_cast<void*>(*this));
  }

  uint32_t run;
  uint32_t index : 31;  // 0 if there is no wait.
  uint32_t is_park : 1;
};

void FinishMonitorWait(jvmtiEnv& jvmti, JNIEnv& jni, jthread self, jobject entered) {
  const Ticket ticket = Ticket::Load(jvmti);
  if (ticket.index == 0) return;
  Ticket{}.Store(jvmti, self);
  WithEngine(ticket.run, [&](JavaLockEngine& engine) {
    ticket.is_park != 0 ? engine.EndUnmountedPark(jni, ticket.index, nullptr)
                        : engine.EndMonitorWait(jni, ticket.index, entered);
  });
}

void JNICALL OnUnmount(jvmtiEnv* jvmti, JNIEnv* jni, jthread thread) {
  const uint32_t run = hooks.active_run;
  if (const Ticket open = Ticket::Load(*jvmti); open.index != 0 && open.run == run) return;
  const ConcurrentLocks::Awaited awaited = hooks.locks.load()->AwaitedBy(*jni, thread);
  if (awaited.lock == nullptr) return;
  WithEngine(run, [&](JavaLockEngine& engine) {
    Ticket{run, engine.BeginUnmountedPark(*jni, awaited), 1}.Store(*jvmti, thread);
  });
}

void JNICALL OnMount(jvmtiEnv* jvmti, JNIEnv* jni, jthread thread) {
  const Ticket ticket = Ticket::Load(*jvmti);
  if (ticket.index == 0) return;
  if (ticket.is_park == 0) {
    return WithEngine(ticket.run, [&](JavaLockEngine& engine) { engine.NoteMount(ticket.index); });
  }
  Ticket{}.Store(*jvmti, thread);
  jobject lock = hooks.locks.load()->AwaitedBy(*jni, thread).lock;
  WithEngine(ticket.run,
             [&](JavaLockEngine& engine) { engine.EndUnmountedPark(*jni, ticket.index, lock); });
}

void JNICALL OnContendedEnter(jvmtiEnv* jvmti, JNIEnv* jni, jthread thread, jobject object) {
  if (OnOwnThread()) return;
  // Another agent's callback may contend in turn. The outer wait must not stay open for ever.
  FinishMonitorWait(*jvmti, *jni, thread, nullptr);
  const uint32_t run = hooks.active_run;
  uint32_t index = 0;
  WithEngine(run, [&](JavaLockEngine& engine) { index = engine.BeginMonitorWait(object); });
  Ticket{run, index, 0}.Store(*jvmti, thread);
}

void JNICALL OnContendedEntered(jvmtiEnv* jvmti, JNIEnv* jni, jthread thread, jobject object) {
  FinishMonitorWait(*jvmti, *jni, thread, object);
}

void RealPark(JNIEnv* jni, jobject unsafe, jboolean is_absolute, jlong time) {
  using Function = void(JNIEnv*, jobject, jboolean, jlong);
  reinterpret_cast<Function*>(hooks.real_park.load())(jni, unsafe, is_absolute, time);
}

void JNICALL OnPark(JNIEnv* jni, jobject unsafe, jboolean is_absolute, jlong time) {
  const uint32_t run = hooks.active_run;
  jthread self = nullptr;
  if (run == 0 || OnOwnThread() ||
      hooks.jvmti.load()->GetCurrentThread(&self) != JVMTI_ERROR_NONE || self == nullptr) {
    return RealPark(jni, unsafe, is_absolute, time);
  }
  ConcurrentLocks::Awaited awaited = hooks.locks.load()->AwaitedBy(*jni, self);
  // A virtual thread gets here only if it is pinned. Whatever it waits for, it holds up its
  // carrier.
  bool is_pinned = false;
  WithEngine(run, [&](JavaLockEngine& engine) { is_pinned = engine.IsOnVirtualThread(); });
  if (is_pinned && awaited.lock == nullptr) awaited.lock = self;
  if (awaited.lock == nullptr) return RealPark(jni, unsafe, is_absolute, time);

  // Now, because the park may end with an exception pending, which rules out most of JNI.
  jclass type = jni->GetObjectClass(awaited.lock);
  std::optional<JavaLockEngine::Park> park;
  WithEngine(run, [&](JavaLockEngine& engine) { park = engine.BeginPark(*jni, awaited); });
  RealPark(jni, unsafe, is_absolute, time);
  if (park)
    WithEngine(run, [&](JavaLockEngine& engine) { engine.EndPark(*jni, *park, type, is_pinned); });
}

pid_t MonitorHolder(uintptr_t cookie) noexcept {
  const JavaWait& wait = *reinterpret_cast<const JavaWait*>(cookie);
  JavaLockOwners* const owners = wait.owners;
  return owners == nullptr ? 0 : owners->HolderOf(wait.monitor, wait.first_owner);
}

// A thread that fails to unmount gets the events all the same, and then waits where it is.
bool KeptCarrier(const JavaWait& wait) noexcept {
  return wait.mounted_ns == 0 || MonotonicNanos() - wait.mounted_ns >
                                     std::max(kMillisecond, wait.mounted_ns - wait.wait.start_ns);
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
  if (parks.ok() && context_.jvm.virtual_layout() != nullptr) {
    const Status mounts = FollowMounts(*hooks.jvmti, OnUnmount, OnMount);
    follows_mounts_ = mounts.ok();
    if (!mounts.ok())
      gaps.push_back(absl::StrCat("virtual threads' parks left out: ", mounts.message()));
  }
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
    if (follows_mounts_) FollowMounts(*jvmti, nullptr, nullptr).IgnoreError();
    jvmti->SetEventNotificationMode(JVMTI_DISABLE, JVMTI_EVENT_MONITOR_CONTENDED_ENTER, nullptr);
    jvmti->SetEventNotificationMode(JVMTI_DISABLE, JVMTI_EVENT_MONITOR_CONTENDED_ENTERED, nullptr);
  });
}

uint32_t JavaLockEngine::BeginMonitorWait(jobject object) {
  JavaWait* const wait = table_.Take();
  if (wait == nullptr) return 0;
  wait->mounted_ns = 0;
  const uintptr_t monitor = owners_ ? owners_->AwaitedMonitor(object) : 0;
  if (const std::optional<LockWaits::Wait> brief = waits_.BeginIfBrief(monitor)) {
    wait->wait = *brief;
    return table_.IndexOf(*wait);
  }
  const auto spell = context_.costs.InShortHook(EventKind::kLock);
  if (owners_) {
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
  const std::optional<RawSample> sample = End(wait.wait);
  const bool kept_carrier = follows_mounts_ && KeptCarrier(wait);
  table_.GiveBack(wait);
  if (!sample || object == nullptr) return;
  Record(*sample, ThreadState::kBlocked, jni.GetObjectClass(object),
         kept_carrier && IsOnVirtualThread());
}

bool JavaLockEngine::IsOnVirtualThread() const {
  const ThreadRecord* const thread = context_.threads.Current();
  return thread != nullptr && context_.recorder.walker().VirtualThreadOn(*thread) != 0;
}

uint32_t JavaLockEngine::BeginUnmountedPark(JNIEnv& jni, const ConcurrentLocks::Awaited& awaited) {
  JavaWait* const wait = table_.Take();
  if (wait == nullptr) return 0;
  const Park park = BeginPark(jni, awaited);
  wait->wait = park.wait;
  wait->watched = park.watched;
  return table_.IndexOf(*wait);
}

// With no `lock` the wait is dropped.
void JavaLockEngine::EndUnmountedPark(JNIEnv& jni, uint32_t index, jobject lock) {
  JavaWait& wait = table_.At(index);
  const Park park{wait.wait, wait.watched, lock};
  table_.GiveBack(wait);
  EndPark(jni, park, lock != nullptr ? jni.GetObjectClass(lock) : nullptr, /*is_pinned=*/false);
}

JavaLockEngine::Park JavaLockEngine::BeginPark(JNIEnv& jni,
                                               const ConcurrentLocks::Awaited& awaited) {
  if (const std::optional<LockWaits::Wait> brief = waits_.BeginIfBrief(AddressOf(awaited.lock)))
    return {*brief, nullptr, awaited.lock};
  const auto spell = context_.costs.InShortHook(EventKind::kLock);
  JavaWait* const watched =
      awaited.names_owner && watch_ ? watch_->Watch(jni, awaited.lock) : nullptr;
  return {waits_.Begin(AddressOf(awaited.lock), ParkOwnerWatch::Holder,
                       reinterpret_cast<uintptr_t>(watched)),
          watched, awaited.lock};
}

void JavaLockEngine::EndPark(JNIEnv& jni, const Park& park, jclass type, bool is_pinned) {
  ParkOwnerWatch* const watch = watch_ && park.watched != nullptr ? &*watch_ : nullptr;
  // End() asks who has the lock next.
  if (watch != nullptr && type != nullptr && jni.ExceptionCheck() == JNI_FALSE) {
    watch->Refresh(jni, *park.watched, park.lock);
  }
  const std::optional<RawSample> sample = End(park.wait);
  if (watch != nullptr) watch->Unwatch(jni, *park.watched);
  if (sample && type != nullptr) Record(*sample, ThreadState::kParked, type, is_pinned);
}

std::optional<RawSample> JavaLockEngine::End(const LockWaits::Wait& wait) {
  if (wait.is_brief) return waits_.End(wait);
  const auto spell = context_.costs.InShortHook(EventKind::kLock);
  return waits_.End(wait);
}

void JavaLockEngine::Record(RawSample sample, ThreadState state, jclass type, bool is_pinned) {
  const auto spell = context_.costs.InHook(EventKind::kLock);
  if (Contexts* const contexts = is_pinned ? UseContexts() : nullptr) {
    sample.work = context_.recorder.WorkOf(*context_.threads.Current());
    contexts->Set(sample.work->context, contexts->labels.Intern("pinned", "true"));
  }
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
