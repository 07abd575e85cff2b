// The lengths of traced calls, and vital signs, when memory is ample and when it is not.

#include "profile/call_lengths.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "base/clock.h"
#include "profile/vitals_track.h"
#include "tests/support/catch.h"

namespace prof {
namespace {

void CheckPercentiles(const CallLengths& lengths, std::vector<uint64_t> truth) {
  std::ranges::sort(truth);
  CHECK(lengths.timed == truth.size());
  CHECK(lengths.longest_ns == truth.back());
  for (const uint32_t percent : {1, 50, 90, 99, 100}) {
    const auto exact = static_cast<double>(truth[(truth.size() * percent + 99) / 100 - 1]);
    const auto found = static_cast<double>(lengths.Percentile(percent, truth.size()).value_or(0));
    CHECK(std::abs(found - exact) <= exact * kPercentileError);
  }
}

TEST_CASE("percentiles keep to their stated error at every scale") {
  std::mt19937_64 random(1);
  for (int bits = 0; bits <= 64; bits += 4) {
    CAPTURE(bits);
    CallLengthTable table(1 << 20);
    table.Introduce(0, 0);
    std::vector<uint64_t> truth(1 + random() % 500);
    for (uint64_t& length : truth) {
      length = bits == 0 ? 0 : random() >> (64 - bits);
      table.Add(0, length, 1);
    }
    CheckPercentiles(table.Of(0), truth);
    CHECK_FALSE(table.Of(0).Percentile(50, truth.size() + 1));
  }
}

TEST_CASE(
    "short of memory, a method's rows pool their lengths, and then the widest method loses them") {
  constexpr size_t kLimit = 16 << 10;
  constexpr uint32_t kRows = 50;
  constexpr uint32_t kWideRow = kRows;
  std::mt19937_64 random(2);
  CallLengthTable table(kLimit);
  for (uint32_t row = 0; row <= kRows; ++row) table.Introduce(row, row == kWideRow ? 2 : 1);
  std::vector<uint64_t> truth(5000);
  for (size_t i = 0; i < truth.size(); ++i) {
    truth[i] = kMillisecond + random() % (7 * kMillisecond);
    table.Add(i % kRows, truth[i], 1);
  }
  for (int step = 0; step < 3000; ++step)
    table.Add(kWideRow, std::llround(std::pow(1.01, step)), 1);

  CallLengths all;
  for (uint32_t row = 0; row < kRows; ++row) all += table.Of(row);
  CHECK(all.is_pooled);
  CheckPercentiles(all, truth);
  CHECK(table.Of(7).timed == truth.size() / kRows);
  const CallLengths wide = table.Of(kWideRow);
  CHECK_FALSE(wide.Percentile(50, wide.timed));
  CHECK(wide.longest_ns == static_cast<uint64_t>(std::llround(std::pow(1.01, 2999))));
  CHECK(table.bytes() < kLimit + 8192);
}

TEST_CASE("a day of vital signs stays small, with exact totals and peaks for each process") {
  constexpr int64_t kStart = 1'700'000'000 * kSecond;
  constexpr int64_t kPeriods = 8640;
  constexpr size_t kMost = 256;
  VitalsTrack track(kMost);
  for (uint32_t process = 0; process < 2; ++process) {
    for (int64_t period = 0; period < kPeriods; ++period) {
      const int64_t start_ns = kStart + period * 10 * kSecond;
      const int64_t end_ns = start_ns + 10 * kSecond;
      Batch batch{.vitals = {{.start_ns = start_ns,
                              .end_ns = end_ns,
                              .user_ns = (process + 1) * kSecond,
                              .system_ns = kSecond,
                              .resident_bytes = period == 4000 ? 999 : 5}},
                  .episodes = {{EpisodeKind::kGcPause, end_ns, period == 77 ? 1000 : 10}}};
      if (period == 5) {
        batch.episodes.push_back({EpisodeKind::kTrigger, end_ns, kSecond, kNoThread, "rss>2g"});
      }
      track.Add(batch, process);
    }
  }
  CHECK(track.vitals().size() <= kMost);
  CHECK(track.vitals().size() > kMost / 4);
  CHECK(track.episodes(EpisodeKind::kGcPause).size() <= kMost);
  REQUIRE(track.episodes(EpisodeKind::kTrigger).size() == 2);
  CHECK(track.episodes(EpisodeKind::kTrigger)[0].condition == "rss>2g");

  std::array<VitalsRecord, 2> vitals;
  for (const VitalsRecord& record : track.vitals()) {
    vitals.at(record.process) += record;
    REQUIRE(record.end_ns - record.start_ns < 3600 * kSecond);
  }
  CHECK(vitals[0].cores.value() == 0.2);
  CHECK(vitals[1].cores.value() == 0.3);
  CHECK(vitals[1].resident_bytes == 999);
  CHECK(vitals[1].heap_used_bytes == kNotKnown);
  CHECK_FALSE(vitals[1].throttled.value());
  EpisodesRecord pauses;
  for (const EpisodesRecord& record : track.episodes(EpisodeKind::kGcPause)) pauses += record;
  CHECK(pauses.count == 2 * kPeriods);
  CHECK(pauses.total_ns == 2 * (10 * kPeriods + 990));
  CHECK(pauses.longest_ns == 1000);
}

TEST_CASE("with more processes than records, each keeps its vital signs") {
  VitalsTrack track(0);
  for (int64_t second = 1; second <= 10; ++second) {
    for (uint32_t process = 0; process < 200; ++process) {
      track.Add({.vitals = {{second * kSecond, (second + 1) * kSecond}}}, process);
    }
  }
  CHECK(track.vitals().size() >= 200);
  CHECK(track.vitals().size() < 300);
}

}  // namespace
}  // namespace prof
