#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "base/published.h"
#include "base/random.h"
#include "base/safe_memory.h"
#include "engines/alloc/byte_countdown.h"
#include "engines/alloc/java_sampler.h"
#include "host/own_thread.h"
#include "host/tlab_hooks.h"

namespace prof {
namespace {

class TlabSampler;
constinit Published<TlabSampler> running;

// The object that makes a thread take a new buffer stands for all of that buffer.
class TlabSampler final : public JavaSampler {
 public:
  TlabSampler(uint64_t interval, const EngineContext& context, const VmLayout& vm)
      : interval_(interval),
        recorder_(context.recorder),
        costs_(context.costs),
        vm_(vm),
        next_seed_(context.seed) {
    running.Publish(this);
  }
  ~TlabSampler() override { running.Withdraw(); }

  void OnAllocation(uintptr_t klass, uint64_t object_bytes, uint64_t taken_bytes) noexcept {
    // What is smaller than the interval is kept in proportion, and then stands for all of it.
    const uint64_t weight = std::max(taken_bytes, LoweredInterval(interval_, slowdown()));
    if (weight == 0 || Random(next_seed_++).Next() % weight >= taken_bytes) return;

    const auto spell = costs_.InHook(EventKind::kAlloc);
    const uintptr_t symbol = SafeLoad(klass + vm_.klass.name);
    std::array<char, SampleBuffer::kMaxClassName> name;
    size_t length = std::min<size_t>(SafeLoad<uint16_t>(symbol + vm_.symbol.length), name.size());
    if (!SafeCopy(name.data(), symbol + vm_.symbol.body, length)) length = 0;
    recorder_.RecordJava({.weight = weight, .size = object_bytes, .kind = EventKind::kAlloc},
                         {name.data(), length}, nullptr);
  }

 private:
  const uint64_t interval_;
  SampleRecorder& recorder_;
  CostMeter& costs_;
  const VmLayout& vm_;
  std::atomic<uint64_t> next_seed_;
};

void Observe(uintptr_t klass, uint64_t object_bytes, uint64_t taken_bytes) noexcept {
  if (OnOwnThread()) return;
  if (const Published<TlabSampler>::Borrow sampler(running); sampler) {
    sampler->OnAllocation(klass, object_bytes, taken_bytes);
  }
}

}  // namespace

StatusOr<std::unique_ptr<JavaSampler>> StartTlabSampler(const JavaAllocSettings& settings,
                                                        const EngineContext& context,
                                                        jvmtiEnv& jvmti) {
  const JvmLibrary* const library = context.jvm.library();
  // On a processor where JDK 8 is untested, the hooks say so themselves.
  if (library == nullptr || !library->walk_layout ||
      (!library->layout && library->walk_layout->java_version != 8)) {
    return Failure(absl::StrCat(context.jvm.name(), " ", context.jvm.version(),
                                " is no release of HotSpot whose buffers can be followed"));
  }
  if (Status hooked = HookTlabEvents(jvmti, *library, Observe); !hooked.ok()) return hooked;
  return std::make_unique<TlabSampler>(settings.interval_bytes, context, *library->walk_layout);
}

}  // namespace prof
