// Labels, spans and commands from the program itself, and the thread dump.

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include <nlohmann/json.hpp>

#include "tests/e2e/harness/harness.h"

namespace prof {
namespace {

constexpr char kFourEngines[] =
    "start,event=cpu+alloc+lock+wall,interval=1ms,wall=5ms,file=out.jfr";

TEST_CASE("a program that uses the APIs runs unchanged without the library") {
  const TempFolder folder;
  for (const Words& command :
       {Words{Workload("labels"), "engines"}, Words{Workload("labels"), "commands"},
        BuildJdk().Java({"Labels", "start"})}) {
    const Outcome run = RunWorkload(folder, command);
    CHECK(run.Value("available") == 0);
    CHECK(run.err.empty());
  }
}

TEST_CASE("every engine's samples carry the labels that prof.h sets") {
  const TempFolder folder;
  RunWorkload(folder, Preloaded(absl::StrCat(kFourEngines, ",live,label=zone:eu-1"),
                                {Workload("labels"), "engines"}));
  for (const char* event : {"cpu", "wall", "alloc", "live"}) {
    INFO(event);
    const Stacks all = Convert(folder, {"-e", event, "--group-by", "zone", "--group-by", "what"});
    CHECK(all.With("*Work<(char)97>").RootShare("[zone=eu-1];[what=a]") == 1);
    CHECK(all.With("*Work<(char)98>").RootShare("[zone=eu-1];[what=b]") == 1);
  }
  const Stacks asleep =
      Convert(folder, {"-e", "offcpu", "--label", "what=b"}).With("*Work*;usleep");
  CHECK(asleep.total() == Around{30, 5});
  CHECK(Convert(folder, {"-e", "lock", "--label", "what=a", "--total"}).total() > 25e6);

  const std::string ids = "trace_id=00000000000000010000000000000002";
  CHECK(Convert(folder, {"-e", "cpu", "--label", ids, "--label", "span_id=*03"})
            .Share("*Work<(char)98>") > 0.9);
  REQUIRE(Run(folder, {kProf, "convert", "out.jfr", "-e", "cpu", "-f", "out.pb.gz"}).status == 0);
  CHECK_THAT(Run(folder, {kProf, "top", "out.pb.gz", "--by", "label"}).out,
             HasText("what=b, zone=eu-1\n"));
  CHECK(JfrFile(BuildJdk(), folder / "out.jfr").Events("libprof.Label").size() >= 4);
}

TEST_CASE("labels beyond the limits are counted") {
  const TempFolder folder;
  RunWorkload(folder, Preloaded("start,interval=1ms,file=out.jfr", {Workload("labels"), "flood"}));
  CHECK_THAT(Run(folder, {kProf, "top", "out.jfr", "--by", "label"}).out,
             HasText("key1=value, key2=value, key3=value, key4=value, key5=value, key6=value, "
                     "user=[overflow]"));
  // 500 values, and 33 labels for which the thread or the table had no room.
  CHECK_THAT(ReadFile(folder / "metrics.txt"), HasText("libprof_label_overflows_total 533\n"));
}

TEST_CASE("a program starts, dumps and stops a recording through either C API") {
  const Outcome run = RunWorkload(TempFolder(), Words{"env", absl::StrCat("LD_PRELOAD=", kLibrary),
                                                      Workload("labels"), "commands"});
  CHECK(run.Value("available") == 1);
}

TEST_CASE("prof.jar labels samples, however the library was loaded", "[java]") {
  const Jdk jdk = EachJdk();
  const TempFolder folder;
  RunWorkload(folder, GENERATE(false, true) ? Preloaded(kFourEngines, jdk.Java({"Labels"}))
                                            : jdk.Java({absl::StrCat("-agentpath:", kLibrary),
                                                        "Labels", kFourEngines}));
  for (const char* event : {"cpu", "wall", "alloc"}) {
    INFO(event);
    const Stacks all = Convert(
        folder, {"-e", event, "--group-by", "what", "--group-by", "span", "--group-by", "span_id"});
    CHECK(all.With("Labels.inner;Labels.work")
              .RootShare("[what=inner é😀];[span=step];[span_id=*03]") == 1);
    CHECK(all.With("Labels.outer;Labels.work").RootShare("[what=outer];[no span];[no span_id]") ==
          1);
  }
}

TEST_CASE("native code in a JVM finds the agent through prof.h") {
  const TempFolder folder;
  const Words user = {"-agentpath:" + Workload("libapi_user_agent.so"), "-version"};
  CHECK(Run(folder, BuildJdk().Java(Words{absl::StrCat("-agentpath:", kLibrary)} + user)).status ==
        0);
  CHECK(Run(folder, BuildJdk().Java(user)).status == 1);
}

void RecordPool(const TempFolder& folder, const std::string& file, const std::string& query_ms) {
  RunWorkload(folder,
              Preloaded("start,wall=2ms,file=" + file, {Workload("labels"), "pool", query_ms}));
}

TEST_CASE("only samples within slow spans can be kept") {
  const TempFolder folder;
  RecordPool(folder, "out.jfr", "2");
  const Stacks all = Convert(folder, {});
  const Stacks slow = Convert(folder, {"--slower-than", "50ms"});
  CHECK(all.Share("*AwaitDatabase") > 0.2);
  CHECK(slow.Share("*AwaitRetry") > 0.85);
  CHECK(slow.With("*AwaitRetry").total() == WithinPercent(10, all.With("*AwaitRetry").total()));

  // Spans survive a conversion to JFR, and no other.
  REQUIRE(Run(folder, {kProf, "convert", "out.jfr", "--label", "span=retry", "-f", "part.jfr"})
              .status == 0);
  CHECK(Run(folder, {kProf, "top", "part.jfr", "--slower-than", "50ms"}).status == 0);
  CHECK_THAT(Run(folder, {kProf, "top", "out.collapsed", "--slower-than", "50ms"}).err,
             HasText("have no spans"));
}

TEST_CASE("queries that got slower show in a diff, although the pool's wall time is flat") {
  const TempFolder folder;
  RecordPool(folder, "before.jfr", "10");
  RecordPool(folder, "after.jfr", "20");
  const Outcome text =
      Run(folder, {kProf, "diff", "before.jfr", "after.jfr", "--fail-above", "50%"});
  CHECK(text.status == 7);
  CHECK_THAT(text.out, HasText("For each operation\n  query: "));
  const auto diff =
      nlohmann::json::parse(Run(folder, {kProf, "diff", "before.jfr", "after.jfr", "--json"}).out);
  CHECK(diff["events"][0]["total_changed"] == false);
  const nlohmann::json& query = diff["operations"][0];
  CHECK(query["name"] == "query");
  CHECK(query["time_changed"] == true);
  CHECK(query["time_ns"]["after"].get<double>() - query["time_ns"]["before"].get<double>() ==
        WithinPercent(25, 10e6));
  CHECK_THAT(query["costs"][0]["mostly_in"].get<std::string>(), HasText("AwaitDatabase"));
}

TEST_CASE("prof threads shows a native deadlock, with or without a recording") {
  const TempFolder folder;
  const Words command = {Workload("labels"), "deadlock"};
  Process host(folder,
               GENERATE(false, true) ? Preloaded("start,listen,event=cpu+wall", command) : command);
  host.AwaitOutput("ready");
  std::string dump;
  host.Await("both waited", [&] {
    dump = Run(folder, {kProf, "threads", absl::StrCat(host.pid())}).out;
    return absl::StrContains(dump, "held by left") && absl::StrContains(dump, "held by right");
  });
  CHECK(Matches("24 threads\n\n20 threads: blocked\n*  and 12 more\n*pause*", dump));
  CHECK(
      Matches("*1 thread: blocked, waiting for a mutex, held by left (tid *)\n  right (tid *) "
              "{name=right}\n*LockBoth*",
              dump));
  CHECK(Matches("*1 thread: running\n*Deadlock*", dump));
  CHECK(host.Finish().status == 0);
}

TEST_CASE("the native example's costs appear only under their own endpoints") {
  const TempFolder folder;
  REQUIRE(Run(folder, Preloaded(kFourEngines, {PROF_EXAMPLES "/example-service", "--load", "1"}))
              .status == 0);
  const Stacks stacks = Convert(folder, {"-e", "wall", "--group-by", "endpoint"});
  for (const auto& [type, path] :
       {std::pair("Search", "search"), {"Orders", "orders"}, {"Rates", "rates"}}) {
    CHECK(stacks.With("*::Serve")
              .With(absl::StrCat("example::", type, "::*"))
              .RootShare(absl::StrCat("[endpoint=/", path, "]")) == 1);
  }
}

TEST_CASE("the Java example's costs appear only under their own endpoints", "[java]") {
  const Jdk jdk = EachJdk();
  const std::string threads = GENERATE("platform", "virtual");
  if (jdk.version() != 17 && (threads == "virtual") != (jdk.version() >= 21)) return;
  if (threads == "virtual" && jdk.version() < 21) return;
  const TempFolder folder;
  const std::string example = PROF_EXAMPLES "/example-service.jar";
  REQUIRE(Run(folder, jdk.Java({AgentPath(kFourEngines), "-jar", example, "--load", "2",
                                "--threads", threads}))
              .status == 0);
  for (const auto& [event, type, path] : {std::tuple("cpu", "Search", "search"),
                                          {"alloc", "Report", "report"},
                                          {"lock", "Rates", "rates"},
                                          {"wall", "Orders", "orders"}}) {
    INFO(event);
    const Stacks planted = Convert(folder, {"-e", event, "--group-by", "endpoint"})
                               .With(absl::StrCat("example/", type, ".handle"));
    CHECK(planted.RootShare(absl::StrCat("[endpoint=/", path, "]")) > 0.99);
    CHECK(planted.RootShare(absl::StrCat("[endpoint=/", path, "]")) +
              planted.RootShare("[no endpoint]") ==
          Around{1, 1e-9});
  }
}

}  // namespace
}  // namespace prof
