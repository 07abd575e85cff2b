// Native allocation and leak profiles, against workloads that know what they allocated.

#include <set>

#include "tests/e2e/harness/harness.h"
#include "tests/e2e/harness/redis.h"

namespace prof {
namespace {

constexpr char kFile[] = "bytes.collapsed";
constexpr char kJemalloc[] = "libjemalloc.so.2";
constexpr char kTcmalloc[] = "libtcmalloc_minimal.so.4";
constexpr double kKiB = 1024;
constexpr double kMiB = 1024 * kKiB;

// The memory is for a buffer that holds a whole run, however late the collector is.
std::string Bytes(const std::string& more) {
  return std::string("start,total,memlimit=512m,file=") + kFile + "," + more;
}

Profiled RunForBytes(const Words& command) {
  const TempFolder folder;
  return {RunWorkload(folder, command), Stacks::Read(folder / kFile)};
}

void CheckForms(const Profiled& run, bool live) {
  const Stacks& stacks = run.stacks;
  std::set<std::string> forms;
  stacks.Where([&](const Words& frames) {
    for (const std::string& frame : frames) {
      if (Matches("Form*", frame)) forms.insert(frame);
    }
    return false;
  });
  CHECK(forms.size() == run.outcome.Value("forms"));
  for (const std::string& form : forms) {
    CAPTURE(form);
    CHECK(stacks.With(form).total() == (live ? 1 : 3) * kKiB);
  }
  CHECK(stacks.With("Outgrown").total() == (live ? 0 : kKiB));
  CHECK(stacks.With("Grow").total() == kMiB);
  CHECK(stacks.With("Unmoved").total() == kKiB);
  CHECK(stacks.With("Fail").total() < kKiB);  // At most an exception object.
  CHECK(stacks.With("NewHandler").total() == 2 * kKiB);
  CHECK(stacks.With("FormMalloc").LeafShare("FormMalloc;*malloc") == 1);
}

// In the next two tests the rarest site has 8,192 samples, so 5% is 4.5 standard errors.
TEST_CASE("native bytes are within 5% for each call site, from 16 B to 1 MiB") {
  const auto [run, stacks] =
      RunForBytes(Preloaded(Bytes("alloc=64k"), {Workload("malloc_mix"), "sizes", "512"}));
  for (const char* site : {"Tiny", "Small", "Medium", "Large", "Huge"}) {
    CAPTURE(site);
    CHECK(stacks.With(site).total() == WithinPercent(5, run.Value("each")));
  }
}

TEST_CASE("native bytes are within 5% where the pattern's period is the sampling interval") {
  const auto [run, stacks] = RunForBytes(Preloaded(
      Bytes("event=alloc,nofree"), {Workload("malloc_mix"), "periodic", "524288", "65536"}));
  CHECK(stacks.With("Small").total() == WithinPercent(5, run.Value("eighth")));
  CHECK(stacks.With("Medium").total() == WithinPercent(5, 2 * run.Value("eighth")));
  CHECK(stacks.With("Large").total() == WithinPercent(5, 5 * run.Value("eighth")));
}

TEST_CASE("every form of allocation counts once and keeps its behaviour, with every allocator") {
  const std::string allocator = GENERATE("", kJemalloc, kTcmalloc);
  const std::string program = GENERATE("alloc_forms", "alloc_forms_fixed");
  const bool live = GENERATE(false, true);
  CAPTURE(allocator, program, live);
  const Profiled run = RunForBytes(Preloaded(Bytes(live ? "nativemem=0,live" : "nativemem=0"),
                                             {Workload(program)}, kLibrary + (":" + allocator)));
  CHECK(run.outcome.Value("jemalloc") == (allocator == kJemalloc));
  CHECK(run.outcome.Value("tcmalloc") == (allocator == kTcmalloc));
  CHECK(run.outcome.Messages().size() <= 1);  // The start line, and no warning.
  CheckForms(run, live);
}

TEST_CASE("allocations are seen in a library that is loaded later, and brings libstdc++") {
  const bool live = GENERATE(false, true);
  const Words host = {Workload("malloc_mix"), "plugin", Workload("liballoc_forms_plugin.so"),
                      "RunForms"};
  CheckForms(RunForBytes(Preloaded(Bytes(live ? "nativemem=0,live" : "nativemem=0"), host)), live);
}

TEST_CASE("a leak in C tops the live profile after ten rotations") {
  const TempFolder folder;
  Process leaker(folder, Preloaded("start,alloc=4k,live,total,loop=100ms,file=out/%n.collapsed",
                                   {Workload("malloc_mix"), "leak"}));
  leaker.Await("it rotated", [&] { return FilesIn(folder / "out").size() > 12; });
  const Outcome run = leaker.Finish();
  REQUIRE(run.status == 0);
  const Stacks stacks = Stacks::Read(folder / "out/11.collapsed");
  CHECK(stacks.With("Leak").total() == WithinPercent(5, run.Value("leaked")));
  CHECK(stacks.Share("Leak") > 0.99);
}

TEST_CASE("native allocation survives restarts, and exit, under threads that allocate") {
  const TempFolder folder;
  const Outcome run = RunWorkload(folder, Preloaded("start,nativemem=4k,file=first.jfr",
                                                    {Workload("malloc_mix"), "restarts", "30"}));
  const Stacks stacks = Stacks::Read(folder / "last.collapsed");
  CHECK(stacks.With("Leak").total() == run.Value("leaked"));
  // Each of the two threads holds one block, which weighs under 8 KiB.
  CHECK(stacks.With("Resize").total() < 16 * kKiB);
}

TEST_CASE("hosts that storm fork or dlopen are unharmed by the allocator hooks") {
  const Words command = GENERATE(Words{Workload("fork_storm"), "20", "worker"},
                                 Words{Workload("fork_storm"), "20", "vfork"},
                                 Words{Workload("dlopen_storm"), "0.2"});
  CHECK(RunForBytes(Preloaded("start,alloc=16k,file=bytes.collapsed", command)).stacks.total() > 0);
}

TEST_CASE("JFR has a free for each sampled block that was freed, unless nofree") {
  const bool frees = GENERATE(true, false);
  const TempFolder folder;
  RunWorkload(folder,
              Preloaded(std::string("start,nativemem=0,file=a.jfr") + (frees ? "" : ",nofree"),
                        {Workload("malloc_mix"), "periodic", "4096", "2"}));
  const JfrFile file(BuildJdk(), folder / "a.jfr");
  std::set<std::string> allocated;
  for (const JfrEvent& event : file.Events("profiler.Malloc")) {
    allocated.insert(event.fields.at("address"));
  }
  const std::vector<JfrEvent> freed = file.Events("profiler.Free");
  CHECK(freed.size() == (frees ? 2 * (64 + 2 + 1) : 0));
  for (const JfrEvent& event : freed) CHECK(allocated.count(event.fields.at("address")) == 1);
}

TEST_CASE("a full table of sampled blocks is reported") {
  const Outcome run =
      RunWorkload(TempFolder(), Preloaded("start,nativemem=0,live,memlimit=16m,file=a.collapsed",
                                          {Workload("malloc_mix"), "leak"}));
  CHECK_THAT(run.err, HasText("too many sampled native blocks"));
}

TEST_CASE("an allocator that is linked into the program is reported") {
  const auto [run, stacks] = RunForBytes(Preloaded(Bytes("nativemem=0"), {Workload("own_malloc")}));
  CHECK_THAT(run.err, HasText("partial: the program has malloc linked into it"));
  CHECK(stacks.With("ThroughLibrary").total() == run.Value("through_library"));

  const Outcome live =
      RunWorkload(TempFolder(), Preloaded(Bytes("alloc,live"), {Workload("own_malloc")}));
  CHECK_THAT(live.err, HasText("no alloc profile") && HasText("false leaks"));
}

TEST_CASE("an allocator that arrives later, apart from malloc, is reported") {
  const TempFolder folder;
  Process host(folder, Preloaded(Bytes("alloc"), {Workload("malloc_mix"), "plugin",
                                                  Workload("libown_malloc_plugin.so")}));
  host.Await("it warned", [&] {
    return Matches("*partial: libown_malloc_plugin.so has an allocator*", host.err());
  });
  CHECK(host.Finish().status == 0);
}

TEST_CASE("a system that refuses the allocator hooks is reported") {
  const Outcome run =
      RunWorkload(TempFolder(), Words{Workload("deny_mprotect")} +
                                    Preloaded(Bytes("alloc"), {Workload("cpu_burn"), "0.01"}));
  CHECK_THAT(run.err, HasText("no alloc profile") && HasText("mprotect"));
}

TEST_CASE("redis, on jemalloc, keeps what its commands stored") {
  const TempFolder folder;
  Redis redis(folder, Bytes("alloc=4k,live"));
  redis.LoadUntil(200);
  const Outcome run = redis.Shutdown();
  CHECK(run.status == 0);
  CHECK_THAT(run.err, !HasText("partial"));
  const Stacks stacks = Stacks::Read(folder / kFile);
  CHECK(stacks.With("setGenericCommand").total() > 0);
  CHECK(stacks.With("pushGenericCommand").total() > 0);
  // The benchmark's connections have come and gone.
  CHECK(stacks.Share("createClient") < 0.1);
}

TEST_CASE("the native example's report tops its allocation profile") {
  const TempFolder folder;
  const Words service = {PROF_EXAMPLES "/example-service", "--load", "2"};
  REQUIRE(Run(folder, Preloaded(Bytes("event=alloc"), service)).status == 0);
  CHECK(Stacks::Read(folder / kFile).Share("*ConcatenateRows*") > 0.5);
}

TEST_CASE("nativemem under -agentpath shows the Java code that holds native memory", "[java]") {
  const TempFolder folder;
  Process jvm(folder, EachJdk().Java({AgentPath(Bytes("nativemem=32k,live")), "OffHeap"}));
  jvm.SendLine("once");
  const Outcome run = jvm.Finish();
  REQUIRE(run.status == 0);
  CHECK(Stacks::Read(folder / kFile).With("OffHeap.keep").total() ==
        WithinPercent(5, run.Value("each")));
}

TEST_CASE("nativemem attaches, and a restart takes effect at once", "[java]") {
  const Jdk jdk = EachJdk();
  const TempFolder folder;
  Process jvm(folder, jdk.Java({"OffHeap"}));
  jvm.AwaitOutput("ready");
  int steps = 0;
  const auto allocate_after = [&](const std::string& options) {
    CHECK_THAT(Run(folder, jdk.Attach(jvm.pid(), options)).out, HasText("return code: 0"));
    jvm.SendLine(std::to_string(++steps));
    jvm.AwaitOutput("finished " + std::to_string(steps));
  };
  // Leaves the thread with a countdown that is likely to outlast the test.
  allocate_after("start,nativemem=1g,live,file=first.collapsed");
  allocate_after("stop");
  allocate_after(Bytes("nativemem=32k"));
  allocate_after("stop");
  const Outcome run = jvm.Finish();
  REQUIRE(run.status == 0);
  CHECK(Stacks::Read(folder / kFile).With("OffHeap.keep").total() ==
        WithinPercent(5, run.Value("each")));
}

}  // namespace
}  // namespace prof
