// Hosts that end suddenly, disks that fail and users that change, with all four engines on.
// Each case runs its hosts side by side, since most of its time is waiting.

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <list>
#include <thread>

#include "tests/e2e/harness/harness.h"

namespace prof {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr double kPhaseMs = 200;

// tests/workloads/puppet.c, writing to out/.
struct Puppet {
  explicit Puppet(const std::string& options, const Words& launcher = {},
                  const std::string& libraries = kLibrary)
      : process(folder,
                launcher + Preloaded("start,event=cpu+alloc+lock+wall,interval=1ms," + options,
                                     {Workload("puppet")}, libraries)) {}

  void Do(const std::string& line) const {
    process.SendLine(line);
    process.AwaitOutput("did " + line + "\n");
  }
  void AwaitMessage(const std::string& text) const {
    process.Await(text, [&] { return absl::StrContains(process.err(), text); });
  }
  // A count is a millisecond.
  Stacks Cpu() const {
    const Outcome run = Run(folder, {kProf, "convert", out, "-e", "cpu", "-f", "cpu.collapsed"});
    return run.status == 0 ? Stacks::Read(folder / "cpu.collapsed") : Stacks();
  }
  void AwaitOnDisk(const std::string& function) const {
    process.Await(function + " on disk", [&] {
      if (Cpu().With(function).total() == AboutCpuMs(kPhaseMs)) return true;
      std::this_thread::sleep_for(200ms);
      return false;
    });
  }
  Words Names(const std::string& subfolder = "") const {
    Words names = FilesIn(out + subfolder);
    for (std::string& name : names) name = fs::path(name).filename();
    return names;
  }
  size_t Warnings() const {
    return std::ranges::count_if(Outcome{.err = process.err()}.Messages(), [](const auto& line) {
      return absl::StrContains(line, "warning: ") || absl::StrContains(line, "error: ");
    });
  }

  TempFolder folder;
  std::string out = folder / "out";
  Process process;
};

TEST_CASE("a window outlives a sudden end, whatever its format") {
  struct Case {
    const char* end;
    int status;
    std::string file;
    Words recovered;
  };
  const Case cases[] = {
      {"kill",
       128 + SIGKILL,
       "a.collapsed",
       {"a.alloc.collapsed", "a.cpu.collapsed", "a.lock.collapsed", "a.wall.collapsed"}},
      {"term", 128 + SIGTERM, "a.jfr", {"a.jfr"}},
      {"abort", 128 + SIGABRT, "%n.html", {"0.html"}},
      {"_exit", 0, "a.pb.gz", {"a.alloc.pb.gz", "a.cpu.pb.gz", "a.lock.pb.gz", "a.wall.pb.gz"}}};
  std::list<Puppet> hosts;
  for (const Case& one : cases)
    hosts.emplace_back("file=out/" + one.file).process.SendLine("first");

  const Case* one = cases;
  for (Puppet& host : hosts) {
    INFO(one->end);
    host.AwaitOnDisk("First");
    const Words while_alive = host.Names();
    CHECK(Run(host.folder, {kProf, "recover", "out"}).out.empty());
    CHECK(host.Names() == while_alive);

    host.process.SendLine(one->end);
    CHECK(host.process.Finish().status == one->status);
    const double journalled = host.Cpu().With("First").total();
    CHECK(journalled == AboutCpuMs(kPhaseMs));
    const Outcome recovery = Run(host.folder, {kProf, "recover", "out"});
    CHECK(recovery.status == 0);
    CHECK(host.Names() == one->recovered);
    if (one->file.ends_with(".html")) {
      CHECK_THAT(ReadFile(host.out + "/0.html"), HasText("</html>"));
    } else if (one->file.ends_with(".jfr")) {
      CHECK(JfrFile(BuildJdk(), host.out + "/a.jfr").CpuStacks().With("*.First:0").total() ==
            journalled);
    } else {
      CHECK(host.Cpu().With("First").total() == journalled);
    }
    ++one;
  }
}

TEST_CASE("the program after exec spares the files and the journal of the one before") {
  std::list<Puppet> hosts;
  for (const char* options : {"file=out/a.jfr", "file=out/%p.collapsed",
                              "file=out/%n.jfr,loop=300ms", "file=out/%n.pb.gz,loop=300ms"}) {
    hosts.emplace_back(options).process.SendLine("first");
  }
  for (Puppet& host : hosts) {
    host.AwaitOnDisk("First");
    host.process.SendLine("exec");
    host.process.SendLine("second");
  }
  for (Puppet& host : hosts) {
    host.AwaitOnDisk("Second");
    CHECK(host.process.Finish().status == 0);
    for (int pass = 0; pass < 2; ++pass) {
      const Stacks stacks = host.Cpu();
      CHECK(stacks.With("First").total() == AboutCpuMs(kPhaseMs));
      CHECK(stacks.With("Second").total() == AboutCpuMs(kPhaseMs));
      CHECK(Run(host.folder, {kProf, "recover", "out"}).status == 0);
    }
  }
}

TEST_CASE("windows wait out a full disk, a limit on file sizes and a deleted folder") {
  struct Case {
    Puppet host;
    std::string cause;
    std::function<void(Puppet&)> begin;
    std::function<void(Puppet&)> end;
  };
  const auto limit = [](Puppet& host) { host.Do("fsize 2000"); };
  const auto lift = [](Puppet& host) { host.Do("fsize 1000000000"); };
  const auto fill = [](Puppet& host) {
    host.out = absl::StrCat("/proc/", host.process.pid(), "/root", host.out);
    std::ofstream(host.out + "/ballast") << std::string(size_t{8} << 20, 'x');
  };
  const auto empty = [](Puppet& host) { fs::remove(host.out + "/ballast"); };
  // With a file in its place, or it would be back at once.
  const auto remove = [](Puppet& host) {
    host.process.Await("the folder's removal", [&] {
      std::error_code raced;
      fs::remove_all(host.out, raced);
      return std::ofstream(host.out).good();
    });
  };
  const auto allow = [](Puppet& host) { fs::remove(host.out); };

  std::vector<std::unique_ptr<Case>> cases;
  const std::string jfr = "loop=200ms,file=out/%n.jfr";
  cases.emplace_back(new Case{Puppet(jfr), "File too large", limit, lift});
  cases.emplace_back(new Case{Puppet("file=out/a.pb.gz"), "Not a directory", remove, allow});
  const Words small_disk = {
      "unshare", "-m", "sh", "-c", "mkdir out && mount -t tmpfs -o size=8m none out && exec \"$@\"",
      "sh"};
  if (Run(TempFolder(), small_disk + Words{"true"}).status == 0) {
    for (const std::string& options : {jfr, std::string("loop=200ms,file=out/%n.collapsed")}) {
      cases.emplace_back(new Case{Puppet(options, small_disk), "No space left", fill, empty});
    }
  } else {
    WARN("a full disk is not tested: this user may not mount one");
  }

  for (const auto& one : cases) {
    one->host.AwaitMessage("profiling");
    one->begin(one->host);
  }
  for (const auto& one : cases) {
    one->host.AwaitMessage(one->cause);
    one->host.Do("first");
  }
  std::this_thread::sleep_for(400ms);  // For the last host's window to end.
  for (const auto& one : cases) one->end(one->host);
  for (const auto& one : cases) {
    INFO(one->cause);
    one->host.AwaitMessage("writing works again");
    one->host.AwaitOnDisk("First");
    CHECK(one->host.Cpu().With("[dropped]").total() == 0);
    CHECK(one->host.Warnings() == 1);
    CHECK(one->host.process.Finish().status == 0);
  }
}

TEST_CASE("a stalled disk holds up nobody, and what does not fit is counted") {
  Puppet host("loop=500ms,file=out/%n.jfr,memlimit=16m,alloc=64k", {},
              absl::StrCat(Workload("libstalled_disk.so"), ":", kLibrary));
  WriteFile(host.folder / "stall", "");
  host.Do("churn");
  host.AwaitMessage("the disk is not keeping up");
  host.Do("first");
  fs::remove(host.folder / "stall");
  host.process.Await("a file", [&] { return fs::exists(host.out + "/0.jfr"); });
  const Outcome end = host.process.Finish();
  CHECK(end.status == 0);
  CHECK(end.Messages().size() == 2);
  const Stacks stacks = host.Cpu();
  CHECK(stacks.With("[dropped]").total() > 0);
  CHECK(stacks.total() == AboutCpuMs(end.Value("cpu_ms")));
}

TEST_CASE("the open window follows a host that gives up root") {
  if (geteuid() != 0) {
    WARN("not tested: it needs root");
    return;
  }
  Puppet with_folder("file=out/a.jfr");
  Puppet without("file=out/a.collapsed", {"sh", "-c", "TMPDIR=$PWD/temp exec \"$@\"", "sh"});
  // No folder is made for the new user in one that others can write to.
  fs::create_directories(without.out);
  REQUIRE(chown(without.out.c_str(), 0, 1) == 0);
  fs::permissions(without.out, fs::perms::group_write, fs::perm_options::add);
  fs::create_directory(without.folder / "temp");
  fs::permissions(without.folder / "temp", fs::perms::all);
  for (Puppet* host : {&with_folder, &without}) {
    fs::permissions(host->folder.path(), fs::perms::others_exec, fs::perm_options::add);
    host->process.SendLine("first");
  }
  for (Puppet* host : {&with_folder, &without}) {
    host->AwaitOnDisk("First");
    host->Do("user 65534");
    host->Do("second");
    const Outcome end = host->process.Finish();
    CHECK(end.status == 0);
    CHECK(end.Messages().size() == 2);
    CHECK_THAT(end.err, HasText("so files go to"));
  }
  CHECK(with_folder.Names("/user-65534") == Words{"a.jfr"});
  CHECK(without.Cpu().total() == 0);
  without.out = without.folder / "temp/profiles-65534";
  CHECK(without.Names().size() == 4);
  for (const Puppet* host : {&with_folder, &without}) {
    const Stacks stacks = host->Cpu();
    CHECK(stacks.With("First").total() == AboutCpuMs(kPhaseMs));
    CHECK(stacks.With("Second").total() == AboutCpuMs(kPhaseMs));
  }
}

}  // namespace
}  // namespace prof
