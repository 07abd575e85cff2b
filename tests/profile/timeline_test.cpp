#include "profile/timeline.h"

#include <map>
#include <random>

#include "profile/profile.h"
#include "tests/output/batch_maker.h"
#include "tests/support/catch.h"

namespace prof {
namespace {

constexpr size_t kAmple = size_t{64} << 20;

// By the slot's start, in ms after kTestStart.
std::map<int64_t, uint64_t> CountsOverTime(const Profile& profile, EventKind kind) {
  const Timeline& timeline = *profile.timeline();
  std::map<int64_t, uint64_t> counts;
  for (const Timeline::Cell& cell : timeline.CellsOf(kind)) {
    counts[(cell.slot * timeline.SlotNanos(kind) - kTestStart) / kMillisecond] += cell.count;
  }
  return counts;
}

bool CellsAddUpToRows(const Profile& profile, EventKind kind) {
  using Sums = std::map<uint32_t, std::pair<uint64_t, uint64_t>>;
  Sums of_cells;
  for (const Timeline::Cell& cell : profile.timeline()->CellsOf(kind)) {
    of_cells[cell.row].first += cell.count;
    of_cells[cell.row].second += cell.weight;
  }
  Sums of_rows;
  for (const Profile::Row& row : profile.Rows()) {
    if (row.key.kind == kind) of_rows[row.id] = {row.count, row.weight};
  }
  return of_cells == of_rows;
}

TEST_CASE("a timeline puts each sample in its slot, in whatever order they come") {
  BatchMaker maker;
  for (const int64_t ms : {900, 5, 19, 20, 905}) {
    maker.Add({Native("work")}).time_ns = kTestStart + ms * kMillisecond;
  }
  const Batch batch = maker.Take();
  Profile profile(kAmple, TimeAxis::kKept);
  profile.Add(batch);
  CHECK(CountsOverTime(profile, EventKind::kCpu) ==
        std::map<int64_t, uint64_t>{{0, 2}, {20, 1}, {900, 2}});
  CHECK(profile.timeline()->CellsOf(EventKind::kCpu).size() == 3);
  CHECK(Profile(kAmple).timeline() == nullptr);
}

TEST_CASE("a wall sample is spread over the time that it stands for") {
  BatchMaker maker;
  const Sample wait{.weight = 400 * kMillisecond + 3, .count = 4, .kind = EventKind::kWall};
  maker.Add(wait, {Native("wait")}).time_ns = kTestStart + 950 * kMillisecond;
  Profile profile(kAmple, TimeAxis::kKept);
  profile.Add(maker.Take());
  CHECK(CountsOverTime(profile, EventKind::kWall) ==
        std::map<int64_t, uint64_t>{{640, 1}, {740, 1}, {840, 1}, {940, 1}});

  maker.Add({.weight = UINT64_MAX / 2, .count = UINT64_MAX / 3, .kind = EventKind::kWall},
            {Native("absurd")});
  profile.Add(maker.Take());
  CHECK(CellsAddUpToRows(profile, EventKind::kWall));
}

TEST_CASE("a full timeline coarsens its largest kind, within its memory, and loses nothing") {
  constexpr size_t kLimit = size_t{256} << 10;
  Profile profile(kLimit, TimeAxis::kKept);
  BatchMaker maker;
  std::mt19937 random(1);
  for (int second = 0; second < 100; ++second) {
    for (int64_t i = 0; i < 100; ++i) {
      maker.Add({Native(std::to_string(random() % 20))}).time_ns += i * 9 * kMillisecond;
    }
    maker.Add({.weight = 512, .kind = EventKind::kAlloc}, {Native("grow")});
    profile.Add(maker.Take());
    REQUIRE(profile.timeline()->bytes() <= kLimit / 4);
  }
  const int64_t slot_ns = profile.timeline()->SlotNanos(EventKind::kCpu);
  CHECK(slot_ns >= kSecond);
  CHECK(profile.timeline()->SlotNanos(EventKind::kAlloc) == 20 * kMillisecond);
  CHECK(CellsAddUpToRows(profile, EventKind::kCpu));
  for (const auto& [ms, count] : CountsOverTime(profile, EventKind::kCpu)) {
    CHECK(count == static_cast<uint64_t>(100 * slot_ns / kSecond));
  }
}

TEST_CASE("a kind with more rows than there are cells loses its time axis") {
  Timeline timeline(0);
  for (uint32_t row = 0; row < 1000; ++row) timeline.Add({.time_ns = kTestStart}, row);
  CHECK(timeline.SlotNanos(EventKind::kCpu) == 0);
  CHECK(timeline.CellsOf(EventKind::kCpu).empty());
}

TEST_CASE("aggregated samples and snapshots have no time axis") {
  BatchMaker maker;
  Profile profile(kAmple, TimeAxis::kKept);
  maker.Add({.weight = 512, .kind = EventKind::kAlloc}, {Native("grow")});
  maker.Add({Native("timed")});
  profile.Add(maker.Take());
  maker.Add({Native("aggregated")}, 7).time_ns = kTestStart + kSecond;
  profile.Add(maker.Take());
  profile.Add(maker.Snapshot(EventKind::kLive, "leak"));
  profile.Add(maker.Fresh("timed again"));

  for (const EventKind kind : {EventKind::kCpu, EventKind::kLive}) {
    CHECK(profile.timeline()->SlotNanos(kind) == 0);
    CHECK(profile.timeline()->CellsOf(kind).empty());
  }
  CHECK(CellsAddUpToRows(profile, EventKind::kAlloc));
}

}  // namespace
}  // namespace prof
