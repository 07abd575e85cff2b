#include "engines/alloc/java_alloc_engine.h"

#include <absl/strings/str_cat.h>

#include <atomic>
#include <mutex>
#include <utility>

#include "base/published.h"
#include "engines/alloc/java_sampler.h"

namespace prof {
namespace {

constexpr int kFirstSamplingRelease = 11;
// A thread must sit out the gap that it has drawn, even once the storm is over.
constexpr uint64_t kLongestLoweredInterval = 64 << 20;
constexpr char kTlabNote[] =
    "JDK 8 hides some allocations unless it runs with G1 or -XX:-FastTLABRefill";
constexpr char kNoLiveObjects[] = "live needs JDK 11 or later, so its profile will be empty";

class JavaAllocEngine;
// The VM may come alive after the engine that waited for it has gone.
constinit Published<JavaAllocEngine> waiting;

// Kept for good: a callback may still be on its way to an environment that is being disposed of.
jvmtiEnv* OwnEnvironment(JavaVM& vm) {
  static constinit jvmtiEnv* jvmti = nullptr;
  if (jvmti == nullptr) vm.GetEnv(reinterpret_cast<void**>(&jvmti), JVMTI_VERSION_1_1);
  return jvmti;
}

bool CanSample(jvmtiEnv& jvmti) {
  jint version = 0;
  jvmti.GetVersionNumber(&version);
  return (version & JVMTI_VERSION_MASK_MAJOR) >> JVMTI_VERSION_SHIFT_MAJOR >= kFirstSamplingRelease;
}

class JavaAllocEngine final : public Engine {
 public:
  JavaAllocEngine(const JavaAllocSettings& settings, const EngineContext& context)
      : settings_(settings),
        context_(context),
        info_{.kind = EventKind::kAlloc, .name = "jvmti", .interval = settings.interval_bytes} {
    const JvmLibrary* const library = context.jvm.library();
    if (library != nullptr && library->layout &&
        library->layout->java_version < kFirstSamplingRelease) {
      DescribeTlabSampler();
    }
  }

  EngineInfo info() const override {
    const std::lock_guard lock(mutex_);
    return info_;
  }

  // Even under -agentpath it waits for a live VM, so as not to take the capability away from an
  // agent that comes later on the command line and cannot do without it.
  Status Start() override {
    waiting.Publish(this);
    context_.jvm.OnLive([](JNIEnv&) {
      if (const Published<JavaAllocEngine>::Borrow engine(waiting); engine) engine->Begin();
    });
    std::unique_lock lock(mutex_);
    start_has_returned_ = true;
    if (!info_.name.empty()) return OkStatus();
    Status failure = Failure(info_.note);
    lock.unlock();
    waiting.Withdraw();
    return failure;
  }

  void Flush(int64_t /*now_ns*/) override {
    if (is_sampling_) sampler_->Flush();
  }

  uint32_t most_slowdown() const override {
    return is_sampling_ ? SlowdownUpTo(kLongestLoweredInterval, settings_.interval_bytes) : 1;
  }
  void SlowDown(uint32_t factor) override {
    if (is_sampling_) sampler_->SlowDown(factor);
  }

  void Stop() override {
    waiting.Withdraw();
    is_sampling_ = false;
    sampler_.reset();
  }

 private:
  void Begin() {
    if (has_begun_.exchange(true)) return;
    jvmtiEnv* const jvmti = OwnEnvironment(*context_.jvm.vm());
    if (jvmti == nullptr) return Fail("the JVM gives no JVMTI environment");
    const bool can_sample = CanSample(*jvmti);
    if (can_sample && settings_.prefers_tlab && BeginWithTlabs(*jvmti)) return;
    auto started = (can_sample ? StartJvmtiSampler : StartTlabSampler)(settings_, context_, *jvmti);
    if (!started.ok()) return Fail(started.status().message());
    sampler_ = *std::move(started);
    is_sampling_ = true;
    if (can_sample) return;

    if (settings_.live) context_.log.Warn(kNoLiveObjects);
    DescribeTlabSampler();
  }

  bool BeginWithTlabs(jvmtiEnv& jvmti) {
    auto started = settings_.live ? Failure("live follows objects through JVMTI")
                                  : StartTlabSampler(settings_, context_, jvmti);
    if (!started.ok()) {
      context_.log.Warn(absl::StrCat("tlab: ", started.status().message(),
                                     "; allocations are sampled through JVMTI"));
      return false;
    }
    sampler_ = *std::move(started);
    is_sampling_ = true;
    const std::lock_guard lock(mutex_);
    info_.name = "tlab";
    return true;
  }

  void DescribeTlabSampler() {
    const std::lock_guard lock(mutex_);
    info_.name = "tlab";
    info_.note = settings_.live ? absl::StrCat(kNoLiveObjects, "; ", kTlabNote) : kTlabNote;
  }

  void Fail(const std::string& cause) {
    std::unique_lock lock(mutex_);
    info_.name.clear();
    info_.note = cause;
    if (!start_has_returned_) return;
    lock.unlock();
    context_.log.Warn(absl::StrCat("no alloc profile: ", cause));
  }

  const JavaAllocSettings settings_;
  const EngineContext context_;
  std::atomic<bool> has_begun_ = false;
  std::atomic<bool> is_sampling_ = false;  // Publishes sampler_.
  std::unique_ptr<JavaSampler> sampler_;

  mutable std::mutex mutex_;  // Guards the rest.
  EngineInfo info_;
  bool start_has_returned_ = false;
};

}  // namespace

StatusOr<std::unique_ptr<Engine>> MakeJavaAllocEngine(const JavaAllocSettings& settings,
                                                      const EngineContext& context) {
  if (settings.interval_bytes > INT32_MAX) {
    return Failure("the JVM cannot sample at an interval of 2 GiB or more; try alloc=1g");
  }
  return std::make_unique<JavaAllocEngine>(settings, context);
}

}  // namespace prof
