// Java locks: is every wait counted and nothing else, and is the right thread blamed?

#include <absl/strings/str_cat.h>

#include <array>

#include "tests/e2e/harness/harness.h"

namespace prof {
namespace {

constexpr char kLockFile[] = "lock.collapsed";
constexpr char kExampleJar[] = PROF_EXAMPLES "/example-service.jar";
constexpr char kCheckJni[] = "-Xcheck:jni";

struct LockKind {
  const char* name;  // In the workload's report, and of its refresher thread.
  const char* top_frame;
};
constexpr std::array kLockKinds = {
    LockKind{"monitor", "LockContention$Cache"},
    LockKind{"reentrant", "java.util.concurrent.locks.ReentrantLock$NonfairSync"},
    LockKind{"readwrite", "java.util.concurrent.locks.ReentrantReadWriteLock$NonfairSync"},
    LockKind{"stamped", "java.util.concurrent.locks.StampedLock"},
    LockKind{"semaphore", "java.util.concurrent.Semaphore$NonfairSync"},
};

// Options under which a count in kLockFile is a nanosecond.
std::string LockOptions(const std::string& more = "") {
  return absl::StrCat("start,event=lock,total,file=", kLockFile, ",", more);
}

// Requires that neither the VM nor its JNI checks printed anything.
Profiled RunChecked(const Words& command) {
  const TempFolder folder;
  Outcome run = Run(folder, command);
  // Some builds of JDK 8 say this of their own launcher. The library makes no such call.
  const std::string launcher =
      "WARNING in native method: JNI call made without checking exceptions when required to from "
      "CallStaticObjectMethod\n";
  if (run.out.starts_with(launcher)) run.out.erase(0, launcher.size());
  REQUIRE(run.status == 0);
  REQUIRE(run.out.starts_with("ok "));
  REQUIRE(run.out.find('\n') == run.out.size() - 1);
  // At most the start line, which a preloaded process holds back in its first second.
  CHECK(run.Messages().size() <= 1);
  for (const std::string& line : run.Messages()) CHECK(line.starts_with("libprof: profiling "));
  return {run, Stacks::Read(folder / kLockFile)};
}

Profiled RunLocks(const std::string& options, const std::string& mode) {
  return RunChecked(
      EachJdk().Java({kCheckJni, AgentPath(LockOptions(options)), "LockContention", mode}));
}

void CheckWaitsOfEachKind(const Outcome& run, const Stacks& stacks) {
  for (const LockKind& kind : kLockKinds) {
    INFO(kind.name);
    CHECK(stacks.With("LockContention.read").WithLeaf(kind.top_frame).total() ==
          WithinPercent(5, run.Value(absl::StrCat(kind.name, "_ns"))));
  }
}

TEST_CASE("waits for each kind of Java lock add up to what the program measured", "[java]") {
  const auto [run, stacks] = RunLocks("", "kinds");
  CheckWaitsOfEachKind(run, stacks);
}

TEST_CASE("without the own walker, Java waits get their stacks from JVMTI", "[java]") {
  const TempFolder folder;
  const Outcome run = RunWorkload(
      folder, EachJdk().Java({AgentPath(LockOptions("features=agct")), "LockContention", "kinds"}));
  CheckWaitsOfEachKind(run, Stacks::Read(folder / kLockFile));
}

TEST_CASE("preloaded into java, the library times Java locks", "[java]") {
  const auto [run, stacks] =
      RunChecked(Preloaded(LockOptions(), EachJdk().Java({"LockContention", "kinds"})));
  CheckWaitsOfEachKind(run, stacks);
}

TEST_CASE("idle pools, latches, futures, waits and sleeps are not contention", "[java]") {
  // They wait for over 3 s in all. Waking a thread may truly contend for a lock, but not for long.
  CHECK(RunLocks("", "idle").stacks.total() < 0.1e9);
}

TEST_CASE("the holder view names the method that sleeps inside a Java lock", "[java]") {
  const auto [run, stacks] = RunLocks("holders,threads", "kinds");
  double waited_ns = 0;
  for (const LockKind& kind : kLockKinds) waited_ns += run.Value(absl::StrCat(kind.name, "_ns"));
  CHECK(stacks.total() == WithinPercent(5, waited_ns));

  for (const char* kind : {"monitor", "reentrant", "readwrite"}) {
    INFO(kind);
    const Stacks refresher = stacks.WithRoot(absl::StrCat("[", kind, " tid=*]"));
    CHECK(refresher.With("LockContention.refresh").total() >
          0.7 * run.Value(absl::StrCat(kind, "_ns")));
  }
  // These two kinds have no owner.
  CHECK(stacks.With("[unknown holder]").total() >
        0.95 * (run.Value("stamped_ns") + run.Value("semaphore_ns")));
}

TEST_CASE("a thread that has released a Java lock is not blamed for the rest", "[java]") {
  // One waiter sleeps through both turns, of 0.3 s each; another, through the first.
  const Stacks stacks = RunLocks("holders", "relay").stacks;
  CHECK(stacks.With("LockContention.refresh").total() > 0.4e9);
  CHECK(stacks.With("LockContention.refreshAgain").total() > 0.2e9);
  CHECK(stacks.Share("LockContention.rest") < 0.1);
}

TEST_CASE("virtual threads wait for a monitor as long as they say", "[java]") {
  const auto [run, stacks] = RunLocks("", "virtual");
  const double waited_ns = run.Value("supported") == 0 ? 0 : run.Value("monitor_ns");
  CHECK(stacks.WithLeaf("LockContention$Cache").total() == WithinPercent(5, waited_ns));
}

TEST_CASE("after attach, Java waits outlast a stop, a restart and the VM", "[java]") {
  const Jdk jdk = EachJdk();
  const TempFolder folder;
  Process jvm(folder, jdk.Java({"LockContention", "driven"}));
  jvm.AwaitOutput("ready");
  const auto command = [&](const std::string& options) {
    CHECK_THAT(Run(folder, jdk.Attach(jvm.pid(), options)).out, HasText("return code: 0"));
  };
  std::string expected = "ready\n";
  int steps = 0;
  const auto step = [&](const std::string& line) {
    jvm.SendLine(line);
    absl::StrAppend(&expected, "done ", ++steps, "\n");
    jvm.AwaitOutput(expected);
  };

  command("start,event=lock,file=first.collapsed");
  step("block");
  command("stop");
  command(LockOptions());
  step("release");
  step("kinds");
  step("block");
  const Outcome run = jvm.Finish();
  CHECK(run.status == 0);
  CHECK(run.out.starts_with(expected + "ok "));

  const Stacks stacks = Stacks::Read(folder / kLockFile);
  CheckWaitsOfEachKind(run, stacks);
  CHECK(stacks.With("LockContention.waitAcrossRestart").total() == 0);
}

TEST_CASE("the Java example's lock endpoint tops the lock profile", "[java]") {
  const auto [view, frame] =
      GENERATE(std::pair("", "example/Rates.readRates"),
               std::pair("holders", "example/Rates.refreshWhileHoldingLock"));
  const TempFolder folder;
  const std::string options =
      absl::StrCat("start,event=lock,total,loop=1s,file=windows/%t.collapsed,", view);
  const Outcome run =
      Run(folder, EachJdk().Java({AgentPath(options), "-jar", kExampleJar, "--load", "4"}));
  REQUIRE(run.status == 0);
  // The first requests all wait for the same classes to load, for seconds on a busy machine.
  const Words windows = FilesIn(folder / "windows");
  REQUIRE(windows.size() > 3);
  CHECK(Stacks::Read(Words(windows.end() - 3, windows.end())).Share(frame) > 0.5);
}

}  // namespace
}  // namespace prof
