#include "engines/alloc/native_alloc_engine.h"

#include <absl/strings/str_cat.h>

#include <mutex>
#include <string>
#include <utility>

#include "base/clock.h"
#include "engines/alloc/native_hooks.h"
#include "host/loader.h"

namespace prof {
namespace {

class NativeAllocEngine final : public Engine {
 public:
  NativeAllocEngine(const NativeAllocSettings& settings, const EngineContext& context)
      : settings_(settings), context_(context) {}
  ~NativeAllocEngine() override {
    if (sampler_ != nullptr) StopNativeSampler();
  }

  EngineInfo info() const override {
    const std::lock_guard lock(note_mutex_);
    return {.kind = EventKind::kNativeAlloc,
            .name = "malloc hooks",
            .interval = settings_.interval_bytes,
            .note = note_};
  }

  Status Start() override {
    surveyed_generation_ = LoaderGeneration();
    const AllocatorSurvey survey = SurveyAllocators();
    if (!survey.has_malloc) return Failure("no loaded library has a malloc that can be hooked");
    if (survey.malloc_is_in_program && settings_.live) {
      return Failure(
          "the program has malloc linked into it, so its frees cannot be seen and `live` would "
          "show false leaks; link the allocator dynamically");
    }
    if (Status hooked = HookAllocator(survey); !hooked.ok()) return hooked;
    NoteMissed(survey);
    sampler_ = StartNativeSampler(settings_, context_);
    return OkStatus();
  }

  int64_t Tend(int64_t now_ns) override {
    if (now_ns >= next_survey_ns_) {
      next_survey_ns_ = now_ns + kSecond;
      const uint64_t generation = LoaderGeneration();
      if (std::exchange(surveyed_generation_, generation) != generation) {
        NoteMissed(SurveyAllocators());
      }
    }
    return next_survey_ns_;
  }

  void Flush(int64_t /*now_ns*/) override {
    if (sampler_->overflowed() && !std::exchange(warned_of_overflow_, true)) {
      context_.log.Warn(
          "too many sampled native blocks are alive to follow them all until they are freed; "
          "raise the sampling interval or memlimit");
    }
  }

  uint32_t most_slowdown() const override {
    return SlowdownUpTo(1 << 30, settings_.interval_bytes);
  }
  void SlowDown(uint32_t factor) override { SlowDownNativeSampler(*sampler_, factor); }

  void Stop() override {
    StopNativeSampler();
    sampler_.reset();
  }

 private:
  void NoteMissed(const AllocatorSurvey& survey) {
    if (survey.missed.empty()) return;
    {
      const std::lock_guard lock(note_mutex_);
      if (!note_.empty()) return;
      note_ = survey.missed;
    }
    context_.log.Warn(absl::StrCat("the native allocation profile is partial: ", survey.missed));
  }

  const NativeAllocSettings settings_;
  const EngineContext context_;
  std::unique_ptr<NativeSampler> sampler_;
  uint64_t surveyed_generation_ = 0;
  int64_t next_survey_ns_ = 0;
  bool warned_of_overflow_ = false;
  mutable std::mutex note_mutex_;
  std::string note_;
};

}  // namespace

StatusOr<std::unique_ptr<Engine>> MakeNativeAllocEngine(const NativeAllocSettings& settings,
                                                        const EngineContext& context) {
  return std::unique_ptr<Engine>(std::make_unique<NativeAllocEngine>(settings, context));
}

}  // namespace prof
