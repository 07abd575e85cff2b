// Comparisons of simulated services, whose true changes are known.

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include <cmath>
#include <cstdlib>
#include <functional>

#include "base/random.h"
#include "output/diff/comparison.h"
#include "output/diff/stable_names.h"
#include "output/frame_spelling.h"
#include "tests/output/simulated_service.h"
#include "tests/support/catch.h"

namespace prof {
namespace {

// "+rank -parse(own)"
std::string Summary(const Diff& diff) {
  std::string text;
  for (const EventDiff& event : diff.events) {
    for (const Finding& finding : event.findings) {
      absl::StrAppend(&text, text.empty() ? "" : " ", finding.excess > 0 ? "+" : "-",
                      finding.function, finding.is_own ? "(own)" : "");
    }
  }
  return text;
}

Diff Compare(const Service& before, const Service& after, const Recording& how = {}) {
  return Trial().Before(before, how).After(after, how).Result();
}

std::string Changes(const Service& before, const Service& after, const Recording& how = {}) {
  return Summary(Compare(before, after, how));
}

std::string ChangesAfterRebuild(const Service& before, const Service& after) {
  return Summary(Trial().Before(before).After(after, {.build_id = "b2"}).Result());
}

bool IsQuiet(const Diff& diff) { return Summary(diff).empty() && !diff.events.at(0).total_changed; }

bool Near(double value, double truth) { return std::abs(value / truth - 1) < 0.12; }

TEST_CASE("diff: a new function is the finding, though its time is in old callees") {
  const Diff diff = Compare(Shop(), Shop() + Service{{"main;serve;search;rank;libc:memcpy", 0.2},
                                                     {"main;serve;search;rank;hash", 0.1}});
  REQUIRE(Summary(diff) == "+rank");
  const EventDiff& cpu = diff.events[0];
  const Finding& rank = cpu.findings[0];
  CHECK(rank.callers == std::vector<std::string>{"search", "serve", "main"});
  CHECK(rank.mostly_in == "memcpy");
  CHECK(rank.amount.before == 0);
  CHECK(Near(rank.amount.after, 0.3 * kSecond));
  CHECK(Near(rank.share.after, 0.3 / 1.3));
  CHECK(Near(cpu.growth, 0.3));
  CHECK(cpu.total_changed);
  CHECK(cpu.rest_factor == 1);
  CHECK(cpu.basis == DiffBasis::kRate);
  CHECK(cpu.noise == DiffNoise::kSlices);
}

TEST_CASE("diff: each cause gets one finding") {
  SECTION("new code, by its entry") {
    CHECK(Changes(Shop(), Shop() + Service{{"main;serve;rank;sort;less", 0.2}}) == "+rank");
    CHECK(Changes(Shop() + Service{{"main;serve;rank;sort;less", 0.2}}, Shop()) == "-rank");
  }
  SECTION("a leaf under many callers") {
    const Diff diff = Compare(Shop(), Scaled(Shop(), "hash", 3));
    REQUIRE(Summary(diff) == "+hash");
    CHECK(diff.events[0].findings[0].callers.empty());
    CHECK(Changes(Shop(), Scaled(Shop(), "memcpy", 3)) == "+memcpy");
  }
  SECTION("a function that is called more") {
    CHECK(Changes(Shop(), Scaled(Shop(), "render", 2)) == "+render");
  }
  SECTION("a function's own code") {
    CHECK(Changes(Shop(), Shop() + Service{{"main;serve;search", 0.15}}) == "+search(own)");
  }
  SECTION("the only caller of a library function") {
    CHECK(Changes(Shop(), Scaled(Shop(), "write", 3)) == "+log");
  }
  SECTION("two causes, by size") {
    CHECK(Changes(Shop(), Scaled(Scaled(Shop(), "distance", 3), "escape", 3)) ==
          "+distance +escape");
    CHECK(Changes(Shop(), Scaled(Scaled(Shop(), "distance", 2), "escape", 0.2)) ==
          "+distance -escape");
  }
  SECTION("one that is most of the profile") {
    CHECK(Changes(Scaled(Shop(), "distance", 20), Scaled(Shop(), "distance", 40)) == "+distance");
  }
  SECTION("one that swapped a library call, while a small one happened to move alike") {
    const Diff diff = Compare({{"main;list;libc:grow;libc:copy", 1.5}, {"main;log", 0.06}},
                              {{"main;list;libc:reserve", 0.5}, {"main;log", 0.02}});
    REQUIRE(absl::StartsWith(Summary(diff), "-list"));
    CHECK(diff.events[0].findings[0].new_or_gone == "copy");
  }
  SECTION("one that swapped a library call, and is nearly all of the profile") {
    const Service rest = {{"main;log", 0.05}, {"main;parse", 0.05}};
    const Diff diff = Compare(Service{{"main;list;libc:grow;libc:copy", 1.5}} + rest,
                              Service{{"main;list;libc:reserve", 0.5}} + rest * (1.0 / 3));
    REQUIRE(absl::StartsWith(Summary(diff), "-list"));
    CHECK(diff.events[0].findings[0].new_or_gone == "copy");
  }
  SECTION("under recursion") {
    CHECK(Changes(Shop(), Shop() + Service{{"main;serve;walk;visit;walk;walk;visit", 0.2}}) ==
          "+walk");
  }
}

TEST_CASE("diff: what only made way for a cause is no finding") {
  const Service rank = {{"main;serve;search;rank", 1}};
  const Diff saturated = Compare(Shop(), (Shop() + rank) * 0.5);
  CHECK(Summary(saturated) == "+rank");
  CHECK(!saturated.events[0].total_changed);
  CHECK(Near(saturated.events[0].rest_factor, 0.5));
  CHECK(Near(saturated.events[0].growth, 1));

  CHECK(Changes((Shop() + rank) * 0.5, Shop()) == "-rank");
  // However little is left to tell how the rest moved.
  CHECK(Changes(Shop() * 0.1 + rank * 5, Shop() * 0.03) == "-rank");
  CHECK(Changes(Scaled(Shop(), "distance", 20) * (1 / 3.85),
                Scaled(Shop(), "distance", 60) * (1 / 9.85)) == "+distance");
  // One endpoint has a closed loop, and the others go on as before.
  CHECK(Changes(Shop(), Scaled(Shop(), "search", 0.4) + rank * 0.24).starts_with("+rank"));
  // Also where the others happen to grow, and the loop loses more than the cause takes.
  const Service loop = {{"main;serve;loop", 1}};
  CHECK(Changes(Shop() + loop, Shop() * 1.5 + loop * 0.4 + rank * 0.5) == "+rank -loop");
}

TEST_CASE("diff: a change in load is told as one") {
  const double load = GENERATE(0.5, 1.5);
  const Service timer = {{"timer;tick", 0.05}};
  const Diff diff = Compare(Shop() + timer, Shop() * load + timer);
  CHECK(Summary(diff).empty());
  CHECK(diff.events[0].total_changed);
  CHECK(Near(diff.events[0].rest_factor, load));
  CHECK(diff.events[0].growth == 0);
  CHECK(Changes(Shop(), Scaled(Shop(), "escape", 4) * load) == "+escape");
}

TEST_CASE("diff: the cause comes before its effects in other events") {
  const Service waits = {{"main;serve;pool;libc:wait", 2}, {"main;serve;query;libc:read", 2}};
  const Service others = As(EventKind::kWall, waits, ThreadState::kBlocked) +
                         As(EventKind::kLock, {{"main;serve;cache;libc:lock", 0.02}});
  CHECK(Changes(Shop() + others, Shop() + Service{{"main;serve;rank", 0.4}} +
                                     Scaled(Scaled(others, "pool", 2), "cache", 5)) ==
        "+rank +pool +cache");
  CHECK(Changes(Shop() + others, Scaled(Shop(), "scan", 0.5) + Scaled(others, "cache", 100))
            .starts_with("+cache"));
}

TEST_CASE("diff: idle threads are news only if their number changes") {
  const auto wall = [](size_t busy, size_t idle) {
    return As(EventKind::kWall,
              Service(busy, {"main;serve;query", 1}) + Service(idle, {"main;libc:accept", 1}),
              ThreadState::kBlocked);
  };
  const Recording how{.interval = 50 * kMillisecond};
  CHECK(Changes(wall(1, 7), wall(3, 5), how) == "+query");
  CHECK(Changes(wall(1, 7), wall(1, 14), how) == "+[idle]");
}

TEST_CASE("diff: a busy machine is not blamed on a function") {
  const auto service = [](double supply) {
    const Service spinning = {{"worker;spin", 1}};
    return Shop() * 0.5 + spinning * supply +
           As(EventKind::kWall, Shop() * (0.5 / supply) + spinning) +
           As(EventKind::kWall, {{"main;libc:wait", 3}}, ThreadState::kBlocked);
  };
  const Diff diff = Compare(service(1), service(0.5));
  CHECK(Summary(diff).empty());
  REQUIRE(diff.notes.size() == 1);
  CHECK(absl::StrContains(diff.notes[0], "had a CPU"));
}

TEST_CASE("diff: how a side was recorded makes no difference") {
  const Recording other =
      GENERATE(Recording{.seconds = 15}, Recording{.seconds = 400},
               Recording{.interval = 2 * kMillisecond}, Recording{.pids = {2, 3, 4}},
               Recording{.program = "shop-2"}, Recording{.form = Form::kTotals},
               Recording{.pace = [](int second, size_t) { return second % 20 < 8 ? 1 : -1; }});
  const Diff diff = Trial().Before(Shop()).After(Shop(), other).Result();
  CHECK(IsQuiet(diff));
  CHECK(Near(diff.events[0].total.after, kSecond));
  CHECK(Summary(Trial().Before(Shop()).After(Scaled(Shop(), "escape", 3), other).Result()) ==
        "+escape");
}

TEST_CASE("diff: more copies of one of two programs is no change") {
  const Service cache = {{"loop;lookup", 0.5}};
  const Recording cache_process{.pids = {9}, .program = "cache"};
  CHECK(IsQuiet(Trial()
                    .Before(Shop())
                    .Before(cache, cache_process)
                    .After(Shop(), {.pids = {1, 2, 3}})
                    .After(cache, cache_process)
                    .Result()));
}

TEST_CASE("diff: kernel frames on one side only are no change") {
  CHECK(
      IsQuiet(Compare(Shop(), Scaled(Shop(), "write", 0) +
                                  Service{{"main;serve;log;libc:write;kernel:sys_write", 0.08}})));
}

TEST_CASE("diff: inputs without times or weights") {
  const Diff totals = Compare(Shop(), Scaled(Shop(), "escape", 2), {.form = Form::kTotals});
  CHECK(Summary(totals) == "+escape");
  CHECK(totals.events[0].basis == DiffBasis::kRate);
  CHECK(totals.events[0].noise == DiffNoise::kCounts);

  const Recording counts{.seconds = 200, .form = Form::kCounts};
  const Diff shares = Trial().Before(Shop()).After(Scaled(Shop(), "escape", 3), counts).Result();
  CHECK(Summary(shares) == "+escape");
  CHECK(shares.events[0].basis == DiffBasis::kShare);
  CHECK(Near(shares.events[0].growth, 0.2));
  CHECK(IsQuiet(Trial().Before(Shop()).After(Shop() * 3, counts).Result()));

  // With two functions, only the counts themselves say which one moved.
  const Service two = {{"main;a", 0.5}, {"main;b", 0.5}};
  CHECK(Changes(two, Scaled(two, ";a", 1.5), counts) == "+a");
  CHECK(Changes(two, Scaled(two, ";b", 0.5), counts) == "-b");
}

TEST_CASE("diff: too little data is not called no change") {
  CHECK(Compare(Shop() * 0.05, Shop() * 0.06, {.seconds = 5}).events[0].too_little_data);
  CHECK(!Compare(Shop(), Shop()).events[0].too_little_data);
  CHECK(Changes(Shop() * 0, Service{{"main;serve;spin", 1}}) == "+spin");
}

TEST_CASE("diff: native inlining between builds is no change") {
  const Service rest = Scaled(Shop(), "scan", 0);
  const Service leaf_inlined = rest + Service{{"main;serve;search;scan", 0.35}};
  const Service middle_inlined =
      rest + Service{{"main;serve;search", 0.2}, {"main;serve;search;distance", 0.15}};
  const Service at_one_call = Scaled(Shop(), "parse;hash", 0) + Service{{"main;serve;parse", 0.03}};
  for (const Service& other : {leaf_inlined, middle_inlined, at_one_call}) {
    CHECK(ChangesAfterRebuild(Shop(), other).empty());
    CHECK(ChangesAfterRebuild(other, Shop()).empty());
  }
  CHECK(ChangesAfterRebuild(Shop(), Scaled(leaf_inlined, "scan", 2)) == "+scan");
  CHECK(ChangesAfterRebuild(Shop(), leaf_inlined + Service{{"main;serve;rank", 0.2}}) == "+rank");
  CHECK(ChangesAfterRebuild(Shop() + Service{{"main;shop+0x10;shop+0x20", 0.3}},
                            Shop() + Service{{"main;shop+0x30;shop+0x40", 0.3}})
            .empty());
  // In one build, the same difference is real.
  CHECK(!Changes(Shop(), leaf_inlined).empty());
}

TEST_CASE("diff: generated names are made stable") {
  const auto java = [](const char* owner, const char* name) {
    return SpellFunction(WithStableName(Java(owner, name).function), {.signatures = true});
  };
  const auto native = [](const char* name) { return WithStableName(Native(name).function).name; };
  CHECK(java("a/B$$Lambda$12/0x0000000800c01234", "run") == "a/B$$Lambda.run");
  CHECK(java("a/B$$Lambda.0x00007f0c", "run") == "a/B$$Lambda.run");
  CHECK(java("a/B", "lambda$serve$3") == "a/B.lambda$serve");
  CHECK(java("a/Hidden+0x00007f0c", "get") == "a/Hidden.get");
  CHECK(java("jdk/proxy2/$Proxy41", "find") == "jdk/proxy/$Proxy.find");
  CHECK(java("a/B$$EnhancerBySpringCGLIB$$a1b2", "CGLIB$f$0") ==
        "a/B$$EnhancerBySpringCGLIB$$.CGLIB$f");
  CHECK(java("r/GeneratedMethodAccessor7", "invoke") == "r/GeneratedMethodAccessor.invoke");
  CHECK(java("a/Sha256$1", "round2") == "a/Sha256$1.round2");
  CHECK(native("parse.isra.0.cold") == "parse");
  CHECK(native("ns::Parse [clone .constprop.1]") == "ns::Parse");
  CHECK(native("app::run::h0123456789abcdef") == "app::run");
  CHECK(native("Serve::{lambda(int)#2}::operator()") == "Serve::{lambda(int)#}::operator()");
  CHECK(native("a.B$$Lambda$12/123456.run") == "a.B$$Lambda.run");
  CHECK(native("app.coldStart") == "app.coldStart");
}

TEST_CASE("diff: tiers, lines and the numbers of lambdas are no change") {
  Comparison comparison;
  BatchMaker before;
  BatchMaker after;
  for (int second = 0; second < 10; ++second) {
    TestFrame moved = Java("a/B", "work", FrameType::kInlined);
    moved.line = 7;
    before.Add({Java("a/B$$Lambda$1/0x0001", "run"), Java("a/B", "work", FrameType::kC1)}, 50);
    after.Add({Java("a/B$$Lambda$9/0x0002", "run"), moved}, 50);
    comparison.AddBefore(before.Take());
    comparison.AddAfter(after.Take());
  }
  CHECK(IsQuiet(comparison.Result()));
}

TEST_CASE("diff: the way from a Java method into the JVM depends on its tier, and is no change") {
  const auto waiting = [](const std::string& entry) {
    return Shop() + Service{{"main;serve;read;" + entry + ";ObjectSynchronizer::enter", 0.3}};
  };
  CHECK(IsQuiet(
      Compare(waiting("InterpreterRuntime::monitorenter"),
              waiting("_complete_monitor_locking_Java;SharedRuntime::monitor_enter_helper"))));
}

TEST_CASE("diff: one library function in place of another, at the same cost, is no change") {
  CHECK(IsQuiet(
      Compare(Shop(), Scaled(Shop(), "write", 0) + Service{{"main;serve;log;libc:writev", 0.08}})));
}

TEST_CASE("diff: live bytes are the level in the last snapshot") {
  const auto snapshot = [](BatchMaker& maker, int cached) {
    maker.Take();
    maker.RestartIds();
    const Sample block{.weight = 1 << 19, .kind = EventKind::kLive};
    for (int i = 0; i < 200; ++i) maker.Add(block, {Native("main"), Native("catalog")});
    for (int i = 0; i < cached; ++i) maker.Add(block, {Native("main"), Native("cache")});
    Batch batch = maker.Take(0);
    batch.is_snapshot = true;
    return batch;
  };
  Comparison comparison;
  BatchMaker maker;
  comparison.AddBefore(snapshot(maker, 20));
  for (const int cached : {100, 200, 300}) comparison.AddAfter(snapshot(maker, cached));
  const Diff diff = comparison.Result();
  REQUIRE(Summary(diff) == "+cache");
  CHECK(diff.events[0].basis == DiffBasis::kLevel);
  CHECK(diff.events[0].findings[0].amount == BothSides<double>{20 << 19, 300 << 19});
}

TEST_CASE("diff: one heavy sample is one observation") {
  Comparison comparison;
  BatchMaker before;
  BatchMaker after;
  for (int second = 0; second < 20; ++second) {
    for (BatchMaker* maker : {&before, &after}) {
      maker->SetEngines({TestEngine(EventKind::kLock)});
      maker->Add({.weight = 1000000, .count = 100, .kind = EventKind::kLock}, {Native("get")});
    }
    if (second == 19) {
      after.Add({.weight = 19 * kSecond, .size = 19 * kSecond, .kind = EventKind::kLock},
                {Native("get")});
    }
    comparison.AddBefore(before.Take());
    comparison.AddAfter(after.Take());
  }
  CHECK(IsQuiet(comparison.Result()));
}

TEST_CASE("diff: past the memory limit, stacks count as [overflow]") {
  Comparison comparison(/*memory_limit=*/1);
  BatchMaker maker;
  comparison.AddBefore(maker.Fresh("a"));
  comparison.AddAfter(maker.Fresh("b"));
  const Diff diff = comparison.Result();
  CHECK(diff.events.at(0).samples == BothSides<uint64_t>{1, 1});
  CHECK(absl::StrContains(diff.notes.at(0), "[overflow]"));
}

// The shop, and a long tail of 60 functions.
Service LargeShop() {
  Service service = Shop();
  for (int i = 0; i < 60; ++i) {
    service.push_back({absl::StrCat("main;module", i % 7, ";f", i), 0.15 / (i + 2)});
  }
  return service;
}

enum Noise { kSteady, kBursts, kDrift, kWandering };

// Bursts: every fourth function does all its work in a fifth of the seconds. Drift: the machine's
// speed wanders. Wandering: each function's does, by itself. Both remember about three seconds.
Recording WithNoise(Noise noise, Random& random, int seconds) {
  std::vector<std::vector<double>> paces(LargeShop().size(), std::vector<double>(seconds, 1));
  const auto normal = [&] { return (random.Fraction() + random.Fraction() - 1) * std::sqrt(6); };
  for (size_t work = 0; work < paces.size(); ++work) {
    double level = normal();
    for (double& pace : paces[work]) {
      level = 0.7 * level + std::sqrt(1 - 0.49) * normal();
      if (noise == kBursts && work % 4 == 0) pace = random.Fraction() < 0.2 ? 5 : 0;
      if (noise == kDrift || noise == kWandering) pace = std::exp(0.3 * level);
    }
    if (noise == kDrift) paces[work] = paces[0];
  }
  return {.seconds = seconds,
          .pace = [paces](int second, size_t work) { return paces[work][second]; }};
}

int CountTrials(int trials, Noise noise, const Service& after,
                const std::function<bool(const std::string&)>& counts) {
  int count = 0;
  for (int seed = 0; seed < trials; ++seed) {
    Random random(~seed);
    count += counts(Summary(Trial(seed)
                                .Before(LargeShop(), WithNoise(noise, random, 30))
                                .After(after, WithNoise(noise, random, 30))
                                .Result()));
  }
  return count;
}

int Trials(int usual) {
  const char* more = std::getenv("PROF_DIFF_TRIALS");
  return more != nullptr ? std::stoi(more) : usual;
}

TEST_CASE("diff: a steady service gives a finding in at most 1 of 20 tries") {
  const Noise noise = GENERATE(kSteady, kBursts, kDrift, kWandering);
  const int trials = Trials(60);
  const int alarms = CountTrials(trials, noise, LargeShop(),
                                 [](const std::string& found) { return !found.empty(); });
  CAPTURE(noise, trials);
  CHECK(alarms <= trials / 20);
}

TEST_CASE("diff: a regression of 0.15 cores is the first finding in at least 9 of 10 tries") {
  const Noise noise = GENERATE(kSteady, kBursts, kDrift, kWandering);
  const int trials = Trials(20);
  const int hits =
      CountTrials(trials, noise, Scaled(LargeShop(), "compress", 4),
                  [](const std::string& found) { return found.starts_with("+compress"); });
  CAPTURE(noise, trials);
  CHECK(hits >= trials * 9 / 10);
}

}  // namespace
}  // namespace prof
