// Virtual threads, which JDK 21 and later have.

#include <absl/strings/str_cat.h>

#include <algorithm>

#include "tests/e2e/harness/harness.h"

namespace prof {
namespace {

Outcome Record(const Jdk& jdk, const TempFolder& folder, const std::string& options,
               const Words& arguments, const Words& flags = {}) {
  return RunWorkload(folder, jdk.Java(flags +
                                      Words{AgentPath("start,file=out.jfr," + options),
                                            "--enable-native-access=ALL-UNNAMED", "VirtualWork"} +
                                      arguments));
}

TEST_CASE("200 virtual threads that sleep for 5 s show 1,000 s of wall time", "[java]") {
  const Jdk jdk = EachJdk();
  if (jdk.version() < 21) return;
  const TempFolder folder;
  Record(jdk, folder, "event=wall", {"sleep", "200", "5"}, {"-Xlog:safepoint:file=stops.log"});
  CHECK_THAT(ReadFile(folder / "stops.log"), !HasText("StackTrace"));
  const Stacks asleep = Convert(folder, {"--total", "--group-by", "what", "--thread", "virtual-*"});
  CHECK(asleep.WithRoot("[what=nap];java/lang/VirtualThread.run").With("VirtualWork.nap").total() ==
        WithinPercent(15, 1000e9));
}

TEST_CASE("virtual threads' waits for a semaphore, a lock and a monitor are timed", "[java]") {
  const Jdk jdk = EachJdk();
  if (jdk.version() < 21) return;
  const TempFolder folder;
  const Outcome run = Record(jdk, folder, "event=lock", {"locks"});
  const Stacks waits = Convert(folder, {"-e", "lock", "--total", "--group-by", "what", "--group-by",
                                        "pinned", "--thread", "virtual-*"});
  CHECK(waits.WithRoot("[what=permit];[no pinned]").With("VirtualWork.takePermit").total() ==
        WithinPercent(15, run.Value("first_ns")));
  CHECK(waits.WithRoot("[what=lock];[no pinned]").With("VirtualWork.takeLock").total() ==
        WithinPercent(15, run.Value("second_ns")));
  const Stacks monitor =
      waits.WithRoot("[what=monitor]").WithLeaf("VirtualWork.enterMonitor;java.lang.Object");
  CHECK(monitor.total() == WithinPercent(15, run.Value("third_ns")));
  CHECK(monitor.Share("[pinned=true]") == (jdk.version() < 24 ? 1 : 0));
}

TEST_CASE("a pinned park is labelled, with its stack and duration", "[java]") {
  const Jdk jdk = EachJdk();
  if (jdk.version() < 21) return;
  const TempFolder folder;
  Record(jdk, folder, "event=lock", {"pin", Workload("libcall_back.so")});
  const Stacks pinned = Convert(folder, {"-e", "lock", "--total", "--label", "pinned=true"});
  CHECK(pinned.With("VirtualWork.sleepUnderNativeFrame;CallGraph.callBack").total() ==
        WithinPercent(15, 200e6));
  CHECK(pinned.With("VirtualWork$Initialiser.<clinit>").total() > 100e6);
}

TEST_CASE("timing the waits of virtual threads that are being interrupted holds none of them up",
          "[java]") {
  const Jdk jdk = EachJdk();
  if (jdk.version() < 21) return;
  const TempFolder folder;
  Record(jdk, folder, "event=lock+wall,wall=5ms", {"harass", "1.5"}, {"-Xint"});
  CHECK(Convert(folder, {"-e", "lock", "--label", "what=victim"}).total() > 0);
}

TEST_CASE("a remounted thread's CPU stacks go on into its frozen frames, or mark the gap",
          "[java]") {
  const Jdk jdk = EachJdk();
  if (jdk.version() < 21) return;
  const std::string flag =
      GENERATE("-XX:+UseG1GC", "-Xint", "-XX:-UseCompressedOops", "-XX:+UseZGC");
  const TempFolder folder;
  Record(jdk, folder, "interval=1ms", {"deep", "0.6"}, {flag});
  const Stacks burning =
      Convert(folder, {"--group-by", "what", "--thread", "virtual-*"}).With("Workload.burn");
  const Stacks whole = burning.Where([](const Words& frames) {
    const auto depth = std::ranges::count(frames, "VirtualWork.descend");
    return frames[1] == "java/lang/VirtualThread.run" &&
           depth == (frames[0] == "[what=ten]" ? 10 : 40);
  });
  CHECK(burning.total() > 100);
  CHECK(burning.RootShare("[no what]") == 0);
  CHECK(whole.total() + burning.With("[frozen frames]").total() +
            burning.With("[broken*").total() ==
        burning.total());
  if (flag != "-XX:+UseZGC") CHECK(whole.total() > 0.98 * burning.total());
}

TEST_CASE("prof threads groups virtual threads, and names the holders of Java's locks", "[java]") {
  const Jdk jdk = EachJdk();
  if (jdk.version() < 21) return;
  const TempFolder folder;
  Process jvm(folder,
              jdk.Java({absl::StrCat("-agentpath:", kLibrary, "=listen"), "VirtualWork", "stuck"}));
  jvm.AwaitOutput("ready");
  const std::string dump = Run(folder, {kProf, "threads", absl::StrCat(jvm.pid())}).out;
  CHECK(
      Matches("* threads: blocked, virtual, waiting for *ReentrantLock$NonfairSync, held by main\n "
              " virtual-* {what=stuck}\n*VirtualWork.takeLock:*",
              dump));
  CHECK(Matches(
      "*1 thread: blocked, waiting for java.lang.Object@*, held by main\n  blocked (tid *", dump));
  CHECK(Matches("*\n  main (tid *read*java.io.FileInputStream.readBytes*VirtualWork.holdAndWait:*",
                dump));
  CHECK(jvm.Finish().status == 0);
}

}  // namespace
}  // namespace prof
