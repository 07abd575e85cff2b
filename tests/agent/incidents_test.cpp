#include "agent/trigger/incidents.h"

#include "control/parse_options.h"
#include "tests/support/captured_log.h"
#include "tests/support/catch.h"

namespace prof {
namespace {

// Plays the collector: a batch each second, on a process that may use two cores.
class Watched {
 public:
  using File = std::pair<int64_t, int64_t>;  // From one second to another.

  explicit Watched(const std::string& options, size_t memory = 1 << 20)
      : config_(ParseOptions("start," + options).config),
        incidents(config_.triggers, config_.lookback_ns.value_or(0), memory, log) {}

  void Run(int seconds, double cores, const Batch& content = {}, int batches_a_second = 1) {
    const int64_t length = kSecond / batches_a_second;
    for (int i = 0; i < seconds * batches_a_second; ++i) {
      Batch batch = content;
      batch.start_ns = std::exchange(now_ns_, now_ns_ + length);
      batch.end_ns = now_ns_;
      batch.restarts_ids = std::exchange(restarts_ids_, false);
      batch.vitals.push_back({.start_ns = batch.start_ns,
                              .end_ns = batch.end_ns,
                              .user_ns = static_cast<int64_t>(cores * static_cast<double>(length)),
                              .system_ns = 0,
                              .capacity_ns = 2 * length});
      incidents.Add(batch, [&](const Batch& due) { Write(due); });
      restarts_ids_ = incidents.is_over() || incidents.wants_new_ids();
      if (!incidents.is_over()) continue;
      incidents.End();
      is_open_ = false;
    }
  }

  int64_t held_seconds() const {
    const SharedBatches held = incidents.Held();
    CHECK(held.front()->restarts_ids);
    return (held.back()->end_ns - held.front()->start_ns) / kSecond;
  }

 private:
  void Write(const Batch& batch) {
    if (!std::exchange(is_open_, true)) {
      CHECK(batch.restarts_ids);
      files.emplace_back(batch.start_ns / kSecond, 0);
    } else {
      CHECK(batch.start_ns == written_ns_);
    }
    written_ns_ = batch.end_ns;
    files.back().second = written_ns_ / kSecond;
    for (const Episode& episode : batch.episodes) {
      if (episode.kind == EpisodeKind::kTrigger) marks.push_back(episode.condition);
    }
  }

  const Config config_;
  int64_t now_ns_ = 0;
  int64_t written_ns_ = 0;
  bool restarts_ids_ = true;
  bool is_open_ = false;

 public:
  CapturedLog log;
  Incidents incidents;
  std::vector<File> files;
  std::vector<std::string> marks;
};

using Files = std::vector<Watched::File>;

TEST_CASE("a spike is written with the time before it, and quiet times are not") {
  Watched process("trigger=cpu>80%");
  process.Run(100, 1.6);
  CHECK(process.files.empty());
  CHECK(process.held_seconds() == 35);
  process.Run(2, 1.7);
  process.Run(100, 0.1);
  CHECK(process.files == Files{{70, 105}});
  CHECK(process.marks == std::vector<std::string>{"cpu>80%", "cpu>80%"});
}

TEST_CASE("spikes that follow closely share a file, and no time is written twice") {
  Watched process("trigger=cpu>50%,lookback=6");
  for (const int quiet : {20, 2, 5}) {
    process.Run(quiet, 0);
    process.Run(1, 2);
  }
  process.Run(9, 0);
  CHECK(process.files == Files{{14, 27}, {27, 33}});
}

TEST_CASE("the load is judged over about a second, however short batches are") {
  Watched process("trigger=cpu>50%,lookback=1");
  for (int i = 0; i < 5; ++i) process.Run(1, 0.9, {}, 10);
  CHECK(process.files.empty());
  process.Run(2, 1.1, {}, 10);
  CHECK(process.files.size() == 1);
}

TEST_CASE("memory, the heap and pauses each trigger above their own limit") {
  const auto [at_limit, above, condition] = GENERATE(table<Batch, Batch, std::string>(
      {{{.vitals = {{.resident_bytes = 2 << 20}}},
        {.vitals = {{.resident_bytes = 3 << 20}}},
        "rss>2m"},
       {{.vitals = {{.heap_used_bytes = 1 << 20}}},
        {.vitals = {{.heap_used_bytes = 2 << 20}}},
        "heap>1m"},
       {{.episodes = {{.length_ns = kMillisecond}, {EpisodeKind::kWindow, 0, kSecond}}},
        {.episodes = {{.length_ns = kMillisecond + 1}}},
        "gc>1ms"}}));
  Watched process("trigger=rss>2m,trigger=heap>1m,trigger=gc>1ms");
  process.Run(3, 2, at_limit);
  CHECK(process.files.empty());
  process.Run(1, 0, above);
  CHECK(process.marks == std::vector{condition});
}

TEST_CASE("a dump writes the lookback once, and it stays for another") {
  Watched process("lookback=6");
  process.Run(20, 2);
  process.incidents.WriteOnce();
  process.Run(3, 2);
  CHECK(process.files == Files{{14, 21}});
  CHECK(process.held_seconds() == 7);
}

TEST_CASE("a lookback that does not fit is shortened, with one warning") {
  Watched process("lookback=1h", 100'000 * sizeof(Sample));
  process.Run(100, 0, {.samples = std::vector<Sample>(10'000)});
  CHECK(process.held_seconds() >= 7);
  CHECK(process.held_seconds() <= 10);
  CHECK(std::ranges::count(process.log.text(), '\n') == 1);
  CHECK_THAT(process.log.text(), HasText("raise memlimit"));
}

}  // namespace
}  // namespace prof
