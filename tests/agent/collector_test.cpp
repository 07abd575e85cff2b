#include "agent/collector.h"

#include <unistd.h>

#include <deque>
#include <thread>

#include "agent/host.h"
#include "agent/schedule.h"
#include "tests/support/captured_log.h"
#include "tests/support/catch.h"

namespace prof {
namespace {

constexpr Moment kStart{5 * kSecond, 1'700'000'000 * kSecond};  // 22:13:20 UTC

Moment After(int64_t nanos) { return {kStart.monotonic_ns + nanos, kStart.epoch_ns + nanos}; }

struct Rig {
  explicit Rig(Collector::Limits limits) : collector(buffer, namer, host.threads, limits, kStart) {}

  // Frames are leaf first.
  void Offer(const std::vector<std::string>& stack, uint32_t count = 1) {
    const RawSample sample{.time_ns = kStart.monotonic_ns + 7,
                           .weight = uint64_t{count} * 10,
                           .count = count,
                           .tid = static_cast<uint32_t>(gettid())};
    buffer.Record(sample, [&](FrameList& frames) {
      for (const std::string& name : stack) {
        REQUIRE(frames.Add(RawFrame::Synthetic(names.emplace_back(name).c_str())));
      }
    });
    collector.Drain();
  }
  Batch Take() { return collector.TakeBatch(After(kSecond), std::make_shared<Source>()); }

  CapturedLog log;
  Host host{log};
  Wakeup wakeup;
  SampleBuffer buffer{1 << 19, 100, wakeup};
  FrameNamer namer{host.modules, host.jvm};
  std::deque<std::string> names;
  Collector collector;
};

std::string Spell(const Definitions& known, StackId stack) {
  std::string text;
  for (const FrameId id : known.stacks[stack])
    text += known.functions[known.frames[id].function].name;
  return text;
}

TEST_CASE("A batch defines only what is new, until a new window begins") {
  Rig rig({100, 100, 1 << 20});
  rig.host.threads.MarkJavaThread(gettid(), 0, 0, "worker-1", 42);
  rig.Offer({"a", "b"}, 3);
  const Batch first = rig.Take();
  CHECK(first.restarts_ids);
  CHECK(first.start_ns == kStart.epoch_ns);
  CHECK(first.samples.at(0).time_ns == kStart.epoch_ns + 7);
  CHECK(first.tallies[0].taken == 3);
  CHECK(Spell(first.added, 0) == "ab");
  CHECK(first.added.threads.at(0).java_name == "worker-1");

  rig.Offer({"a", "b"});
  const Batch second = rig.Take();
  CHECK(!second.restarts_ids);
  CHECK(second.start_ns == first.end_ns);
  CHECK(second.added.stacks.size() == 0);

  rig.collector.StartWindow(After(kSecond));
  rig.Offer({"a", "b"});
  const Batch third = rig.Take();
  CHECK(third.restarts_ids);
  CHECK(Spell(third.added, 0) == "ab");
}

TEST_CASE("A stack past the depth limit keeps its top, and is marked") {
  Rig rig({3, 2, 1 << 20});
  rig.Offer({"a", "b", "c"});
  rig.Offer({"a", "b", "c", "d"});
  const Batch batch = rig.Take();
  CHECK(Spell(batch.added, 0) == "abc");
  CHECK(Spell(batch.added, 1) == "ab[truncated]");
}

TEST_CASE("Past its memory the collector counts stacks as overflow, and then recovers") {
  Rig rig({100, 100, 64 << 10});
  for (int i = 0; i < 1000; ++i) rig.Offer({std::to_string(i)});
  CHECK(rig.collector.WantsBatchTaken());
  const Batch full = rig.Take();
  CHECK(full.samples.size() == 1000);
  CHECK(full.tallies[0].overflowed > 0);
  CHECK(Spell(full.added, full.samples.back().stack) == "[overflow]");

  rig.Offer({"fresh"});
  const Batch next = rig.Take();
  CHECK(next.restarts_ids);
  CHECK(Spell(next.added, next.samples.at(0).stack) == "fresh");
}

TEST_CASE("Samples with nowhere to go are counted as dropped in the next batch") {
  Rig rig({100, 100, 1 << 20});
  rig.Offer({"lost"}, 4);
  rig.collector.DropOpenSamples();
  rig.Offer({"kept"});
  const Batch batch = rig.Take();
  CHECK(batch.tallies[0].taken == 5);
  CHECK(batch.tallies[0].dropped == 4);
  CHECK(batch.tallies[0].dropped_weight == 40);
  CHECK(Spell(batch.added, batch.samples.at(0).stack) == "kept");
}

struct LiveRig : Rig {
  LiveRig(uint32_t capacity, size_t memory)
      : Rig({100, 100, 1 << 20}), tickets(capacity), live(tickets, memory) {}

  LiveTicket Allocate(const std::string& site, bool confirmed = true) {
    const LiveTicket ticket = tickets.Take(confirmed);
    buffer.Record({.weight = 100, .tid = 1, .ticket = ticket, .kind = EventKind::kAlloc},
                  [&](FrameList& frames) {
                    REQUIRE(frames.Add(RawFrame::Synthetic(names.emplace_back(site).c_str())));
                  });
    live_collector.Drain();
    return ticket;
  }

  // Ends a window, and gives the sites in its snapshot.
  std::string Rotate() {
    const auto source = std::make_shared<Source>();
    live_collector.TakeBatch(kStart, source);
    snapshot = live_collector.TakeSnapshot(source);
    live_collector.StartWindow(kStart);
    std::string sites;
    for (const Sample& sample : snapshot.samples) sites += Spell(snapshot.added, sample.stack);
    return sites;
  }

  LiveTickets tickets;
  LiveSet live;
  Collector live_collector{buffer, namer, host.threads, {100, 100, 1 << 20}, kStart, &live};
  Batch snapshot;
};

TEST_CASE("A snapshot holds what is confirmed and not freed, from any earlier window") {
  LiveRig rig(3, 1 << 20);
  const LiveTicket freed_later = rig.Allocate("a");
  rig.tickets.Return(rig.Allocate("b"));
  const LiveTicket young = rig.Allocate("c", /*confirmed=*/false);
  rig.Allocate("d");
  CHECK(rig.Rotate() == "ad");

  rig.tickets.Confirm(young);
  CHECK(rig.Allocate("no room") == kNoTicket);
  rig.tickets.Return(freed_later);
  rig.Allocate("e");
  rig.tickets.Return(freed_later);  // Its slot is now another's.
  CHECK(rig.Rotate() == "cde");
  CHECK(rig.snapshot.is_snapshot);
  CHECK(rig.snapshot.samples.at(0).kind == EventKind::kLive);
  const Tally& tally = rig.snapshot.tallies[static_cast<size_t>(EventKind::kLive)];
  CHECK(tally.taken == 4);
  CHECK(tally.dropped_weight == 100);
}

TEST_CASE("Allocations that the buffer dropped count as dropped in snapshots too") {
  LiveRig rig(10'000, 1 << 20);
  for (int i = 0; i < 10'000; ++i) {
    rig.buffer.Record({.weight = 1, .ticket = rig.tickets.Take(true), .kind = EventKind::kAlloc},
                      [](FrameList& frames) { frames.EndBroken("site"); });
  }
  rig.live_collector.Drain();
  rig.Rotate();
  const Tally& tally = rig.snapshot.tallies[static_cast<size_t>(EventKind::kLive)];
  CHECK(tally.dropped > 0);
  CHECK(rig.snapshot.samples.size() + tally.dropped_weight == 10'000);
}

TEST_CASE("The stacks of freed allocations do not crowd out those of live ones") {
  LiveRig rig(100, 64 << 10);
  rig.Allocate("first");
  for (int window = 0; window < 100; ++window) {
    std::vector<LiveTicket> passing;
    passing.reserve(20);
    for (int i = 0; i < 20; ++i) passing.push_back(rig.Allocate(std::to_string(window * 20 + i)));
    rig.Rotate();
    for (const LiveTicket ticket : passing) rig.tickets.Return(ticket);
  }
  rig.Allocate("last");
  CHECK(rig.Rotate() == "firstlast");
}

TEST_CASE("No two threads hold one ticket's slot at once") {
  LiveTickets tickets(4);
  std::atomic<int> lost{0};
  {
    std::array<std::jthread, 4> threads;
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int i = 0; i < 50'000; ++i) {
          const LiveTicket ticket = tickets.Take(true);
          lost += ticket != kNoTicket && !tickets.IsConfirmed(ticket) ? 1 : 0;
          tickets.Return(ticket);
        }
      });
    }
  }
  CHECK(lost == 0);
  for (int i = 0; i < 4; ++i) CHECK(tickets.Take(true) != kNoTicket);
  CHECK(tickets.Take(true) == kNoTicket);
}

TEST_CASE("A loop keeps its rhythm through late wake-ups and steps of the wall clock") {
  Schedule loop(Deadline{10 * kSecond}, absl::UTCTimeZone(), kStart);
  CHECK(!loop.TakeIfDue({kStart.monotonic_ns + kSecond, kStart.epoch_ns + 9999 * kSecond}));
  CHECK(loop.TakeIfDue(After(35 * kSecond)));
  CHECK(!loop.TakeIfDue(After(36 * kSecond)));
  CHECK(loop.next_ns() == After(40 * kSecond).monotonic_ns);
  CHECK(Schedule(std::nullopt, absl::UTCTimeZone(), kStart).next_ns() == INT64_MAX);
}

TEST_CASE("A time of day comes once a day, in local time") {
  constexpr int64_t kHour = 3600 * kSecond;
  // It is 23:13:20 there.
  Schedule daily(Deadline{kHour, true}, absl::FixedTimeZone(3600), kStart);
  const int64_t wait = kHour + (46 * 60 + 40) * kSecond;
  CHECK(daily.next_ns() == After(wait).monotonic_ns);
  // The wall clock has fallen behind by a second.
  CHECK(daily.TakeIfDue({After(wait).monotonic_ns, After(wait - kSecond).epoch_ns}));
  CHECK(daily.next_ns() == After(wait + 24 * kHour + kSecond).monotonic_ns);
}

}  // namespace
}  // namespace prof
