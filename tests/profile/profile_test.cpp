#include "profile/profile.h"

#include <algorithm>
#include <map>
#include <string>

#include "profile/idle_stacks.h"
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

TEST_CASE("Threads and trace ids of single requests crowd out neither stacks nor other labels") {
  Profile profile(1 << 20);
  BatchMaker maker;
  for (int64_t request = 1; request <= 20'000; ++request) {
    const std::string id = std::to_string(request);
    maker.RestartIds();
    maker
        .Add({Native(request < 20'000 ? "early" : "late")}, 1,
             {.java_name = kVirtualThreadPrefix + id, .java_id = request})
        .labels = 0;
    Batch batch = maker.Take();
    batch.added.labels = {{{"endpoint", "/orders"}, {kTraceIdLabel, id}}};
    profile.Add(batch);
  }
  CHECK(CountsByLeaf(profile) == Counts{{"early", 19'999}, {"late", 1}});
  const Definitions& all = profile.definitions();
  CHECK(all.labels.front().contains(kTraceIdLabel));
  CHECK(all.labels.back() == Labels{{"endpoint", "/orders"}});
  CHECK(all.threads.back().java_name == "virtual-[overflow]");
  CHECK(std::ranges::none_of(profile.Rows(),
                             [](const Profile::Row& row) { return row.key.labels == kNoLabels; }));
}

TEST_CASE("A profile keeps states apart, and estimates how many objects there were") {
  Profile profile(1 << 20);
  BatchMaker maker;
  maker.Add({.count = 2, .kind = EventKind::kWall}, {Native("f")});
  maker.Add({.kind = EventKind::kWall, .state = ThreadState::kBlocked}, {Native("f")});
  maker.Add({.weight = 1000, .size = 16, .kind = EventKind::kAlloc}, {Native("f")});
  maker.Add({.weight = 1500, .size = 1000, .kind = EventKind::kAlloc}, {Native("f")});
  profile.Add(maker.Take());
  const std::vector<Profile::Row> rows = profile.Rows();
  REQUIRE(rows.size() == 3);
  CHECK(rows[0].occurrences == 2);
  CHECK(rows[1].key.state == ThreadState::kBlocked);
  CHECK(rows[2].occurrences == 64);
}

TEST_CASE("A snapshot replaces its own process's last one, whose stacks do not pile up") {
  Profile profile(1 << 20);
  profile.Add(BatchMaker(1).Snapshot(EventKind::kLive, "other"));
  BatchMaker maker(2);
  constexpr uint64_t kRounds = 200;
  for (uint64_t round = 0; round < kRounds; ++round) {
    profile.Add(maker.Fresh("work"));
    profile.Add(maker.Snapshot(EventKind::kLive, std::to_string(round)));
  }
  CHECK(CountsByLeaf(profile) == Counts{{"other", 1}, {"work", kRounds}, {"199", 1}});
  CHECK(profile.TallyOf(EventKind::kLive).taken == 2);
  CHECK(profile.definitions().stacks.size() <= 5);
  CHECK(profile.definitions().functions.size() <= 5);
}

TEST_CASE("A full profile still has room for a snapshot") {
  Profile profile(256 << 10);
  BatchMaker maker;
  for (int i = 0; profile.TallyOf(EventKind::kCpu).overflowed == 0; ++i) {
    profile.Add(maker.Fresh(std::to_string(i)));
  }
  profile.Add(maker.Snapshot(EventKind::kLive, "leak"));
  CHECK(CountsByLeaf(profile)["leak"] == 1);
}

bool IsIdle(const std::vector<TestFrame>& stack, ThreadState state = ThreadState::kBlocked) {
  Profile profile(1 << 20);
  BatchMaker maker;
  maker.Add({.kind = EventKind::kWall, .state = state}, stack);
  profile.Add(maker.Take());
  return IdleStacks(profile.definitions()).IsIdle(profile.Rows()[0].key);
}

TEST_CASE("Waiting for work is idle, and the same wait inside a request is not") {
  const TestFrame worker = Java("java/util/concurrent/ThreadPoolExecutor", "runWorker");
  const TestFrame get_task = Java("java/util/concurrent/ThreadPoolExecutor", "getTask");
  const TestFrame take = Java("java/util/concurrent/LinkedBlockingQueue", "take");
  const TestFrame request = Java("shop/Orders", "handle");
  CHECK(IsIdle({worker, get_task, take}));
  CHECK_FALSE(IsIdle({worker, get_task, take}, ThreadState::kRunning));
  CHECK_FALSE(IsIdle({worker, request, take}));

  const TestFrame timer = Java("java/util/TimerThread", "mainLoop");
  const TestFrame wait = Java("java/lang/Object", "wait");
  CHECK(IsIdle({timer, wait}));
  CHECK_FALSE(IsIdle({timer, request, wait}));
  CHECK_FALSE(IsIdle({request, Java("sun/nio/ch/SelectorImpl", "select"), Native("epoll_wait")}));

  CHECK(IsIdle({Native("aeMain"), Native("epoll_wait")}));
  CHECK_FALSE(IsIdle({Native("CallBackend"), Native("epoll_wait")}));
  CHECK_FALSE(IsIdle({Native("Worker"), Native("pthread_cond_wait")}));
}

TEST_CASE("A thread of the JVM is idle unless it is held up, or may be running Java") {
  const auto in = [](const char* library, const char* name) {
    return TestFrame{{FunctionKind::kNative, library, name}};
  };
  const TestFrame start = in("libc.so.6", "start_thread");
  const TestFrame run = in("libjvm.so", "Thread::call_run");
  const TestFrame wait = in("libc.so.6", "pthread_cond_wait");
  CHECK(IsIdle({start, run, in("libjvm.so", "CompileQueue::get"), wait}));
  CHECK_FALSE(IsIdle({start, run, in("libjvm.so", "SafepointSynchronize::begin"), wait}));
  CHECK_FALSE(IsIdle({{{.name = "[broken: java]"}}, in("libjvm.so", "Unsafe_Park"), wait}));
  CHECK_FALSE(IsIdle({start, wait}));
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
