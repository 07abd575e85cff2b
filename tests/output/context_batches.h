// What tests/output/stored/context.jfr was written from. Not for signal handlers.
#pragma once

#include <vector>

#include "tests/output/batch_maker.h"

namespace prof {

inline std::vector<Batch> ContextBatches() {
  using enum EventKind;
  BatchMaker maker;
  maker.SetEngines({TestEngine(kCpu), TestEngine(kTrace)});
  std::vector<Batch> batches;
  for (int second = 0; second < 2; ++second) {
    const std::vector<TestFrame> stack = {Java("p/Main", "run"), Java("p/Main", "traced")};
    maker.Add({.weight = 3000, .size = 3000, .kind = kTrace}, stack);
    maker.Add(stack, 2);
    const ThreadId thread = maker.IdOf({8, "VM Thread"});
    Batch& batch = batches.emplace_back(maker.Take());
    batch.monotonic_zero_ns = kTestStart - 60 * kSecond;
    batch.vitals = {{batch.start_ns, batch.end_ns, kSecond, kSecond / 2, 4 * kSecond, 3 * kSecond,
                     4 * kSecond, kNotKnown, 5 << 20, 1 << 20, 2 << 20}};
    batch.episodes = {{EpisodeKind::kGcPause, batch.end_ns, 400},
                      {EpisodeKind::kWindow, batch.end_ns, 500, thread},
                      {EpisodeKind::kTrigger, batch.end_ns, 600, kNoThread, "cpu>80%"}};
    batch.neighbours = {{batch.end_ns,
                         kTestStart - kSecond,
                         "db",
                         "db -v",
                         12,
                         1,
                         1000,
                         'S',
                         3,
                         1.5F,
                         0.25F,
                         0.5F,
                         9000,
                         8000,
                         7000,
                         600,
                         400,
                         30,
                         2,
                         100,
                         200}};
  }
  return batches;
}

}  // namespace prof
