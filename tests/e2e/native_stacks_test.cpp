// Native stacks in real programs, and their names after the event.

#include <absl/strings/str_cat.h>

#include <csignal>

#include "tests/e2e/harness/harness.h"
#include "tests/e2e/harness/redis.h"

namespace prof {
namespace {

void CheckRooted(const Stacks& stacks, double least_samples) {
  const Stacks cut = stacks.Where([](const Words& frames) {
    return !IsNativeRoot(frames.front()) && !Matches("[unsampled*", frames.front());
  });
  INFO("Not rooted: " << cut.Summary());
  CHECK(stacks.total() >= least_samples);
  // One signal may count for several samples.
  CHECK(cut.total() <= std::max(0.005 * stacks.total(), SignalGapMs(1)));
  CHECK(stacks.Share("[unsampled*") < 0.1);
}

Stacks Profile(const Words& command) {
  const TempFolder folder;
  REQUIRE(Run(folder, Preloaded(EveryMs(), command)).status == 0);
  return Stacks::Read(folder / kCpuFile);
}

TEST_CASE("99.5% of redis-server's samples reach the root") {
  const TempFolder folder;
  Redis redis(folder, EveryMs());
  redis.LoadUntil(2000);
  REQUIRE(redis.Shutdown().status == 0);
  const Stacks stacks = Stacks::Read(folder / kCpuFile);
  CheckRooted(stacks, 2000 * 0.98);
  CHECK(stacks.Share("main;aeMain") > 0.9);
  CHECK(stacks.Share("processCommand") > 0.1);
}

TEST_CASE("99.5% of samples in OpenSSL's assembly reach the root") {
  const Words algorithm = GENERATE(Words{"sha512"}, Words{"rsa2048"}, Words{"-evp", "aes-256-gcm"});
  CheckRooted(Profile(Words{"openssl", "speed", "-seconds", "1", "-bytes", "8192"} + algorithm),
              100);
}

TEST_CASE("99.5% of python3's samples reach the root") {
  const std::string script =
      "import json, re, time, zlib\n"
      "while time.process_time() < 1:\n"
      "  text = json.dumps(sorted(({'n': str(i * 0.1)} for i in range(2000)), key=str))\n"
      "  zlib.compress(re.sub('[0-4]+', lambda m: m[0][::-1], text).encode())\n";
  CheckRooted(Profile({"/usr/bin/python3", "-c", script}), 500);
}

TEST_CASE("99.5% of nginx's samples reach the root", "[.][readers]") {
  const TempFolder folder;
  WriteFile(folder / "text.html", ReadFile(PROF_SOURCE_DIR "/LICENSE"));
  WriteFile(folder / "nginx.conf",
            absl::StrCat("daemon off; master_process off; pid nginx.pid; events {}\n"
                         "http { access_log off; client_body_temp_path t; proxy_temp_path t;\n"
                         "fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t; gzip on;\n"
                         "server { listen unix:",
                         folder / "http.sock", "; root .; } }"));
  Process nginx(folder, Preloaded(EveryMs(), {"nginx", "-e", "stderr", "-p", folder.path(), "-c",
                                              "nginx.conf"}));
  nginx.Await("it listened", [&] { return std::filesystem::exists(folder / "nginx.pid"); });
  REQUIRE(Run(folder, {"sh", "-c",
                       "curl -sf --compressed --unix-socket http.sock "
                       "'http://localhost/text.html?[1-3000]' >/dev/null"})
              .status == 0);
  kill(nginx.pid(), SIGQUIT);
  REQUIRE(nginx.Finish().status == 0);
  const Stacks stacks = Stacks::Read(folder / kCpuFile);
  CheckRooted(stacks, 200);
  CHECK(stacks.Share("ngx_process_events_and_timers") > 0.9);
}

TEST_CASE("Rust's functions have their own names, in both manglings", "[.][readers]") {
  const std::string hosts = SecondTierPath("PROF_TEST_HOSTS");
  const Stacks stacks = Profile({absl::StrCat(hosts, GENERATE("/rust_host", "/rust_host_v0"))});
  CHECK(stacks.Share("rust_host::*") > 0);
  CHECK(stacks.Share("_R*") + stacks.Share("_ZN*") + stacks.Share("*$LT$*") == 0);
}

TEST_CASE("node's JavaScript frames are named from its perf map", "[.][readers]") {
  const TempFolder folder;
  const std::string script =
      "function inner(x) { for (let i = 0; i < 1e5; i++) x = (x * 31 + i) % 1009; return x; }\n"
      "function outer() { while (process.cpuUsage().user < 6e5) inner(1); }\nouter();";
  const Outcome run =
      Run(folder,
          Preloaded(EveryMs(), {"node", "--perf-basic-prof", "--no-turbo-inlining", "-e", script}));
  std::filesystem::remove(absl::StrCat("/tmp/perf-", run.pid, ".map"));
  REQUIRE(run.status == 0);
  const Stacks inner = Stacks::Read(folder / kCpuFile).With("*inner *");
  CHECK(inner.total() > 200);
  CHECK(inner.RootShare("_start") > 0.95);
}

class StrippedRun {
 public:
  explicit StrippedRun(const std::string& file) {
    std::filesystem::create_directories(folder / "symbols/deep");
    const std::string program = Workload("inlined_calls");
    REQUIRE(Run(folder, {"objcopy", "--only-keep-debug", "--compress-debug-sections", program,
                         "symbols/deep/any.name"})
                .status == 0);
    REQUIRE(Run(folder, {"objcopy", "--strip-all", program, "stripped"}).status == 0);
    run = RunWorkload(folder, Preloaded("start,interval=1ms,file=" + file, {"./stripped", "0.3"}));
  }

  Outcome Convert(const Words& arguments) const {
    return Run(folder, Words{kProf, "convert"} + arguments);
  }

  TempFolder folder;
  Outcome run;
};

TEST_CASE("convert --symbols gives a stripped program its functions, inlined frames and lines") {
  const StrippedRun stripped("in.jfr");
  const TempFolder& folder = stripped.folder;
  REQUIRE(stripped.Convert({"in.jfr", "-f", "before.collapsed"}).status == 0);
  const Stacks before = Stacks::Read(folder / "before.collapsed");
  CHECK(before.LeafShare("stripped+0x*") > 0.9);

  REQUIRE(stripped.Convert({"in.jfr", "--symbols", "symbols", "-f", "named.jfr"}).status == 0);
  const Outcome& run = stripped.run;
  const Stacks lines = JfrFile(BuildJdk(), folder / "named.jfr").CpuStacks();
  CHECK(lines.LeafShare(absl::StrCat("*main:*;*Outer:", run.Value("outer"), ";*Middle:",
                                     run.Value("middle"), ";*Inner:", run.Value("loop"))) > 0.9);
  CHECK_THAT(ReadFile(folder / "named.jfr"), HasText("tests/workloads/inlined_calls.c"));

  // Doing it again adds nothing, and a selection sees the new names.
  REQUIRE(stripped.Convert({"named.jfr", "--symbols", "symbols", "--ann", "-f", "after.collapsed"})
              .status == 0);
  const Stacks after = Stacks::Read(folder / "after.collapsed");
  CHECK(after.total() == before.total());
  CHECK(after.LeafShare("main;Outer;Middle_[i];Inner_[i]") > 0.9);
  CHECK(stripped.Convert({"in.jfr", "--symbols", "symbols", "-I", "Middle", "-o", "collapsed"})
            .status == 0);
}

TEST_CASE("convert --symbols names the functions in a pprof file, and says what it lacks") {
  const StrippedRun stripped("in.pb.gz");
  REQUIRE(
      stripped.Convert({"in.pb.gz", "--symbols", Workload("inlined_calls"), "-f", "out.collapsed"})
          .status == 0);
  CHECK(Stacks::Read(stripped.folder / "out.collapsed").LeafShare("main;Outer") > 0.9);

  const Outcome other =
      stripped.Convert({"in.pb.gz", "--symbols", Workload("cpu_burn"), "-o", "collapsed"});
  CHECK_THAT(other.out, HasText("stripped+0x"));
  CHECK_THAT(other.err, HasText("no symbols for stripped with the build id"));
  const Outcome missing = stripped.Convert({"in.pb.gz", "--symbols", "nowhere", "-o", "collapsed"});
  CHECK(missing.status == 2);
  CHECK_THAT(missing.err, HasText("--symbols nowhere: No such file"));
}

}  // namespace
}  // namespace prof
