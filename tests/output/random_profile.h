// A seeded profile with every kind of event, frame and awkward name. Not for signal handlers.
#pragma once

#include <absl/strings/str_cat.h>

#include <random>
#include <string>
#include <vector>

#include "profile/profile.h"
#include "tests/output/batch_maker.h"

namespace prof {

class RandomProfile {
 public:
  explicit RandomProfile(uint32_t seed) : random_(seed) {}

  Profile Make() {
    Profile profile(size_t{1} << 30);
    std::vector<EngineInfo> engines;
    for (const EventKind kind :
         {EventKind::kCpu, EventKind::kWall, EventKind::kAlloc, EventKind::kLock,
          EventKind::kNativeAlloc, EventKind::kNativeLock}) {
      const bool is_live = SpecOf(kind).unit == WeightUnit::kBytes && Below(2) == 0;
      if (kind == EventKind::kCpu || Below(2) == 0) engines.push_back(TestEngine(kind, is_live));
    }
    for (uint32_t pid = 1 + Below(3); pid > 0; --pid) {
      BatchMaker maker(pid);
      maker.SetEngines(engines);
      const std::string host = Below(2) == 0 ? "web-1" : Word();
      const Labels labels = Below(2) == 0 ? Labels{} : Labels{{"region=" + Word(), Word()}};
      for (const bool is_snapshot : {false, true}) {
        Batch batch = MakeBatch(maker, engines, is_snapshot);
        auto source = std::make_shared<Source>(*batch.source);
        source->host = host;
        source->labels = labels;
        batch.source = source;
        if (!is_snapshot || !batch.samples.empty()) profile.Add(batch);
      }
    }
    return profile;
  }

 private:
  uint32_t Below(size_t limit) { return random_() % limit; }

  std::string Word() {
    constexpr const char* kWords[] = {"run",  "a b",       "x;y",   "größe",
                                      "日本", "tab\there", "\"q\\", "n 7"};
    return absl::StrCat(kWords[Below(std::size(kWords))], Below(3));
  }

  TestFrame AnyFrame() {
    using enum FrameType;
    constexpr FrameType kJavaTypes[] = {kInterpreted, kCompiled, kInlined, kC1, kNative};
    switch (Below(6)) {
      case 0:
        return {
            {FunctionKind::kNative, "libz.so", "z::" + Word(), "(int) const", "ab12", 0, "z.cc"},
            kCpp,
            Below(3)};
      case 1:
        return {{.kind = FunctionKind::kKernel, .name = Word()}, kKernel};
      case 2:
        return Below(2) == 0 ? Class("[La/B;") : TestFrame{{.name = "[broken: why]"}};
      case 3:
        return Native(Word());
      default:
        return Java(Below(2) == 0 ? "a/b/Main" : "a/M$$Lambda.0x7f", Word(), kJavaTypes[Below(5)]);
    }
  }

  Batch MakeBatch(BatchMaker& maker, const std::vector<EngineInfo>& engines, bool is_snapshot) {
    maker.RestartIds();
    for (uint32_t samples = Below(40); samples > 0; --samples) {
      const EngineInfo& engine = engines[Below(engines.size())];
      if (is_snapshot && !engine.live) continue;
      Sample sample{.count = 1 + Below(5),
                    .kind = is_snapshot ? LiveKindOf(engine.kind) : engine.kind};
      const bool is_lock = engine.kind == EventKind::kLock || engine.kind == EventKind::kNativeLock;
      if (is_lock && Below(3) == 0) {
        sample.kind = HolderKindOf(engine.kind);
      } else if (is_lock || SpecOf(engine.kind).unit == WeightUnit::kBytes) {
        sample.size = 1 + Below(1000);
      }
      sample.weight = std::max<uint64_t>(sample.size, 1) * (1 + Below(1 << 30));
      if (is_lock || engine.kind == EventKind::kWall)
        sample.state = static_cast<ThreadState>(Below(3));
      if (Below(3) == 0) sample.labels = Below(3);
      std::vector<TestFrame> stack(1 + Below(6));
      for (TestFrame& frame : stack) frame = AnyFrame();
      const ThreadId thread = maker.IdOf({.tid = 1 + Below(3), .os_name = Word()});
      maker.Add(sample, stack).thread = thread;
    }
    if (!is_snapshot) maker.Drop(Below(3));
    Batch batch = maker.Take(is_snapshot ? 0 : kSecond);
    batch.is_snapshot = is_snapshot;
    batch.added.labels = {
        {{"endpoint", Word()}}, {{"thread", "mine"}, {"pid", "x"}}, {{"label.a", "b"}}};
    return batch;
  }

  std::mt19937 random_;
};

}  // namespace prof
