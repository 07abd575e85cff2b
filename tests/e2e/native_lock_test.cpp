// Waits for pthread locks, and their holders, against what the workloads timed themselves.

#include "tests/e2e/harness/harness.h"

namespace prof {
namespace {

constexpr char kLockFile[] = "lock.collapsed";
constexpr char kNoStack[] = "[no stack: *]";
constexpr char kUnknownHolder[] = "[unknown holder]";

std::string InNanoseconds(const std::string& options) {
  return "start,total,file=" + std::string(kLockFile) + "," + options;
}

Profiled ProfileLocks(const std::string& options, const Words& command) {
  const TempFolder folder;
  return {RunWorkload(folder, Preloaded(InNanoseconds(options), command)),
          Stacks::Read(folder / kLockFile)};
}

Words LockWaits(const Words& arguments) { return Words{Workload("lock_waits")} + arguments; }

TEST_CASE("native lock wait is what the workload measured, also under the threshold") {
  const std::string lock = GENERATE("mutex", "rwlock");
  // With 9,000 short waits, the standard error is about 1%.
  const auto [options, hold_ms, rounds] =
      GENERATE(std::tuple("event=lock", "5", "60"), std::tuple("lock=500us", "0.25", "3000"));
  const auto [run, stacks] = ProfileLocks(options, LockWaits({"sleep", lock, hold_ms, rounds}));
  const Stacks waits = stacks.WithLeaf("Reader;ReadValue;*pthread_" + lock + "_*lock*");
  CHECK(waits.total() == WithinPercent(5, run.Value("waited_ns")));
  CHECK(waits.total() / stacks.total() > 0.99);
  CHECK(waits.Where([](const Words& frames) { return !IsNativeRoot(frames[0]); }).total() == 0);
}

TEST_CASE("every function that waits for a pthread lock is timed, also when it times out") {
  const auto [run, stacks] = ProfileLocks("event=nativelock", LockWaits({"forms"}));
  for (const auto& [caller, function] :
       {std::pair("MutexPlain", "mutex_lock"), std::pair("MutexTimed", "mutex_timedlock"),
        std::pair("MutexClock", "mutex_clocklock"), std::pair("ReadPlain", "rwlock_rdlock"),
        std::pair("ReadTimed", "rwlock_timedrdlock"), std::pair("ReadClock", "rwlock_clockrdlock"),
        std::pair("WritePlain", "rwlock_wrlock"), std::pair("WriteTimed", "rwlock_timedwrlock"),
        std::pair("WriteClock", "rwlock_clockwrlock")}) {
    CAPTURE(caller);
    CHECK(stacks.WithLeaf(std::string(caller) + ";*pthread_" + function).total() ==
          WithinPercent(5, run.Value(caller)));
  }
}

TEST_CASE("free locks and condition variables are not contention") {
  const TempFolder folder;
  RunWorkload(folder, Preloaded(InNanoseconds("event=lock"), LockWaits({"idle"})));
  CHECK(Stacks::Read(FilesIn(folder.path())).total() == 0);
}

TEST_CASE("every kind of pthread lock answers as it does without the profiler") {
  const Words workload = {Workload("lock_semantics")};
  const std::string expected = RunWorkload(TempFolder(), workload).out;
  const auto [run, waits] = ProfileLocks("event=lock", workload);
  CHECK(run.out == expected);
  CHECK(waits.With("UseMutex;*pthread_mutex_lock").total() > 0);

  // The holder of the shared mutex is another process.
  const auto [second_run, holders] = ProfileLocks("event=lock,holders", workload);
  CHECK(second_run.out == expected);
  CHECK(holders.With(kUnknownHolder).total() > 0);
  CHECK(holders.With("main;AbandonWaiters").total() > 0);
}

TEST_CASE("holders names the function that sleeps or computes inside a native lock") {
  const auto [hold, lock, hold_ms, rounds] =
      GENERATE(std::tuple("sleep", "mutex", "40", "20"), std::tuple("sleep", "rwlock", "40", "20"),
               std::tuple("compute", "mutex", "40", "20"));
  const auto [run, stacks] =
      ProfileLocks("event=lock,holders", LockWaits({hold, lock, hold_ms, rounds}));
  CHECK(stacks.total() == WithinPercent(5, run.Value("waited_ns")));
  CHECK(stacks.Share("RefreshInsideLock") > 0.5);
  CHECK(stacks.With("WorkOutsideLock").total() == 0);
}

TEST_CASE("holds of a few milliseconds get stacks, and never those of later work") {
  const std::string hold = GENERATE("sleep", "compute");
  const auto [run, stacks] =
      ProfileLocks("event=lock,holders", LockWaits({hold, "mutex", "4", "250"}));
  CHECK(stacks.total() == WithinPercent(5, run.Value("waited_ns")));
  CHECK(stacks.With("RefreshInsideLock").total() > 0);
  CHECK(stacks.With("WorkOutsideLock").total() == 0);
}

TEST_CASE("the holders' total is the waiters' when waits are short, or the lock changes hands") {
  const auto [hold, hold_ms, rounds] =
      GENERATE(std::tuple("sleep", "0.05", "4000"), std::tuple("relay", "3", "80"));
  const auto [run, stacks] =
      ProfileLocks("event=lock,holders", LockWaits({hold, "mutex", hold_ms, rounds}));
  CHECK(stacks.total() == WithinPercent(5, run.Value("waited_ns")));
  CHECK(stacks.With(kNoStack).total() > 0);
  CHECK(stacks.With("Relay;usleep").total() == 0);
}

TEST_CASE("the readers of an rwlock are an unknown holder") {
  const auto [run, stacks] = ProfileLocks("event=lock,holders", LockWaits({"forms"}));
  CHECK(stacks.With(kUnknownHolder).total() >= 0.95 * run.Value("WritePlain"));
}

TEST_CASE("native locks are timed beside the allocation hooks, with jemalloc's locks too") {
  const TempFolder folder;
  const Outcome run =
      RunWorkload(folder, Preloaded("start,total,alloc=4k,lock=0,live,file=out.collapsed",
                                    LockWaits({"allocate", "mutex", "1", "200"}),
                                    std::string(kLibrary) + GENERATE("", ":libjemalloc.so.2")));
  CHECK_THAT(run.err, !HasText("cannot be preloaded"));
  CHECK(Stacks::Read(folder / "out.lock.collapsed").With("ReadValue").total() ==
        WithinPercent(5, run.Value("waited_ns")));
}

TEST_CASE("the native example's lock endpoint tops the lock profile, and its refresher holders") {
  const auto [options, function] =
      GENERATE(std::pair("event=lock", "*ReadRates*"),
               std::pair("event=lock,holders", "*RefreshWhileHoldingLock*"));
  const TempFolder folder;
  const Words service = {PROF_EXAMPLES "/example-service", "--load", "2"};
  REQUIRE(Run(folder, Preloaded(InNanoseconds(options), service)).status == 0);
  CHECK(Stacks::Read(folder / kLockFile).Share(function) > 0.5);
}

TEST_CASE("nativelock times a JVM's native code, and a wait may outlast a recording", "[java]") {
  const Jdk jdk = EachJdk();
  const bool attach = GENERATE(false, true);
  const std::string start = InNanoseconds("event=nativelock");
  const TempFolder folder;
  Process jvm(folder, jdk.Java((attach ? Words{} : Words{AgentPath(start)}) +
                               Words{"NativeLocks", PROF_WORKLOADS "/libjni_locks.so"}));
  const auto command = [&](const std::string& options) {
    CHECK_THAT(Run(folder, jdk.Attach(jvm.pid(), options)).out, HasText("return code: 0"));
  };
  const auto step = [&](const std::string& name) {
    jvm.SendLine(name);
    jvm.AwaitOutput("finished " + name);
  };
  jvm.AwaitOutput("ready");
  if (attach) command(start);
  step("first");
  step("block");
  command("stop");
  const Stacks before = Stacks::Read(folder / kLockFile);
  command(start);
  step("release");
  step("second");
  const Outcome end = jvm.Finish();
  REQUIRE(end.status == 0);
  const Stacks after = Stacks::Read(folder / kLockFile);

  const std::string wait = "NativeLocks.lock;Java_NativeLocks_lock;*pthread_mutex_lock";
  CHECK(before.WithLeaf(wait).total() == WithinPercent(5, end.Value("first_ns")));
  CHECK(after.WithLeaf(wait).total() == WithinPercent(5, end.Value("second_ns")));
}

}  // namespace
}  // namespace prof
