// A service with traced calls and context, whose every number is known. Not for signal handlers.
#pragma once

#include <absl/strings/str_cat.h>

#include <string>
#include <vector>

#include "output/jfr/jfr_writer.h"
#include "tests/output/batch_maker.h"

namespace prof {

// In each second:
// - Cart.pay is called 100 times and takes 1, 2, ... 100 ms; from second 5 on, `slowdown` times
// that.
//   The thread "fast" makes the shorter half, and "slow" the others, which have tier=gold.
// - The 10 longest each call Db.query, which takes 2 ms. There is one CPU sample, in Cart.pay.
// - It uses 0.5 of 2 cores, and 1.5 from second 5 on, when it is throttled for a fifth of the time.
// - The heap has 100 MB + 10 for each second before, of 300 committed. RSS is 400 MB.
// - A GC pause of 10 ms + 1 for each second before ends at 0.5 s. These two start over at
// second 10. A window lasts from 2.25 to 3.25 s, and a trigger from 6 to 8 s.
class TracedService {
 public:
  static constexpr int64_t kMegabyte = 1 << 20;

  explicit TracedService(uint32_t pid = 77, uint64_t slowdown = 2,
                         uint64_t threshold_ns = kMillisecond)
      : maker_(pid), slowdown_(slowdown) {
    maker_.SetEngines(
        {TestEngine(EventKind::kCpu), {EventKind::kTrace, "test", threshold_ns, "", "trace"}});
  }

  Batch NextSecond(int64_t duration_ns = kSecond) {
    maker_.RestartIds();
    const TestFrame serve = Java("shop/Server", "serve");
    const TestFrame pay = Java("shop/Cart", "pay");
    maker_.Add({serve, pay});
    for (uint64_t ms = 1; ms <= 100; ++ms) {
      AddCall({serve, pay}, ms * (second_ < 5 ? 1 : slowdown_), ms);
      if (ms > 90) AddCall({serve, pay, Java("shop/Db", "query")}, 2, ms);
    }
    const ThreadId closer = maker_.IdOf({.tid = 9, .os_name = "closer"});
    Batch batch = maker_.Take(duration_ns);
    batch.added.labels = {{{"tier", "gold"}}};
    AddContext(batch, closer);
    ++second_;
    return batch;
  }

  static std::string JfrOf(const std::vector<Batch>& batches) {
    JfrWriter writer(batches.front().start_ns);
    std::string body;
    for (const Batch& batch : batches) {
      writer.Add(batch, [&](absl::string_view piece) { absl::StrAppend(&body, piece); });
    }
    const JfrWriter::Ending ending = writer.End();
    return ending.header + body + ending.last_bytes;
  }

  std::vector<Batch> Next(int seconds) {
    std::vector<Batch> batches(seconds);
    for (Batch& batch : batches) batch = NextSecond();
    return batches;
  }

 private:
  void AddCall(const std::vector<TestFrame>& stack, uint64_t length_ms, uint64_t number) {
    const bool is_slow = number > 50;
    const Thread thread{.tid = is_slow ? 2U : 1U, .os_name = is_slow ? "slow" : "fast"};
    const uint64_t length_ns = length_ms * kMillisecond;
    Sample& call = maker_.Add({.weight = length_ns,
                               .size = length_ns,
                               .kind = EventKind::kTrace,
                               .labels = is_slow ? 0 : kNoLabels},
                              stack);
    call.time_ns += static_cast<int64_t>(number) * 9 * kMillisecond;
    call.thread = maker_.IdOf(thread);
  }

  void AddContext(Batch& batch, ThreadId closer) const {
    const int64_t start_ns = batch.start_ns;
    const bool is_busy = second_ >= 5;
    batch.vitals = {{.start_ns = start_ns,
                     .end_ns = start_ns + kSecond,
                     .user_ns = (is_busy ? 1400 : 400) * kMillisecond,
                     .system_ns = 100 * kMillisecond,
                     .capacity_ns = 2 * kSecond,
                     .machine_busy_ns = 2 * kSecond,
                     .machine_capacity_ns = 4 * kSecond,
                     .throttled_ns = is_busy ? kSecond / 5 : 0,
                     .resident_bytes = 400 * kMegabyte,
                     .heap_used_bytes = (100 + second_ % 10 * 10) * kMegabyte,
                     .heap_committed_bytes = 300 * kMegabyte}};
    batch.episodes = {
        {EpisodeKind::kGcPause, start_ns + kSecond / 2, (10 + second_ % 10) * kMillisecond}};
    if (second_ == 3) {
      batch.episodes.push_back({EpisodeKind::kWindow, start_ns + kSecond / 4, kSecond, closer});
    }
    if (second_ == 7) {
      batch.episodes.push_back(
          {EpisodeKind::kTrigger, start_ns + kSecond, 2 * kSecond, kNoThread, "cpu>70%"});
    }
    batch.neighbours = {{.time_ns = start_ns + kSecond / 2, .name = "db", .pid = 5}};
  }

  BatchMaker maker_;
  uint64_t slowdown_;
  int64_t second_ = 0;
};

}  // namespace prof
