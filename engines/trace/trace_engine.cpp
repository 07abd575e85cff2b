#include "engines/trace/trace_engine.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <utility>

#include "base/published.h"
#include "base/saved_errno.h"
#include "host/fork.h"
#include "host/java_probes.h"
#include "host/own_thread.h"

namespace prof {
namespace {

class ProbeEngine final : public Engine {
 public:
  ProbeEngine(ProbeKind kind, std::vector<JavaProbes::Target> targets, uint64_t interval,
              const EngineContext& context);

  EngineInfo info() const override;
  Status Start() override;
  bool Hush() override;
  void Stop() override;

  uint32_t run() const { return run_; }
  void Record(const RawSample& sample, ProbeSite site);

 private:
  EventKind event_kind() const {
    return kind_ == ProbeKind::kTimer ? EventKind::kTrace : EventKind::kCounter;
  }
  void Connect(JNIEnv& jni);

  const ProbeKind kind_;
  const uint64_t interval_;  // For timers, the least threshold.
  const EngineContext context_;
  const uint32_t run_;
  JavaProbes probes_;
  jvmtiEnv* jvmti_ = nullptr;  // Set before the first probe.
  std::atomic<bool> has_started_{false};

  mutable std::mutex mutex_;
  Status status_;
};

// The probe class stays for good, while engines come and go. A probe reaches only the run that
// placed it.
struct ProbeOutlet {
  Published<ProbeEngine> engine;
  alignas(64) std::atomic<uint32_t> active_run{0};
  std::atomic<uint64_t> interval{0};
  alignas(64) std::atomic<uint64_t> calls{0};
};
PROF_WIPED_AT_FORK std::array<ProbeOutlet, 2> probe_outlets;
constinit std::atomic<uint32_t> last_probe_run{0};

ProbeOutlet& OutletOf(ProbeKind kind) { return probe_outlets[static_cast<size_t>(kind)]; }

bool IsHostsCall(const ProbeOutlet& outlet, ProbeSite site) {
  return site.run == outlet.active_run.load() && !OnOwnThread() && !IsPlacingProbes();
}

void RecordCall(ProbeOutlet& outlet, ProbeSite site, const RawSample& sample) {
  const SavedErrno saved_errno;
  const Published<ProbeEngine>::Borrow engine(outlet.engine);
  if (engine && engine->run() == site.run) engine->Record(sample, site);
}

void JNICALL OnTimedCall(JNIEnv* /*jni*/, jclass /*type*/, jlong start_ns, jlong end_ns,
                         jint packed_site) {
  ProbeOutlet& outlet = OutletOf(ProbeKind::kTimer);
  const ProbeSite site = ProbeSite::Unpack(packed_site);
  if (!IsHostsCall(outlet, site)) return;
  // System.nanoTime reads the monotonic clock.
  const auto length = static_cast<uint64_t>(end_ns - start_ns);
  RecordCall(outlet, site,
             {.time_ns = end_ns, .weight = length, .size = length, .kind = EventKind::kTrace});
}

// One count for all threads, so that those that end take no calls with them.
void JNICALL OnCountedCall(JNIEnv* /*jni*/, jclass /*type*/, jint packed_site) {
  ProbeOutlet& outlet = OutletOf(ProbeKind::kCounter);
  const ProbeSite site = ProbeSite::Unpack(packed_site);
  if (!IsHostsCall(outlet, site)) return;
  const uint64_t interval = outlet.interval.load(std::memory_order_relaxed);
  if ((outlet.calls.fetch_add(1, std::memory_order_relaxed) + 1) % interval != 0) return;
  RecordCall(outlet, site, {.weight = interval, .kind = EventKind::kCounter});
}

ProbeEngine::ProbeEngine(ProbeKind kind, std::vector<JavaProbes::Target> targets, uint64_t interval,
                         const EngineContext& context)
    : kind_(kind),
      interval_(interval),
      context_(context),
      run_(++last_probe_run),
      probes_(kind, run_, std::move(targets), context.jvm, context.log) {}

EngineInfo ProbeEngine::info() const {
  const std::lock_guard lock(mutex_);
  return {.kind = event_kind(),
          .name = status_.ok() ? "bytecode" : "",
          .interval = interval_,
          .note = status_.ok() ? probes_.note() : status_.message()};
}

Status ProbeEngine::Start() {
  ProbeOutlet& outlet = OutletOf(kind_);
  outlet.interval = interval_;
  outlet.calls = 0;
  outlet.engine.Publish(this);
  outlet.active_run = run_;
  // By the time the VM is live, this engine may be gone.
  context_.jvm.OnLive([&outlet, run = run_](JNIEnv& jni) {
    const Published<ProbeEngine>::Borrow engine(outlet.engine);
    if (engine && engine->run() == run) engine->Connect(jni);
  });
  Status status;
  {
    const std::lock_guard lock(mutex_);
    has_started_ = true;
    status = status_;
  }
  if (!status.ok()) Stop();
  return status;
}

void ProbeEngine::Connect(JNIEnv& jni) {
  context_.jvm.WithJni([&](jvmtiEnv& shared, JNIEnv&) { jvmti_ = &shared; });
  Status status = DefineProbeClass(jni, {OnTimedCall, OnCountedCall});
  if (status.ok()) status = probes_.Insert(jni, /*is_jvm_starting=*/has_started_);
  if (status.ok()) return;
  const std::lock_guard lock(mutex_);
  status_ = status;
  if (has_started_) {
    context_.log.Error(absl::StrCat(kind_ == ProbeKind::kTimer ? "no trace" : "no count of calls",
                                    ": ", status.message()));
  }
}

// JDK 17 frees the rewritten methods as soon as it has restored the old ones.
bool ProbeEngine::Hush() {
  constexpr int64_t kLongestWait = 200 * kMillisecond;
  ProbeOutlet& outlet = OutletOf(kind_);
  outlet.active_run = 0;
  outlet.engine.Publish(nullptr);
  outlet.engine.AwaitBorrowers(MonotonicNanos() + kLongestWait);
  return true;
}

void ProbeEngine::Stop() {
  OutletOf(kind_).active_run = 0;
  OutletOf(kind_).engine.Withdraw();
  probes_.Remove();
}

void ProbeEngine::Record(const RawSample& sample, ProbeSite site) {
  const auto spell = context_.costs.InHook(sample.kind);
  // Asked for the stack of a thread that is being mounted, the VM waits until it no longer is.
  const bool must_not_ask = site.may_be_mounting && context_.jvm.virtual_layout() != nullptr;
  context_.recorder.RecordJava(sample, {}, must_not_ask ? nullptr : jvmti_);
}

}  // namespace

StatusOr<std::unique_ptr<Engine>> MakeTraceEngine(const std::vector<TraceTarget>& targets,
                                                  const EngineContext& context) {
  std::vector<JavaProbes::Target> parsed;
  int64_t least_ns = INT64_MAX;
  for (const TraceTarget& target : targets) {
    StatusOr<MethodPattern> pattern = MethodPattern::Parse(target.pattern);
    if (!pattern.ok()) return pattern.status();
    parsed.push_back({*std::move(pattern), target.threshold_ns});
    least_ns = std::min(least_ns, target.threshold_ns);
  }
  return std::unique_ptr<Engine>(
      std::make_unique<ProbeEngine>(ProbeKind::kTimer, std::move(parsed), least_ns, context));
}

StatusOr<std::unique_ptr<Engine>> MakeCallEngine(const std::string& pattern, uint64_t interval,
                                                 const EngineContext& context) {
  const StatusOr<MethodPattern> parsed = MethodPattern::Parse(pattern);
  if (!parsed.ok()) return parsed.status();
  return std::unique_ptr<Engine>(std::make_unique<ProbeEngine>(
      ProbeKind::kCounter, std::vector<JavaProbes::Target>{{*parsed, 0}}, interval, context));
}

}  // namespace prof
