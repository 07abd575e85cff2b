// pprof, OTLP and text from the agent. The second tier checks them, and our reading of Go's
// profiles, against Go's tools: see .ci/go.sh.

#include <absl/strings/str_cat.h>
#include <unistd.h>

#include <cstdlib>
#include <ctime>
#include <map>
#include <sstream>
#include <string>

#include "tests/e2e/harness/harness.h"

namespace prof {
namespace {

constexpr char kNativeService[] = PROF_EXAMPLES "/example-service";
constexpr char kJavaService[] = PROF_EXAMPLES "/example-service.jar";

TEST_CASE("the agent writes pprof, OTLP and text by the file's suffix") {
  const TempFolder folder;
  const auto record = [&](const std::string& options) {
    const Outcome run = Run(folder, Preloaded("start,event=cpu+alloc,interval=1ms," + options,
                                              {kNativeService, "--load", "1"}));
    REQUIRE(run.status == 0);
  };
  record("file=out.pb.gz");
  CHECK(Convert(folder, {}, "out.cpu.pb.gz").With("*ScanWholeCatalog*").total() > 0);
  CHECK(Convert(folder, {}, "out.alloc.pb.gz").With("*ConcatenateRows*").total() > 0);

  record("file=out.otlp");
  CHECK_THAT(ReadFile(folder / "out.otlp"),
             HasText("service.name") && HasText("alloc_space") && HasText("ScanWholeCatalog"));
  record("flat=200,traces=200,file=summary");
  CHECK_THAT(ReadFile(folder / "summary"), HasText("== cpu: ") && HasText("== alloc: ") &&
                                               HasText("Stacks, leaf first") && HasText("self%") &&
                                               HasText("ScanWholeCatalog"));
}

// What `go tool pprof -top` says of one sample type.
struct Top {
  Top(const TempFolder& folder, const std::string& type, const Words& arguments) {
    const char* unit = type.ends_with("_space") ? "-unit=bytes" : "-unit=nanoseconds";
    text =
        RunGo(folder, "pprof",
              Words{"-top", "-nodefraction=0", "-symbolize=none", unit, "-sample_index=" + type} +
                  arguments)
            .out;
    std::istringstream lines(text.substr(text.find("cum%\n") + 5));
    for (std::string flat, share, sum, cum, name;
         lines >> flat >> share >> sum >> cum >> share && std::getline(lines >> std::ws, name);) {
      total += std::stod(flat);
      cumulative[name.substr(0, name.find(" (inline)"))] = std::stod(cum);
    }
  }

  void CheckAgainst(const Stacks& ours, const std::string& function) const {
    INFO(function);
    CHECK(total == ours.total());
    CHECK(cumulative.at(function) > 0);
    CHECK(cumulative.at(function) == ours.With(function).total());
  }

  std::string text;
  double total = 0;
  std::map<std::string, double> cumulative;
};

TEST_CASE("Go's tools see our totals in pprof and OTLP", "[.][readers]") {
  const TempFolder folder;
  const Jdk jdk = BuildJdk();
  const Process service(
      folder, jdk.Java({AgentPath("start,event=cpu+wall+alloc+lock,nativemem=16k"), "-jar",
                        kJavaService, "--load", "240"}));
  const auto tell = [&](const std::string& options) {
    REQUIRE_THAT(Run(folder, jdk.Attach(service.pid(), options)).out, HasText("return code: 0"));
  };
  service.Await("the start", [&] { return service.err().find("profiling") != std::string::npos; });
  service.Await("each planted problem", [&] {
    sleep(1);
    tell("collapsed,file=seen");
    const auto has = [&](const char* event, const char* function) {
      return ReadFile(folder / absl::StrCat("seen.", event)).find(function) != std::string::npos;
    };
    return has("cpu", "scanWholeCatalog") && has("alloc", "concatenateRows") &&
           has("lock", "readRates");
  });
  for (const char* options :
       {"stop,file=out.otlp", "file=out.pb.gz", "file=count.folded",
        "total,threads,file=weight.folded", "total,holders,file=held.folded"}) {
    tell(options);
  }
  const Outcome otlp = RunGo(folder, "peer", {"otlp", "out.otlp", "thread.name"});

  struct Case {
    std::string event, type, ours, function;
  };
  const std::string run = "java/lang/Thread.run";
  for (const Case& each :
       {Case{"cpu", "samples", "count", run},
        Case{"cpu", "cpu", "weight", "example/Search.scanWholeCatalog"},
        Case{"wall", "wall", "weight", run}, Case{"alloc", "alloc_samples", "count", "byte[]"},
        Case{"alloc", "alloc_space", "weight", "example/Report.concatenateRows"},
        Case{"lock", "delay", "weight", "example/Rates.readRates"},
        Case{"lock", "holder_delay", "held", run},
        Case{"nativemem", "native_alloc_space", "weight", "malloc"}}) {
    INFO(each.type);
    const Stacks ours = Stacks::Read(folder / absl::StrCat(each.ours, ".", each.event, ".folded"));
    Top(folder, each.type, {"out." + each.event + ".pb.gz"}).CheckAgainst(ours, each.function);
    const Stacks theirs = Stacks::Read(folder / (each.type + ".otlp.collapsed"));
    CHECK(theirs.total() == ours.total());
    CHECK(theirs.With(each.function).total() == ours.With(each.function).total());
  }

  const double requests =
      Stacks::Read(folder / "weight.wall.folded").WithRoot("[request-*").total();
  CHECK(requests > 0);
  CHECK(Top(folder, "wall", {"-tagfocus=thread=^request-", "out.wall.pb.gz"}).total == requests);
  CHECK(Stacks::Read(folder / "wall.otlp.collapsed").WithRoot("[request-*").total() == requests);
  CHECK_THAT(RunGo(folder, "pprof", {"-top", "out.lock.pb.gz"}).out, HasText("Type: delay"));

  CHECK(otlp.Value("process.pid") == service.pid());
  CHECK(otlp.Value("cpu.period") == 1e7);
  CHECK(otlp.Value("cpu.duration") > 1e9);
  CHECK(std::abs(otlp.Value("cpu.start") - static_cast<double>(std::time(nullptr))) < 600);
  CHECK_THAT(otlp.out, HasText("process.runtime.version=") && HasText("profile.frame.type=jvm") &&
                           HasText("process.executable.build_id.gnu="));

  // What pprof has merged and written again is still ours to read.
  RunGo(folder, "pprof",
        {"-proto", "-symbolize=none", "-output=twice.pb.gz", "out.cpu.pb.gz", "out.cpu.pb.gz"});
  CHECK(Convert(folder, {}, "twice.pb.gz").With(run).total() ==
        2 * Stacks::Read(folder / "count.cpu.folded").With(run).total());
}

TEST_CASE("Go's tools see a thread's labels in pprof and OTLP", "[.][readers]") {
  const TempFolder folder;
  RunWorkload(folder, Preloaded("start,interval=1ms,service=orders,label=zone:eu,file=out.jfr",
                                {Workload("labels"), "engines"}));
  const double ours = Convert(folder, {"--total", "--label", "what=b"}).total();
  CHECK(ours > 0);
  for (const char* file : {"out.pb.gz", "out.otlp"}) {
    REQUIRE(Run(folder, {kProf, "convert", "out.jfr", "-f", file}).status == 0);
  }
  CHECK(Top(folder, "cpu", {"-tagfocus=what=^b$", "out.pb.gz"}).total == ours);
  CHECK_THAT(RunGo(folder, "peer", {"otlp", "out.otlp", "what"}).out,
             HasText(" service.name=orders\n") && HasText(" zone=eu\n") &&
                 HasText(" span_id=0000000000000003\n"));
  CHECK(Stacks::Read(folder / "cpu.otlp.collapsed").WithRoot("[b]").total() == ours);
}

TEST_CASE("We see the totals of Go's tools in Go's profiles", "[.][readers]") {
  const TempFolder folder;
  RunGo(folder, "peer", {"record"});
  const Top samples(folder, "samples", {"go-cpu.pb.gz"});
  CHECK_THAT(samples.text, HasText("main.churn (inline)"));
  samples.CheckAgainst(Convert(folder, {}, "go-cpu.pb.gz"), "main.churn");
  CHECK(Convert(folder, {"--ann"}, "go-cpu.pb.gz").With("main.burn;main.churn_[i]").total() > 0);
  Top(folder, "cpu", {"-tagfocus=endpoint=/orders", "go-cpu.pb.gz"})
      .CheckAgainst(Convert(folder, {"--total", "--label", "endpoint=/orders"}, "go-cpu.pb.gz"),
                    "main.burn");
  for (const auto& [event, type] : {std::pair{"alloc", "alloc_space"}, {"live", "inuse_space"}}) {
    Top(folder, type, {"go-heap.pb.gz"})
        .CheckAgainst(Convert(folder, {"--total", "-e", event}, "go-heap.pb.gz"), "main.allocate");
  }
  for (const std::string file : {"go-mutex.pb.gz", "go-block.pb.gz"}) {
    Top(folder, "delay", {file}).CheckAgainst(Convert(folder, {"--total"}, file), "main.contend");
    Top(folder, "contentions", {file}).CheckAgainst(Convert(folder, {}, file), "main.contend");
  }
  const Outcome refused = Run(folder, {kProf, "top", "go-goroutine.pb.gz"});
  CHECK(refused.status != 0);
  CHECK_THAT(refused.err, HasText("goroutine/count"));
}

}  // namespace
}  // namespace prof
