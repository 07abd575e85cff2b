#include "profile/profile.h"

#include <map>
#include <string>

#include "profile/stack_filter.h"
#include "tests/output/batch_maker.h"
#include "tests/support/catch.h"

namespace prof {
namespace {

using Counts = std::map<std::string, uint64_t>;

Counts CountsByLeaf(const Profile& profile) {
  const Definitions& all = profile.definitions();
  Counts counts;
  for (const Profile::Row& row : profile.Rows()) {
    counts[all.functions[all.frames[all.stacks[row.key.stack][0]].function].name] += row.count;
  }
  return counts;
}

TEST_CASE("A profile adds up batches across restarts of their ids") {
  Profile profile(1 << 20);
  BatchMaker maker;
  maker.Add({Native("main"), Native("a")}, 2);
  maker.Add({Native("main"), Native("b")});
  profile.Add(maker.Take());
  maker.RestartIds();
  maker.Add({Native("main"), Native("b")}, 4);
  maker.Drop(3);
  profile.Add(maker.Take());

  CHECK(CountsByLeaf(profile) == Counts{{"a", 2}, {"b", 5}});
  REQUIRE(profile.Rows().size() == 2);
  CHECK(profile.Rows()[1].weight == 5 * kTestInterval);
  CHECK(profile.TallyOf(EventKind::kCpu).taken == 10);
  CHECK(profile.TallyOf(EventKind::kCpu).dropped == 3);
  CHECK(profile.start_ns() == kTestStart);
  CHECK(profile.end_ns() == kTestStart + 2 * kSecond);
}

TEST_CASE("A profile keeps processes apart, and they share stacks") {
  Profile profile(1 << 20);
  for (const uint32_t pid : {1, 2, 1}) profile.Add(BatchMaker(pid).Fresh("work"));
  REQUIRE(profile.processes().size() == 2);
  CHECK(profile.processes()[0].tallies[0].taken == 2);
  const std::vector<Profile::Row> rows = profile.Rows();
  REQUIRE(rows.size() == 2);
  CHECK(rows[0].key.stack == rows[1].key.stack);
  CHECK(rows[0].count == 2);
  CHECK(rows[1].count == 1);
}

TEST_CASE("A full profile counts new stacks as overflow, and still knows the old ones") {
  constexpr size_t kLimit = 64 << 10;
  constexpr uint64_t kRounds = 50;
  constexpr uint32_t kNewPerRound = 100;
  Profile profile(kLimit);
  BatchMaker maker;
  for (uint32_t round = 0; round < kRounds; ++round) {
    maker.RestartIds();
    maker.Add({Native("hot")}, 1, {.tid = round + 1});
    for (uint32_t i = 0; i < kNewPerRound; ++i) {
      maker.Add({Native(std::to_string(round * kNewPerRound + i))});
    }
    profile.Add(maker.Take());
  }

  Counts counts = CountsByLeaf(profile);
  uint64_t total = 0;
  for (const auto& entry : counts) total += entry.second;
  CHECK(total == kRounds * (kNewPerRound + 1));
  CHECK(counts["hot"] == kRounds);
  CHECK(counts[kOverflowFrame] > 0);
  CHECK(counts[kOverflowFrame] == profile.TallyOf(EventKind::kCpu).overflowed);
  CHECK(profile.bytes() < 2 * kLimit);
}

TEST_CASE("A filter's star matches at either end only") {
  const auto matches = [](const std::string& pattern) {
    return StackFilter({pattern}, {}).MarksOf("Map.put").included;
  };
  for (const char* pattern : {"Map.put", "Map*", "*put", "*p.p*", "*"}) CHECK(matches(pattern));
  for (const char* pattern : {"Map", "put*", "*Map", "M*t", ""}) CHECK_FALSE(matches(pattern));
}

}  // namespace
}  // namespace prof
