// Traced calls and context in `prof top`, `convert` and `diff`. TracedService says what is true.

#include <absl/strings/str_cat.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "output/read/reader.h"
#include "output/traced_calls.h"
#include "profile/call_lengths.h"
#include "tests/output/traced_service.h"
#include "tests/support/captured_log.h"
#include "tests/support/captured_terminal.h"
#include "tests/support/catch.h"
#include "tests/support/temp_folder.h"

namespace prof {
namespace {

void CheckPercentile(double found, double truth) {
  CHECK(std::abs(found - truth) <= truth * kPercentileError);
}

class TenTracedSeconds : public TempFolder {
 public:
  TenTracedSeconds() { WriteFile(file, TracedService::JfrOf(TracedService().Next(10))); }

  static std::string Second(double seconds) { return std::to_string(1'700'000'000 + seconds); }

  static std::string Run(const std::vector<std::string>& words) {
    const CommandResult result = RunCommand(words);
    INFO(result.err);
    REQUIRE(result.code == 0);
    return result.out;
  }

  static nlohmann::json Top(std::vector<std::string> words) {
    words.insert(words.begin(), {"top", "--json", "-e", "trace"});
    return nlohmann::json::parse(Run(words));
  }

  // The calls of the first method; then its p50, p99 and max in ms.
  static void CheckFirst(const std::vector<std::string>& words,
                         const std::array<double, 4>& truth) {
    CAPTURE(words);
    const nlohmann::json method = Top(words)["events"][0]["methods"][0];
    CHECK(method["calls"] == truth[0]);
    CheckPercentile(method["p50_ns"].get<double>(), truth[1] * 1e6);
    CheckPercentile(method["p99_ns"].get<double>(), truth[2] * 1e6);
    CHECK(method["max_ns"] == truth[3] * 1e6);
  }

  const std::string file = *this / "shop.jfr";
};

TEST_CASE_METHOD(TenTracedSeconds,
                 "traced methods have their calls and percentiles in any selection") {
  CheckFirst({file}, {1000, 67, 196, 200});
  CheckFirst({file, "--to", Second(5)}, {500, 50, 99, 100});
  CheckFirst({file, "--from", Second(5), "--thread", "fast"}, {250, 50, 100, 100});
  CheckFirst({file, "--to", Second(5), "--label", "tier=gold"}, {250, 75, 100, 100});
  CheckFirst({file, "-I", "*query"}, {100, 2, 2, 2});
  // A call counts whole where it ends: this is the one of 100 ms.
  CheckFirst({file, "--from", Second(0.9), "--to", Second(0.91)}, {1, 100, 100, 100});

  const std::string cut = *this / "cut.jfr";
  Run({"convert", file, "--to", Second(5), "-f", cut});
  CheckFirst({cut}, {500, 50, 99, 100});
  const std::string table =
      "    Calls     Total       p50       p99       Max  Method\n"
      "      500    25.3 s   50.1 ms   99.1 ms    100 ms  shop/Cart.pay\n"
      "       50    100 ms   2.00 ms   2.00 ms   2.00 ms  shop/Db.query\n";
  const std::string heading = "trace: 550 calls of 2 methods, recorded from 1.00 ms\n";
  const std::string nesting =
      "50 calls ran inside traced methods, so sums count that time again.\n";
  CHECK_THAT(Run({"top", cut}),
             HasText(heading + table + nesting) && HasText("threshold") && HasText("within 0.8%"));
  CHECK_THAT(Run({"convert", cut, "-o", "flat"}), HasText(heading + nesting) && HasText(table));
  CHECK_THAT(Run({"top", cut, "--by", "thread"}), HasText(nesting) && !HasText("p50"));
  CHECK(Top({cut, "--limit", "1"})["events"][0]["methods_left_out"] == 1);
}

TEST_CASE_METHOD(TenTracedSeconds, "totals keep the calls, and give no percentiles") {
  const std::string pprof = *this / "totals.pb.gz";
  const std::string totals = *this / "totals.jfr";
  const std::string folded = *this / "totals.trace.collapsed";
  Run({"convert", file, "-e", "trace", "-f", pprof});
  Run({"convert", pprof, "-f", totals});
  Run({"convert", file, "-e", "trace", "-f", folded});
  for (const std::string& input : {pprof, totals, folded}) {
    CAPTURE(input);
    const nlohmann::json event = Top({input})["events"][0];
    CHECK(event["methods"][0] ==
          nlohmann::json({{"name", "shop/Cart.pay"},
                          {"calls", 1000},
                          {"total_ns", input == folded ? nlohmann::json()
                                                       : nlohmann::json(75'750 * kMillisecond)},
                          {"p50_ns", nullptr},
                          {"p99_ns", nullptr},
                          {"max_ns", nullptr}}));
    CHECK(event["threshold_ns"] == (input == folded ? 0 : kMillisecond));
    CHECK_THAT(Run({"top", input}), HasText("only totals") && !HasText("within"));
  }
  // Equal calls and their mean look alike, and merging must not pass the one off as the other.
  const std::string mixed = *this / "mixed.jfr";
  Run({"convert", file, totals, "-f", mixed});
  const nlohmann::json query = Top({mixed})["events"][0]["methods"][1];
  CHECK(query["calls"] == 200);
  CHECK(query["max_ns"].is_null());
}

TEST_CASE_METHOD(TenTracedSeconds, "dropped calls are stated, and so is one method's threshold") {
  Batch batch = TracedService(77, 1, /*threshold_ns=*/0).NextSecond();
  batch.tallies[static_cast<size_t>(EventKind::kTrace)] += {.taken = 7, .dropped = 7};
  WriteFile(file, TracedService::JfrOf({batch}));
  CHECK_THAT(Run({"top", file}), HasText("trace: 110 calls of 2 methods, 7 dropped\n") &&
                                     HasText("Dropped calls") && !HasText("threshold"));

  Source source = *batch.source;
  source.options = "start,trace=shop.Cart.pay,trace=shop.Db.query:1ms";
  batch.source = std::make_shared<Source>(source);
  WriteFile(file, TracedService::JfrOf({batch}));
  CHECK_THAT(Run({"top", file}), HasText("under their method's threshold"));
}

TEST_CASE("a filter on pooled lengths gives no percentiles, but still the longest call") {
  BatchMaker maker;
  for (uint64_t call = 1; call <= 2000; ++call) {
    const uint64_t length_ns = kMillisecond + call * 500;
    maker.Add({.weight = length_ns, .size = length_ns, .kind = EventKind::kTrace},
              {Native(absl::StrCat("caller", call % 10)), Java("Cart", "pay")});
  }
  Profile profile(32 << 10);
  profile.Add(maker.Take());
  const TracedCalls::Method all = TracedCallsOf(profile, {}).methods.at(0);
  CheckPercentile(static_cast<double>(all.p50_ns.value_or(0)), 1.5e6);
  const TracedCalls some = TracedCallsOf(profile, {.include = {"caller1"}});
  CHECK(some.methods.at(0).calls == 200);
  CHECK(some.methods.at(0).max_ns == kMillisecond + 1991 * uint64_t{500});
  CHECK_FALSE(some.methods.at(0).p50_ns);
  CHECK(some.lacks_buckets);
}

TEST_CASE_METHOD(TenTracedSeconds, "diff finds traced methods that got slower, even all together") {
  std::vector<Batch> slower = TracedService(77, 2, /*threshold_ns=*/0).Next(10);
  for (Batch& batch : slower) {
    for (Sample& sample : batch.samples) {
      if (sample.kind == EventKind::kTrace) sample.size = sample.weight *= 3;
    }
  }
  const std::string after = *this / "after.jfr";
  WriteFile(after, TracedService::JfrOf(slower));
  const CommandResult result = RunCommand({"diff", file, after, "--fail-above", "50%"});
  CHECK(result.code == 7);
  CHECK_THAT(result.out, HasText("shop/Cart.pay") && HasText("s/s") &&
                             HasText("thresholds of trace differ") && HasText("inside others"));
  CHECK(RunCommand({"diff", file, file, "--fail-above", "5%"}).code == 0);
}

TEST_CASE_METHOD(TenTracedSeconds, "top sums up the context of the selected time and processes") {
  CHECK_THAT(Run({"top", file}),
             HasText("(10.0 s)\n10 GC pauses, 145 ms, longest 19.0 ms; peak heap 190 MB; peak RSS "
                     "400 MB; CPU 1.00 of 2 cores; throttled 1.00 s; 1 window, 1.00 s; 1 trigger, "
                     "2.00 s\n\n"));
  // The window ends, and so is recorded, after this range; the third heap reading is after it too.
  CHECK_THAT(Run({"top", file, "--to", Second(2.75), "--thread", "fast"}),
             HasText("\n3 GC pauses, 33.0 ms, longest 12.0 ms; peak heap 110 MB; peak RSS 400 MB; "
                     "CPU 0.50 of 2 cores; 1 window, 500 ms\n"));
  const nlohmann::json context = Top({file, "--from", Second(4.5), "--to", Second(5.5)})["context"];
  CHECK(context["mean_cores"] == 1.0);
  CHECK(context["throttled_ns"] == 100 * kMillisecond);
  CHECK(context["gc_pauses"]["longest_ns"] == 15 * kMillisecond);

  const std::string other = *this / "other.jfr";
  WriteFile(other, TracedService::JfrOf(TracedService(78).Next(3)));
  CHECK_THAT(Run({"top", file, other}),
             HasText("13 GC pauses") && HasText("throttled 1.00 s (each the highest of any"));
  CHECK(Top({file, other, "--process", "78"})["context"]["mean_cores"] == 0.5);

  const CommandResult empty = RunCommand({"top", file, "--from", Second(0.95), "--to", Second(1)});
  CHECK(empty.code == static_cast<int>(ExitCode::kNoSamples));
  const std::string plain = *this / "plain.jfr";
  WriteFile(plain, TracedService::JfrOf({BatchMaker().Fresh("work")}));
  CHECK_THAT(Run({"top", plain}), HasText("(1.00 s)\n\ncpu"));
}

TEST_CASE_METHOD(TenTracedSeconds,
                 "context survives conversion, and names no thread that is left out") {
  const std::string other = *this / "other.jfr";
  const std::string out = *this / "out.jfr";
  WriteFile(other, TracedService::JfrOf(TracedService(78).Next(3)));
  const std::vector<std::string> flags =
      GENERATE(std::vector<std::string>{}, std::vector<std::string>{"--from", Second(2.6)},
               std::vector<std::string>{"--group-by", "tier", "-X", "*query"},
               std::vector<std::string>{"--thread", "slow"});
  CAPTURE(flags);
  std::vector<std::string> words = {file, other};
  words.insert(words.end(), flags.begin(), flags.end());
  const nlohmann::json context = Top(words)["context"];
  words.insert(words.begin(), {"convert", "-f", out});
  Run(words);
  CHECK(Top({out})["context"] == context);

  size_t neighbours = 0;
  std::vector<Thread> threads;
  std::vector<std::string> closers;
  const auto take = [&](Batch& batch) {
    if (batch.restarts_ids) threads.clear();
    threads.insert(threads.end(), batch.added.threads.begin(), batch.added.threads.end());
    neighbours += batch.neighbours.size();
    for (const Episode& episode : batch.episodes) {
      if (episode.kind != EpisodeKind::kWindow) continue;
      closers.push_back(episode.thread == kNoThread ? "" : threads.at(episode.thread).os_name);
    }
  };
  CapturedLog log;
  REQUIRE(ReadProfileFile(out, take, log).ok());
  const std::string flag = flags.empty() ? "" : flags.front();
  CHECK(neighbours == (flag == "--from" ? 7 : 13));
  CHECK(closers == std::vector<std::string>{flag == "--thread" ? "" : "closer"});
}

TEST_CASE_METHOD(TenTracedSeconds, "langnames spells names, and filters match them so") {
  BatchMaker maker;
  maker.Add({Java("shop/Cart$", "$plus$eq"), Java("shop/Cart", "total$default")});
  maker.Add({Java("shop/Cart", "other")});
  WriteFile(file, TracedService::JfrOf({maker.Take()}));
  CHECK(Run({"convert", file, "--langnames", "-I", "*{defaults}", "-o", "collapsed"}) ==
        "shop/Cart{object}.+=;shop/Cart.total{defaults} 1\n");
  CHECK_THAT(Run({"top", file, "--langnames", "-s"}), HasText("  Cart.total{defaults}\n"));
}

}  // namespace
}  // namespace prof
