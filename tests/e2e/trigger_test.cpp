// Recordings that are kept in memory, and written only on a trigger or a dump.

#include <sched.h>

#include "tests/e2e/harness/harness.h"
#include "tests/e2e/live_host.h"

namespace prof::live {
namespace {

constexpr double kBriefMs = 50;

Words VitalSigns(const std::string& options) {
  return Preloaded("start,interval=1ms," + options, {Workload("vital_signs")});
}

void AwaitSocket(Host& host) {
  host.process().Await("its socket", [&] { return !host.SocketName().empty(); });
}

// Until `prof dump` no longer has it.
void AwaitForgetting(Host& host, const std::string& function) {
  host.process().Await("forgetting " + function, [&] {
    usleep(300'000);
    return !Has(host.Prof({"dump", "-o", "collapsed"}), "main;" + function);
  });
}

Words Finished(const Host& host) {
  Words files = FilesIn(host.home() / "profiles");
  std::erase_if(files, [](const std::string& path) { return !path.ends_with(".jfr"); });
  return files;
}

TEST_CASE("a trigger writes the seconds before it, and nothing of the quiet times") {
  Host host(Preloaded("listen", {Workload("vital_signs")}));
  host.Prof({"-i", "1ms", "--trigger", "rss>60m", "--lookback", "2"});
  host.Do("early");
  CHECK_THAT(host.Prof({"dump", "-o", "collapsed"}), HasText("main;early"));
  AwaitForgetting(host, "early");
  CHECK(FilesIn(host.home() / "profiles").empty());

  host.Do("before");
  host.Do("grow");
  host.process().Await("the trigger", [&] { return Has(host.process().err(), "rss>60m holds"); });
  host.Do("shrink");
  host.process().Await("the file", [&] { return !Finished(host).empty(); });
  host.Do("after");
  host.Prof({"stop", "-f", kOut});
  CHECK(host.Written().With("main;after").total() == AboutCpuMs(kBriefMs));
  CHECK(host.process().Finish().status == 0);

  const Words files = FilesIn(host.home() / "profiles");
  REQUIRE(files.size() == 1);
  const Stacks written = Convert(host.here(), {}, files[0]);
  CHECK(written.With("main;before").total() == AboutCpuMs(kBriefMs));
  CHECK(written.With("main;early").total() == 0);
  CHECK(written.With("main;after").total() == 0);
  CHECK(JfrFile(BuildJdk(), files[0]).Event("libprof.Trigger").fields["condition"] == "rss>60m");
}

TEST_CASE("a spike of CPU time triggers, and is written if the process ends in it") {
  // One CPU is then all that it may use, and even a saturated machine gives it a tenth of that.
  Host host(Words{"taskset", "-c", std::to_string(sched_getcpu())} +
            VitalSigns("trigger=cpu>10%,file=spike-%n.collapsed"));
  AwaitSocket(host);
  host.Do("before");
  host.Do("spike");
  const Outcome end = host.process().Finish();
  CHECK_THAT(end.err, HasText("when cpu>10%") && HasText("cpu>10% holds"));
  const Stacks written = Stacks::Read(host.home() / "spike-0.collapsed");
  CHECK(written.With("main;before").total() == AboutCpuMs(kBriefMs));
  CHECK(written.Share("main;spike") > 0.5);
}

TEST_CASE("a lookback with no trigger is written only by a dump") {
  const TempFolder folder;
  const Jdk jdk = BuildJdk();
  Process jvm(folder, jdk.Java({AgentPath("start,interval=1ms,lookback=1m,file=%n.collapsed"),
                                "Phases", "0.05"}));
  jvm.AwaitOutput("ready");
  for (const std::string phase : {"first", "second", "third"}) {
    jvm.SendLine(phase);
    jvm.AwaitOutput("finished " + phase);
    if (phase != "third") REQUIRE(Run(folder, jdk.Attach(jvm.pid(), "dump")).status == 0);
  }
  CHECK(jvm.Finish().status == 0);
  REQUIRE(FilesIn(folder.path()) == Words{folder / "0.collapsed", folder / "1.collapsed"});
  CHECK(Stacks::Read(folder / "0.collapsed").With("Phases.first").total() == AboutCpuMs(kBriefMs));
  const Stacks second = Stacks::Read(folder / "1.collapsed");
  CHECK(second.With("Phases.first").total() == 0);
  CHECK(second.With("Phases.second").total() == AboutCpuMs(kBriefMs));
}

TEST_CASE("a long GC pause triggers, and the file has what is live") {
  const TempFolder folder;
  RunWorkload(folder, BuildJdk().Java({AgentPath("start,alloc=64k,live,total,trigger=gc>50us,"
                                                 "file=out.collapsed"),
                                       "HeapAndPauses"}));
  CHECK(Stacks::Read(folder / "out.collapsed").With("HeapAndPauses.main;byte[]").total() ==
        Around{48 << 20, 4 * std::sqrt(48.0 * (1 << 20) * (64 << 10))});
}

}  // namespace
}  // namespace prof::live
