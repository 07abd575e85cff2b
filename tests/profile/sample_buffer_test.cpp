#include "profile/sample_buffer.h"

#include <thread>
#include <vector>

#include "tests/support/catch.h"

namespace prof {
namespace {

// Every frame repeats the weight, so that a torn or mixed-up sample shows.
void RecordPattern(SampleBuffer& buffer, uint32_t tid, uint64_t weight, size_t depth) {
  buffer.Record(
      {.weight = weight, .count = 2, .tid = tid},
      [&](FrameList& frames) {
        for (size_t i = 0; i < depth; ++i) {
          if (!frames.Add({weight, tid, RawFrameKind::kNative})) return;
        }
      },
      std::to_string(weight));
}

TEST_CASE("Offered samples are drained whole or counted as dropped, under concurrent writers") {
  Wakeup filling;
  SampleBuffer buffer(1 << 19, 64, filling);
  constexpr uint64_t kWriters = 6;
  constexpr uint64_t kEach = 20'000;
  std::atomic<uint64_t> finished{0};
  std::vector<std::jthread> writers;
  for (uint32_t tid = 1; tid <= kWriters; ++tid) {
    writers.emplace_back([&, tid] {
      for (uint64_t i = 1; i <= kEach; ++i) RecordPattern(buffer, tid, i, i % 40);
      ++finished;
    });
  }

  Tally seen;
  uint64_t weight = 0;
  uint64_t torn = 0;
  for (bool last = false; !last;) {
    last = finished == kWriters;
    buffer.Drain([&](const StoredSample& stored) {
      const RawSample& sample = stored.sample;
      const std::span<const RawFrame> frames = stored.frames;
      torn += stored.class_name != std::to_string(sample.weight) ? 1 : 0;
      seen.taken += sample.count;
      weight += sample.weight;
      torn += frames.size() != sample.weight % 40 ? 1 : 0;
      for (const RawFrame& frame : frames) {
        torn += frame.address != sample.weight || frame.detail != sample.tid ? 1 : 0;
      }
    });
    seen += buffer.TakeDrops()[0];
  }
  CHECK(torn == 0);
  CHECK(seen.taken == 2 * kWriters * kEach);
  CHECK(weight + seen.dropped_weight == kWriters * kEach * (kEach + 1) / 2);
}

TEST_CASE("A filling buffer wakes the collector, and a full one drops until it is drained") {
  Wakeup filling;
  SampleBuffer buffer(1 << 19, 64, filling);
  RecordPattern(buffer, 1, 1, 100);
  CHECK(!filling.WaitUntil(0));
  for (int i = 0; i < 1000; ++i) RecordPattern(buffer, 1, 1, 100);
  CHECK(filling.WaitUntil(0));
  CHECK(buffer.TakeDrops()[0].dropped > 0);

  buffer.Drain([](const StoredSample& stored) {
    REQUIRE(stored.truncated);
    REQUIRE(stored.frames.size() == 64);
  });
  RecordPattern(buffer, 1, 1, 100);
  CHECK(buffer.TakeDrops()[0].dropped == 0);
}

}  // namespace
}  // namespace prof
