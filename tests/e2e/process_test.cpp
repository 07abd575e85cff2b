// Processes that fork, exec, change their user or namespace, or outlive their main thread.
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <list>
#include <set>

#include "tests/e2e/harness/harness.h"

namespace prof {
namespace {

constexpr int kNotAllowedHere = 77;

// A count in a file for cpu is one millisecond.
std::string FourEngines(const std::string& more) {
  return "start,event=cpu+alloc+lock+wall,interval=1ms," + more;
}

// The paths under a folder, at any depth, whose own names match.
Words Find(const std::string& folder, const std::string& pattern) {
  Words paths;
  std::error_code missing;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder, missing)) {
    if (Matches(pattern, entry.path().filename())) paths.push_back(entry.path());
  }
  return paths;
}

Words FilesOf(const TempFolder& folder, double pid, const std::string& event = "cpu") {
  return Find(folder / "out", absl::StrCat(static_cast<int>(pid), "-*.", event, ".collapsed"));
}

void OpenToAll(const TempFolder& folder) { REQUIRE(chmod(folder.path().c_str(), 0755) == 0); }

// A server that has left the test's children behind, and that a failed test must not leave running.
class Daemon {
 public:
  explicit Daemon(const std::string& pid_file)
      : pid_(std::stoi(ReadFile(pid_file))), file_(pid_file) {}
  Daemon(const Daemon&) = delete;
  Daemon& operator=(const Daemon&) = delete;
  ~Daemon() {
    if (std::error_code ignored; std::filesystem::exists(file_, ignored)) kill(pid_, SIGTERM);
  }
  pid_t pid() const { return pid_; }

 private:
  pid_t pid_;
  std::string file_;
};

void Await(const TempFolder& folder, const std::string& what, const std::function<bool()>& holds) {
  Process(folder, {"cat"}).Await(what, holds);
}

TEST_CASE("forked children get rotating files of their own, also after giving up root") {
  const std::string mode = GENERATE("workers", "nobody");
  if (mode == "nobody" && geteuid() != 0) return;
  const TempFolder folder;
  OpenToAll(folder);
  const Outcome run = RunWorkload(
      folder,
      Preloaded(FourEngines("loop=500ms,file=out/%p-%n.collapsed"), {Workload("family"), mode}));
  const Stacks parent = Stacks::Read(FilesOf(folder, run.pid));
  CHECK(parent.With("ParentWork").total() == AboutCpuMs(run.Value("each_ms")));
  CHECK(parent.With("ChildWork").total() == 0);

  for (const double pid : {run.Value("first"), run.Value("second")}) {
    const Words files = FilesOf(folder, pid);
    REQUIRE(files.size() >= 3);
    CHECK(absl::StrContains(files[0], "/out/user-65534/") == (mode == "nobody"));
    const Stacks child = Stacks::Read(files);
    CHECK(child.With("main;*;ChildWork").total() == AboutCpuMs(run.Value("each_ms")));
    CHECK(child.With("ParentWork").total() == 0);
    CHECK(Stacks::Read(FilesOf(folder, pid, "wall")).With("ChildWait").total() >= 20);  // Of 26.
  }
  CHECK(Find(folder / "out", "*.part").empty());
}

TEST_CASE(
    "a child adds its pid to a fixed name, and nofork or a filter of its own leaves it alone") {
  const TempFolder fixed;
  const TempFolder unfollowed;
  const TempFolder filtered;
  const std::string options = FourEngines("file=x.jfr");
  Process with_fixed_name(fixed, Preloaded(options, {Workload("family"), "workers"}));
  Process with_nofork(unfollowed, Preloaded(options + ",nofork", {Workload("family"), "workers"}));
  Process with_filter(filtered, Preloaded(options, {Workload("family"), "filtered"}));

  const Outcome run = with_fixed_name.Finish();
  const Words files = FilesIn(fixed.path());
  CHECK(std::set(files.begin(), files.end()) ==
        std::set{fixed / "x.jfr", fixed / absl::StrCat("x-", int(run.Value("first")), ".jfr"),
                 fixed / absl::StrCat("x-", int(run.Value("second")), ".jfr")});
  CHECK(with_nofork.Finish().status == 0);
  CHECK(FilesIn(unfollowed.path()) == Words{unfollowed / "x.jfr"});
  const Outcome confined = with_filter.Finish();
  CHECK(confined.status == 0);
  CHECK(FilesIn(filtered.path()) == Words{filtered / "x.jfr"});
  CHECK(absl::StrContains(confined.err, "its new seccomp filter may kill it for rt_sigreturn"));
}

TEST_CASE("redis-server as a daemon, and its BGSAVE child, each get their own files") {
  const TempFolder folder;
  const Words redis = {"redis-cli", "-s", "redis.sock"};
  const Outcome starter =
      Run(folder, Preloaded(FourEngines("loop=500ms,file=out/%p-%n.collapsed"),
                            {"redis-server", "--port", "0", "--unixsocket", "redis.sock", "--save",
                             "", "--daemonize", "yes", "--pidfile", "redis.pid",
                             "--enable-debug-command", "local", "--rdb-key-save-delay", "1500"}));
  REQUIRE(starter.status == 0);
  Await(folder, "it listened", [&] {
    return std::filesystem::exists(folder / "redis.sock") &&
           std::filesystem::exists(folder / "redis.pid") && !ReadFile(folder / "redis.pid").empty();
  });
  const Daemon daemon(folder / "redis.pid");
  Run(folder, redis + Words{"debug", "populate", "1000"});
  Run(folder, redis + Words{"bgsave"});
  Await(folder, "it saved", [&] {
    return absl::StrContains(Run(folder, redis + Words{"info", "persistence"}).out,
                             "rdb_bgsave_in_progress:0") ||
           usleep(200'000) != 0;
  });
  CHECK(std::filesystem::exists(folder / "dump.rdb"));
  Run(folder, redis + Words{"shutdown"});
  Await(folder, "it ended", [&] { return Find(folder / "out", "*.part").empty(); });

  Words others = Find(folder / "out", "*.wall.collapsed");
  const Words own = FilesOf(folder, daemon.pid(), "wall");
  std::erase_if(others, [&](auto& path) { return std::count(own.begin(), own.end(), path) > 0; });
  REQUIRE(own.size() >= 3);
  REQUIRE(others.size() >= 3);
  CHECK(Stacks::Read(own).With("aeMain").total() > 0);
  CHECK(Stacks::Read(own).With("rdbSaveRio").total() == 0);
  CHECK(Stacks::Read(others).Share("rdbSaveRio") > 0.8);
}

TEST_CASE("nginx's workers each get their own files", "[.][readers]") {
  const TempFolder folder;
  OpenToAll(folder);
  WriteFile(folder / "nginx.conf",
            absl::StrCat("daemon off; worker_processes 2; pid nginx.pid; events {}\n"
                         "http { access_log off; client_body_temp_path t; proxy_temp_path t;\n"
                         "fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;\n"
                         "server { listen unix:",
                         folder / "http.sock", "; return 200 hello; } }"));
  Process nginx(folder,
                Preloaded(FourEngines("loop=500ms,file=out/%p-%n.collapsed"),
                          {"nginx", "-e", "stderr", "-p", folder.path(), "-c", "nginx.conf"}));
  nginx.Await("it listened", [&] { return std::filesystem::exists(folder / "nginx.pid"); });
  nginx.Await("three processes wrote",
              [&] { return Find(folder / "out", "*-2.wall.collapsed").size() == 3; });
  const Daemon master(folder / "nginx.pid");
  CHECK(Run(folder, {"curl", "-s", "--unix-socket", "http.sock", "http://localhost/"}).out ==
        "hello");
  kill(nginx.pid(), SIGQUIT);
  const Outcome run = nginx.Finish();
  CHECK(run.status == 0);
  CHECK_FALSE(absl::StrContains(run.err, "[alert]"));
  for (const std::string& file : Find(folder / "out", "*-1.wall.collapsed")) {
    const bool is_master = absl::StrContains(file, absl::StrCat("/", run.pid, "-"));
    CHECK(Stacks::Read(file).Share("ngx_process_events_and_timers") == (is_master ? 0 : 1));
  }
}

TEST_CASE("preloading changes nothing about an entrypoint script, and its helpers leave no files") {
  const std::string shell = GENERATE("sh", "bash");
  const Words script = {shell, "-c",
                        "a=$(echo one 2>&1); b=$(ls /no/such 2>&1; echo $?); (exit 3); c=$?; "
                        "echo two | tr a-z A-Z | cat; echo $a $b $c; exec sh -c 'exit 7'"};
  const TempFolder folder;
  const Outcome plain = Run(folder, script);
  const std::string file = GENERATE("", ",wall=1ms,file=%e-%p-%t.jfr");
  const Outcome run = Run(folder, Preloaded(FourEngines("loop=10s" + file), script));
  CHECK(run.status == 7);
  CHECK(run.out == plain.out);
  CHECK(run.err == plain.err);
  CHECK(FilesIn(folder.path()).empty());
}

TEST_CASE("only= limits profiling to programs of that name") {
  const TempFolder folder;
  const std::string script =
      absl::StrCat(Workload("moves"), " 0 none; ", Workload("cpu_split"), " 0.1");
  Run(folder, Preloaded(FourEngines("only=java,only=m*s,file=%e.jfr"), {"sh", "-c", script}));
  CHECK(FilesIn(folder.path()) == Words{folder / "moves.jfr"});
}

TEST_CASE("unshare, setns, chdir, exec and the end of main work, and the profile goes on") {
  const Words ways = {"unshare", "setns", "chdir", "exec", "pthread_exit"};
  const std::vector<TempFolder> folders(ways.size());
  std::vector<std::unique_ptr<Process>> hosts;
  hosts.reserve(ways.size());
  for (size_t i = 0; i < ways.size(); ++i) {
    hosts.push_back(std::make_unique<Process>(
        folders[i],
        Preloaded(FourEngines("file=out/x.collapsed"), {Workload("moves"), "1.2", ways[i]})));
  }
  for (size_t i = 0; i < ways.size(); ++i) {
    INFO(ways[i]);
    const Outcome run = hosts[i]->Finish();
    if (run.status == kNotAllowedHere) {
      const TempFolder folder;
      CHECK(Run(folder, {Workload("moves"), "0", ways[i]}).status == kNotAllowedHere);
      continue;
    }
    REQUIRE(run.status == 0);
    const Stacks stacks = Stacks::Read(Find(folders[i] / "out", "x*.cpu*.collapsed"));
    CHECK(stacks.With("Before").total() == AboutCpuMs(run.Value("each_ms")));
    CHECK(stacks.With("After").total() == AboutCpuMs(run.Value("each_ms")));
  }
}

TEST_CASE("a helper that enters a namespace, or a jail, at once is not hindered") {
  const Words command = {Workload("moves"), "0", GENERATE("unshare", "setns", "chroot")};
  const TempFolder plain;
  const TempFolder folder;
  const Outcome run = Run(folder, Preloaded(FourEngines("loop=10s"), command));
  CHECK(run.status == Run(plain, command).status);
  CHECK(Find(folder.path(), "*.jfr*").empty());
}

TEST_CASE("rare but lawful hosts end as they do without the profiler") {
  const Words corners = {
      "KilledByFilter",        "ExitThreadAlone",      "SmallStackInChild",
      "SmallStackInC11Thread", "ForkWithLoaderLocked", "StrictMode",
      "TwoFiltersThenPpoll",   "FilterAfterMainEnds",  "ExecAfterFilter",
      "PendingCancellation",   "UnshareByNumber",      "PendingForAnotherThread"};
  const TempFolder folder;
  std::list<Process> hosts;
  for (const std::string& corner : corners) {
    hosts.emplace_back(folder,
                       Preloaded(FourEngines("file=%p.jfr"), {Workload("corners"), corner}));
  }
  for (const std::string& corner : corners) {
    const int plain = Run(folder, {Workload("corners"), corner}).status;
    // Strict mode is refused under a container's filter.
    if (corner != "StrictMode") CHECK(plain != 1);
    CHECK(hosts.front().Finish().status == plain);
    hosts.pop_front();
  }
}

}  // namespace
}  // namespace prof
