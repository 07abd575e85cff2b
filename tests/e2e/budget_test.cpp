// The profiler's account of its own cost, and totals under a budget that lowers the rates.
// Whether the budget is held is for bench/ to say.
#include <absl/strings/str_cat.h>

#include <cstring>
#include <map>
#include <regex>

#include "tests/e2e/harness/harness.h"

namespace prof {
namespace {

std::string TextOf(const TempFolder& folder, const std::string& file) {
  REQUIRE(Run(folder, {kProf, "convert", file, "-f", "report.txt"}).status == 0);
  return ReadFile(folder / "report.txt");
}

// The number that the group of `pattern` matches.
double NumberIn(const std::string& text, const std::string& pattern) {
  std::smatch match;
  INFO(pattern << " in " << text.substr(0, 2000));
  REQUIRE(std::regex_search(text, match, std::regex(pattern)));
  return std::stod(match[1]);
}

// What a budget did to one event, and how far chance may take that event's total.
struct Lowered {
  Lowered(const TempFolder& folder, const std::string& event)
      : factor(NumberIn(TextOf(folder, "out.jfr"), "lowered.* " + event + " to 1/(\\d+)")),
        stacks(Convert(folder, {"-e", event, "--total"})) {}

  // Four standard errors, had every sample been taken at the lowest rate, and `bias` besides.
  Around About(double truth, double interval, double bias = 0.02) const {
    return {truth, 4 * std::sqrt(truth * interval * factor) + bias * truth};
  }

  double factor;
  Stacks stacks;
};

Outcome RunStorm(const TempFolder& folder, const std::string& options, const Words& arguments) {
  return RunWorkload(folder, Preloaded("start,file=out.jfr,budget=1%," + options,
                                       Words{Workload("storms")} + arguments));
}

TEST_CASE("a budget lowers the rate in a storm of allocations, and the total holds") {
  const TempFolder folder;
  const Outcome run = RunStorm(folder, "alloc=16k", {"alloc", "1", "2.5", "0", "0"});
  const Lowered lowered(folder, "nativemem");
  CHECK(lowered.factor >= 16);
  CHECK(lowered.stacks.With("Storm;Allocate").total() == lowered.About(run.Value("bytes"), 16384));
}

TEST_CASE("the rates come back after a storm") {
  const TempFolder folder;
  RunWorkload(folder, Preloaded("start,event=alloc+wall,budget=1%,loop=1s,file=out/%n.jfr",
                                {Workload("storms"), "alloc", "1", "1.5", "0", "7"}));
  CHECK_THAT(TextOf(folder, "out"), HasText("nativemem to 1/"));
  CHECK_THAT(TextOf(folder, "out/7.jfr"), HasText("Cost: ") && !HasText("nativemem to 1/"));
}

TEST_CASE("a budget lowers the rate in a storm of lock waits, and both totals hold") {
  const TempFolder folder;
  const Outcome run = RunStorm(folder, "lock=1us,budget=0.2%", {"lock", "16", "3", "0", "0"});
  const Lowered lowered(folder, "nativelock");
  const Around waited = lowered.About(run.Value("waited_ns"), 1000, 0.05);
  CHECK(lowered.stacks.With("Storm;Fight").total() == waited);
  CHECK(Convert(folder, {"-e", "nativelockholder", "--total"}).total() == waited);
}

TEST_CASE("a budget lowers each CPU engine's rate, and the total holds") {
  const std::string engine = GENERATE("cpu", "ctimer", "itimer");
  CAPTURE(engine);
  const TempFolder folder;
  const Outcome run =
      RunWorkload(folder, Preloaded("start,file=out.jfr,budget=0.1%,interval=1ms,event=" + engine,
                                    {Workload("storms"), "alloc", "1", "3.5", "0", "0"}));
  const Lowered lowered(folder, "cpu");
  // The thread's clock decides the counts, so only the ends and the changes of rate matter.
  const double used_ns = run.Value("used_ns");
  CHECK(lowered.stacks.With("Storm").total() ==
        Around{used_ns, 0.02 * used_ns + 3e6 * (lowered.factor + SignalGapMs(1))});
  // Other tools count events.
  CHECK(SummarizeJfr(BuildJdk(), folder / "out.jfr").cpu_samples * 1e6 == lowered.stacks.total());
}

TEST_CASE("under a budget, many busy threads take turns to be sampled, and the wall time holds") {
  const TempFolder folder;
  const Outcome run = RunStorm(folder, "event=wall", {"wake", "1500", "5", "0", "0"});
  const Lowered lowered(folder, "wall");
  CHECK(lowered.factor >= 16);
  // A thread's turn is a second long, and comes in one of every factor / 8.
  CHECK(lowered.stacks.With("Storm").total() == lowered.About(run.Value("lived_ns"), 1e9 / 8));
}

TEST_CASE("a budget lowers the JVM's rate of allocation samples, and the totals hold", "[java]") {
  const TempFolder folder;
  const Jdk jdk = EachJdk();
  const Outcome run =
      RunWorkload(folder, jdk.Java({AgentPath("start,file=out.jfr,budget=0.2%,alloc=32k"),
                                    "-XX:+UseG1GC", "-Xmx256m", "Storms", "alloc", "1", "4"}));
  const Lowered lowered(folder, "alloc");
  // JDK 8 samples whole buffers.
  CHECK(lowered.stacks.With("Storms.storm").total() ==
        lowered.About(run.Value("total"), 32768, jdk.version() == 8 ? 0.1 : 0.03));
  // These threads drew their first gaps at the full rate, and allocate at most 4 MB in all.
  if (jdk.version() > 8)
    CHECK(lowered.stacks.With("Storms.trickle").total() < 8e6 + 12 * 32768 * lowered.factor);
}

TEST_CASE("a budget lowers the rate of Java's lock samples, and the total holds", "[java]") {
  const TempFolder folder;
  const Outcome run =
      RunWorkload(folder, EachJdk().Java({AgentPath("start,file=out.jfr,budget=0.1%,lock=10us"),
                                          "Storms", "park", "4", "4"}));
  const Lowered lowered(folder, "lock");
  // The program's figure includes the spinning and queueing before each park.
  CHECK(lowered.stacks.With("Storms.park").total() == lowered.About(run.Value("total"), 1e4, 0.1));
}

TEST_CASE(
    "the cost is in every format that has room for it, and the threads' part is the kernel's") {
  const TempFolder folder;
  Process host(folder, Preloaded("start,event=cpu+alloc,interval=1ms,alloc=4m,file=out.jfr",
                                 {Workload("storms"), "alloc", "1", "2", "0", "3"}));
  const std::string pid = std::to_string(host.pid());
  const auto own_threads_seconds = [&] {
    double nanos = 0;
    for (const std::string& line : OfThreadsNamed(host.pid(), "prof-", "schedstat"))
      nanos += std::stod(line);
    return nanos / 1e9;
  };
  host.Await("it had run for a second", [&] {
    const std::string status = Run(folder, {kProf, "status", pid}).out;
    return status.starts_with("Profiling is running") && status.find(" for 0 ") == status.npos;
  });
  const double before = own_threads_seconds();
  const std::string metrics = Run(folder, {kProf, "metrics", pid}).out;
  const double threads = NumberIn(metrics, R"(cost_seconds_total\{part="threads"\} ([\d.]+))");
  CHECK(threads >= before);
  CHECK(threads < own_threads_seconds() + 0.1);  // Some of them have ended.
  CHECK_THAT(Run(folder, {kProf, "status", pid}).out, HasText("\ncost: "));
  REQUIRE(host.Finish().status == 0);

  std::map<std::string, double> nanos;
  for (const JfrEvent& event : JfrFile(BuildJdk(), folder / "out.jfr").Events("libprof.Cost")) {
    for (const char* part : {"handlers", "kernel", "hooks", "threads", "basis"})
      nanos[part] += std::stod(event.fields.at(part));
  }
  const std::string text = TextOf(folder, "out.jfr");
  for (const char* part : {"handlers", "kernel", "hooks", "threads"}) {
    CAPTURE(part);
    CHECK(nanos[part] > 0);
    CHECK(NumberIn(text, absl::StrCat(part, " ([\\d.]+)%")) ==
          Around{100 * nanos[part] / nanos["basis"], 0.0051});
  }
  const size_t start = text.find("Cost: ");
  const std::string line = text.substr(start, text.find('\n', start) - start);
  CHECK_THAT(line, !HasText("lowered"));
  REQUIRE(Run(folder, {kProf, "convert", "out.jfr", "-e", "cpu", "-f", "a.pb.gz"}).status == 0);
  CHECK_THAT(TextOf(folder, "a.pb.gz"), HasText(line));
  for (const char* file : {"a.otlp", "a.jfr"})
    REQUIRE(Run(folder, {kProf, "convert", "a.pb.gz", "-f", file}).status == 0);
  CHECK_THAT(TextOf(folder, "a.jfr"), HasText(line));
  CHECK_THAT(ReadFile(folder / "a.otlp"), HasText(line.substr(strlen("Cost: "))));
}

}  // namespace
}  // namespace prof
