#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>

#include <atomic>
#include <cmath>
#include <optional>
#include <string>

#include "base/mapped_array.h"
#include "base/published.h"
#include "base/saved_errno.h"
#include "base/text.h"
#include "base/thread_local.h"
#include "engines/alloc/byte_countdown.h"
#include "engines/alloc/java_live_objects.h"
#include "engines/alloc/java_sampler.h"
#include "host/jvm_memory.h"
#include "host/own_thread.h"
#include "stacks/hotspot/metadata.h"

namespace prof {
namespace {

constexpr jint kVmDefaultInterval = 512 << 10;

class JvmtiSampler;
constinit Published<JvmtiSampler> running;
constinit std::atomic<uint64_t> gc_pauses{0};
PROF_THREAD_LOCAL bool in_callback = false;

// The VM draws exponential gaps, so it samples an object with probability 1 - exp(-size/interval).
uint64_t WeightOf(uint64_t size, uint64_t interval) {
  if (interval == 0 || size == 0) return size;
  const auto bytes = static_cast<double>(size);
  return std::llround(bytes / -std::expm1(-bytes / static_cast<double>(interval)));
}

std::string NameOf(jvmtiEnv& jvmti, jclass type) {
  JvmtiMemory<char> signature(jvmti);
  if (jvmti.GetClassSignature(type, signature.out(), nullptr) != JVMTI_ERROR_NONE) return {};
  absl::string_view name = signature.get();
  if (absl::ConsumePrefix(&name, "L")) absl::ConsumeSuffix(&name, ";");
  return ClassName(ToValidUtf8(name));
}

// The interval with which the VM drew the bytes until a thread's next sample.
struct Gap {
  std::atomic<pid_t> tid;
  std::atomic<uint64_t> interval;
};

// By thread index. Kept for good, since a gap lasts into the next recording.
const MappedArray<Gap>& GapsOfThreads() {
  static const auto* const gaps = new MappedArray<Gap>(ThreadRegistry::kCapacity);
  return *gaps;
}

class JvmtiSampler final : public JavaSampler, private ThreadObserver {
 public:
  JvmtiSampler(const JavaAllocSettings& settings, const EngineContext& context, jvmtiEnv& jvmti)
      : settings_(settings), context_(context), jvmti_(jvmti) {
    capabilities_.can_generate_sampled_object_alloc_events = 1;
    capabilities_.can_generate_garbage_collection_events = settings.live ? 1 : 0;
  }

  ~JvmtiSampler() override {
    if (!has_capabilities_) return;
    running.Withdraw();  // First, since a sample may set the interval.
    context_.threads.RemoveObserver(*this);
    context_.jvm.WithJni([this](jvmtiEnv&, JNIEnv&) {
      SetEvents(JVMTI_DISABLE);
      // The interval belongs to the whole VM, and the next agent may rely on the default.
      jvmti_.SetHeapSamplingInterval(kVmDefaultInterval);
      jvmti_.RelinquishCapabilities(&capabilities_);
    });
  }

  Status Start() {
    jvmtiError error = jvmti_.AddCapabilities(&capabilities_);
    if (error == JVMTI_ERROR_NOT_AVAILABLE) {
      return Failure(
          "another agent is sampling allocations, and the JVM lets only one do so; turn that off "
          "in the other agent");
    }
    has_capabilities_ = error == JVMTI_ERROR_NONE;
    if (has_capabilities_ && settings_.live) {
      Status started = live_.emplace(context_.jvm, context_.tickets, gc_pauses).Start();
      if (!started.ok()) return started;
    }
    if (has_capabilities_) context_.threads.AddObserver(*this);
    running.Publish(this);
    const jvmtiEventCallbacks callbacks = Callbacks();
    const auto interval = static_cast<jint>(settings_.interval_bytes);
    if (error == JVMTI_ERROR_NONE) error = jvmti_.SetEventCallbacks(&callbacks, sizeof callbacks);
    if (error == JVMTI_ERROR_NONE) error = jvmti_.SetHeapSamplingInterval(interval);
    if (error == JVMTI_ERROR_NONE) error = SetEvents(JVMTI_ENABLE);
    if (error == JVMTI_ERROR_NONE) return OkStatus();
    running.Withdraw();
    return Failure(absl::StrCat("the JVM refuses to sample allocations (JVMTI error ", error, ")"));
  }

  void Flush() override {
    if (live_) live_->CatchUp();
  }

 private:
  static jvmtiEventCallbacks Callbacks() {
    jvmtiEventCallbacks callbacks{};
    callbacks.GarbageCollectionFinish = [](jvmtiEnv*) { ++gc_pauses; };
    callbacks.SampledObjectAlloc = [](jvmtiEnv*, JNIEnv* jni, jthread, jobject object, jclass type,
                                      jlong size) {
      if (in_callback || OnOwnThread()) return;
      const SavedErrno saved_errno;
      const Published<JvmtiSampler>::Borrow sampler(running);
      if (!sampler) return;
      in_callback = true;
      sampler->OnSample(*jni, object, type, size);
      in_callback = false;
    };
    return callbacks;
  }

  jvmtiError SetEvents(jvmtiEventMode mode) {
    if (live_) {
      const jvmtiError error =
          jvmti_.SetEventNotificationMode(mode, JVMTI_EVENT_GARBAGE_COLLECTION_FINISH, nullptr);
      if (error != JVMTI_ERROR_NONE) return error;
    }
    return jvmti_.SetEventNotificationMode(mode, JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, nullptr);
  }

  void OnThreadStart(ThreadRecord& thread) override {
    Gap& gap = gaps_[thread.index];
    const pid_t tid = thread.tid.load();
    if (gap.tid.exchange(tid) != tid) gap.interval.store(interval_);
  }
  void OnThreadEnd(ThreadRecord& /*thread*/) override {}

  // The interval by which this sample was chosen. The VM draws a thread's gap when the thread
  // starts, and then just before each callback, so a change reaches it one sample late.
  uint64_t TakeInterval() {
    const uint64_t in_vm = interval_.load();
    const ThreadRecord* const thread = context_.threads.Current();
    const uint64_t drawn =
        thread == nullptr ? in_vm : gaps_[thread->index].interval.exchange(in_vm);
    const uint64_t wanted = LoweredInterval(settings_.interval_bytes, slowdown());
    if (wanted != in_vm && !is_setting_.exchange(true)) {
      jvmti_.SetHeapSamplingInterval(static_cast<jint>(wanted));
      interval_.store(wanted);
      is_setting_.store(false);
    }
    return drawn;
  }

  void OnSample(JNIEnv& jni, jobject object, jclass type, uint64_t size) {
    const auto spell = context_.costs.InHook(EventKind::kAlloc);
    RawSample sample{
        .weight = WeightOf(size, TakeInterval()), .size = size, .kind = EventKind::kAlloc};
    if (!context_.recorder.Admit(sample)) return;
    if (live_) sample.ticket = live_->Add(jvmti_, jni, object, size);
    context_.recorder.RecordJava(sample, NameOf(jvmti_, type), &jvmti_);
  }

  const JavaAllocSettings settings_;
  const EngineContext context_;
  jvmtiEnv& jvmti_;
  jvmtiCapabilities capabilities_{};
  bool has_capabilities_ = false;
  std::atomic<uint64_t> interval_{settings_.interval_bytes};  // The VM's.
  std::atomic<bool> is_setting_{false};
  const MappedArray<Gap>& gaps_ = GapsOfThreads();
  std::optional<JavaLiveObjects> live_;
};

}  // namespace

StatusOr<std::unique_ptr<JavaSampler>> StartJvmtiSampler(const JavaAllocSettings& settings,
                                                         const EngineContext& context,
                                                         jvmtiEnv& jvmti) {
  auto sampler = std::make_unique<JvmtiSampler>(settings, context, jvmti);
  if (Status started = sampler->Start(); !started.ok()) return started;
  // For the frames that come from JVMTI, which are named in the shared environment.
  context.jvm.WithJni([](jvmtiEnv& shared, JNIEnv&) {
    jvmtiCapabilities lines{};
    lines.can_get_line_numbers = 1;
    shared.AddCapabilities(&lines);
  });
  return sampler;
}

}  // namespace prof
