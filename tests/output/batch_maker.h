// Makes a stream of batches, as the collector does. Not for signal handlers.
#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "profile/batch.h"
#include "profile/dictionary.h"

namespace prof {

inline constexpr int64_t kTestStart = 1'700'000'000 * kSecond;  // 2023-11-14 22:13:20 UTC
inline constexpr uint64_t kTestInterval = 10 * kMillisecond;

struct TestFrame {
  Function function;
  FrameType type = FrameType::kNative;
  uint32_t line = 0;
};

inline TestFrame Native(std::string name) {
  return {{.kind = FunctionKind::kNative, .owner = "libapp.so", .name = std::move(name)}};
}

inline TestFrame Java(std::string owner, std::string name, FrameType type = FrameType::kCompiled) {
  return {
      {FunctionKind::kJava, std::move(owner), std::move(name), "(Ljava/lang/String;I)V"}, type, 42};
}

inline TestFrame Class(std::string name) {
  return {{.kind = FunctionKind::kClass, .owner = std::move(name)}};
}

inline EngineInfo TestEngine(EventKind kind, bool live = false) {
  return {kind, "test", kTestInterval, "", SpecOf(kind).name, live};
}

class BatchMaker {
 public:
  explicit BatchMaker(uint32_t pid = 77)
      : source_(std::make_shared<Source>(
            Source{.program = "shop",
                   .pid = pid,
                   .host = "web-1",
                   .os = "Linux 6.1.0 x86_64",
                   .cpus = 4,
                   .jvm_name = "Test VM",
                   .jvm_version = "17.0.1",
                   .options = "start,event=cpu",
                   .profiler_version = "9.9",
                   .engines = {{EventKind::kCpu, "ctimer", kTestInterval, "perf is denied"}}})) {}

  // `stack` has its root first.
  Sample& Add(const std::vector<TestFrame>& stack, uint32_t count = 1,
              const Thread& thread = {.tid = 100, .os_name = "main"}) {
    std::vector<FrameId> frames;
    for (auto frame = stack.rbegin(); frame != stack.rend(); ++frame) {
      frames.push_back(dictionary_.Intern(Frame{.function = dictionary_.Intern(frame->function),
                                                .line = frame->line,
                                                .type = frame->type}));
    }
    batch_.tallies[0].taken += count;
    batch_.samples.push_back({.time_ns = now_ns_ + 5 * kMillisecond,
                              .weight = count * kTestInterval,
                              .count = count,
                              .stack = dictionary_.Intern(frames),
                              .thread = dictionary_.Intern(thread)});
    return batch_.samples.back();
  }

  // Takes all but the time, stack and thread from `sample`.
  Sample& Add(const Sample& sample, const std::vector<TestFrame>& stack) {
    Sample& added = Add(stack, /*count=*/0);
    const Sample placed = std::exchange(added, sample);
    added.time_ns = placed.time_ns;
    added.stack = placed.stack;
    added.thread = placed.thread;
    batch_.tallies[static_cast<size_t>(sample.kind)].taken += sample.count;
    return added;
  }

  ThreadId IdOf(const Thread& thread) { return dictionary_.Intern(thread); }

  void SetEngines(std::vector<EngineInfo> engines) {
    Source source = *source_;
    source.engines = std::move(engines);
    source_ = std::make_shared<Source>(std::move(source));
  }

  void Drop(uint64_t count) {
    batch_.tallies[0] +=
        {.taken = count, .dropped = count, .dropped_weight = count * kTestInterval};
  }

  void RestartIds() {
    dictionary_ = {};
    batch_.restarts_ids = true;
  }

  Batch Take(int64_t duration_ns = kSecond) {
    batch_.source = source_;
    batch_.start_ns = now_ns_;
    batch_.end_ns = now_ns_ += duration_ns;
    batch_.added = dictionary_.TakeNew();
    return std::exchange(batch_, {});
  }

  // A batch that can start a window, with one sample in the function `name`.
  Batch Fresh(const std::string& name, int64_t duration_ns = kSecond) {
    RestartIds();
    Add({Native(name)});
    return Take(duration_ns);
  }

  // A snapshot with one sample of `kind` in the function `name`.
  Batch Snapshot(EventKind kind, const std::string& name, uint64_t weight = 1000) {
    RestartIds();
    Add({.weight = weight, .size = 10, .kind = kind}, {Native(name)}).time_ns -= 3600 * kSecond;
    Batch snapshot = Take(0);
    snapshot.is_snapshot = true;
    RestartIds();
    return snapshot;
  }

 private:
  std::shared_ptr<const Source> source_;
  Dictionary dictionary_;
  Batch batch_{.restarts_ids = true};
  int64_t now_ns_ = kTestStart;
};

}  // namespace prof
