// `prof` and the control socket, against hosts that have the library already.

#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <list>

#include "tests/e2e/harness/harness.h"
#include "tests/e2e/live_host.h"

namespace prof::live {
namespace {

constexpr double kPhaseMs = 200;

Words Phases(const std::string& options) { return Preloaded(options, {Workload("phases"), "0.2"}); }

bool AllThreadsHave(const Host& host, const std::string& in_status) {
  for (const auto& task : std::filesystem::directory_iterator("/proc/" + host.pid() + "/task")) {
    std::string status;
    std::getline(std::ifstream(task.path() / "status"), status, '\0');
    if (!status.empty() && !Has(status, in_status)) return false;  // Empty if it has just ended.
  }
  return true;
}

// `prof collect` in the background, from the moment that its samples are being taken.
class Collecting {
 public:
  explicit Collecting(const Host& host, const Words& flags = {})
      : prof_(host.here(),
              host.Line(Words{"-d", "200", "-i", "1ms", "--log", "log", "-f", kOut} + flags)) {
    const std::string log = host.here() / "log";
    prof_.Await("the start",
                [&] { return std::filesystem::exists(log) && Has(ReadFile(log), "recording"); });
    host.Prof({"status"});  // Which closes a batch, after which a tap has joined.
  }

  void Signal(int signal) const { REQUIRE(kill(prof_.pid(), signal) == 0); }
  Outcome Finish() { return prof_.Finish(); }
  Outcome Interrupt() {
    Signal(SIGINT);
    return Finish();
  }

 private:
  Process prof_;
};

TEST_CASE("collect ends by itself, and writes where prof runs") {
  Host host(Phases("listen"));
  host.Prof({"-d", "0.5", "-e", "wall", "-i", "10ms", "-f", "new/%e-%p.collapsed"});
  // Its one thread waits throughout. The deadline is kept by a thread that may be woken late.
  const double samples =
      host.Written("new/phases-" + host.pid() + ".collapsed").With("main").total();
  CHECK(samples >= 25);
  CHECK(samples <= 150);
  CHECK(host.Prof({"status"}) == "Profiler is not active\n");
  CHECK(FilesIn(host.home().path()).empty());
  host.CheckUnharmed();
}

TEST_CASE("Ctrl+C ends a collection early, and it is still written") {
  Host host(Phases("listen"));
  host.Do("first");
  Collecting collecting(host);
  host.Do("second");
  CHECK(collecting.Interrupt().status == 0);
  CHECK(host.Written().With("first").total() == 0);
  CHECK(host.Written().With("second").total() == AboutCpuMs(kPhaseMs));
  CHECK(host.Prof({"status"}) == "Profiler is not active\n");
  host.CheckUnharmed();
}

TEST_CASE("a second Ctrl+C gives up on a process that does not answer") {
  Host host(Phases("listen"));
  Collecting collecting(host);
  REQUIRE(kill(host.process().pid(), SIGSTOP) == 0);
  host.process().Await(
      "the stop", [&] { return Has(ReadFile("/proc/" + host.pid() + "/status"), "(stopped)"); });
  for (int i = 0; i < 5; ++i) {  // Two that are pending together count as one.
    collecting.Signal(SIGINT);
    usleep(50'000);
  }
  CHECK(collecting.Finish().status == 128 + SIGINT);
  REQUIRE(kill(host.process().pid(), SIGCONT) == 0);
  host.AwaitStatus("not active");
  host.CheckUnharmed();
}

TEST_CASE("a killed prof leaves nothing running, and its samples can still be had") {
  Host host(Phases("listen"));
  Collecting collecting(host);
  host.Do("first");
  collecting.Signal(SIGKILL);
  host.AwaitStatus("not active");
  host.Prof({"dump", "-f", kOut});
  CHECK(host.Written().With("first").total() == AboutCpuMs(kPhaseMs));
  host.CheckUnharmed();
}

TEST_CASE("the deadline is kept while prof is stopped") {
  Host host(Phases("listen"));
  Collecting collecting(host, {"-d", "1"});
  collecting.Signal(SIGSTOP);
  host.AwaitStatus("not active");
  collecting.Signal(SIGCONT);
  collecting.Finish();
  CHECK(std::filesystem::exists(host.here() / kOut));
}

TEST_CASE("a target that ends meanwhile still yields what was taken") {
  const bool is_killed = GENERATE(false, true);
  Host host(Phases("listen"));
  Collecting collecting(host);
  host.Do("first");
  if (is_killed) {
    // Each closes a batch, so all that was taken before the first has been sent, or is about to be.
    for (int i = 0; i < 3; ++i) host.Prof({"status"});
    REQUIRE(kill(host.process().pid(), SIGKILL) == 0);
  }
  host.process().Finish();
  CHECK(collecting.Finish().status == 0);
  CHECK_THAT(ReadFile(host.here() / "log"), HasText(is_killed ? "has ended" : "is exiting"));
  CHECK(host.Written().With("first").total() == AboutCpuMs(kPhaseMs));
}

void CheckCommands(Host& host) {
  CHECK(host.Prof({"-e", "cpu", "-i", "1ms", "start"}) == "Profiling started\n");
  CHECK_THAT(host.Try({"start"}).err, HasText("Profiler already started"));
  host.Do("first");
  host.Prof({"dump", "-f", "dump.jfr"});
  CHECK_THAT(host.Prof({"stop"}), HasText("urn"));
  CHECK(host.Try({"stop"}).status == 1);
  host.Do("second");
  host.Prof({"resume"});
  host.Do("third");
  WriteFile(host.here() / kOut, host.Prof({"stop", "-o", "collapsed"}));

  CHECK(host.Written().With("*first").total() == AboutCpuMs(kPhaseMs));
  CHECK(host.Written().With("*second").total() == 0);
  CHECK(host.Written().With("*third").total() == AboutCpuMs(kPhaseMs));
}

TEST_CASE("start, dump, stop and resume work on a native process") {
  Host host(Phases("listen"));
  CheckCommands(host);
  host.CheckUnharmed();
}

TEST_CASE("start, dump, stop, resume and every event work on a JVM", "[java]") {
  const Jdk jdk = EachJdk();
  Host host(jdk.Java({AgentPath("listen"), "Phases", "0.2"}));
  CheckCommands(host);
  const JfrFile dump(jdk, host.here() / "dump.jfr");
  CHECK(dump.CpuStacks().With("Phases.first*").total() == AboutCpuMs(kPhaseMs));
  const std::vector<JfrEvent> samples = dump.Events(kCpuSample);
  CHECK(samples.front().fields.at("startTime") != samples.back().fields.at("startTime"));

  host.Prof({"start", "--all"});
  CHECK_THAT(host.Prof({"status"}),
             HasText("alloc every") && HasText("lock from") && !HasText(" no "));
  host.Prof({"stop", "-f", "all.jfr"});
  host.CheckUnharmed();
}

TEST_CASE("dumps and a tap take nothing from a loop's files") {
  Host host(Phases("start,listen,quiet,cpu=1ms,wall,loop=150ms,file=%n.jfr"));
  host.Do("first");
  Collecting collecting(host);
  host.process().SendLine("second");
  for (int i = 0; i < 5; ++i) host.Try({"dump", "-f", "dump.jfr"});
  host.process().AwaitOutput("finished second");
  CHECK(collecting.Interrupt().status == 0);
  host.Do("third");
  CHECK(host.Written().With("second").total() == AboutCpuMs(kPhaseMs));
  CHECK(host.Written().Share("second") > 0.9);

  const Outcome refused = host.Try({"-d", "1", "-e", "cpu,alloc"});
  CHECK(refused.status == 1);
  CHECK_THAT(refused.err,
             HasText("without alloc: it records cpu every 1ms") && HasText("prof stop"));
  host.CheckUnharmed();

  REQUIRE(
      Run(host.here(), {kProf, "convert", host.home().path(), "-e", "cpu", "-f", kOut}).status ==
      0);
  const Stacks stacks = host.Written();
  for (const char* phase : {"first", "second", "third"})
    CHECK(stacks.With(phase).total() == AboutCpuMs(kPhaseMs));
}

TEST_CASE("a file given at the start is written by the process, under prof's folder") {
  Host host(Phases("listen"));
  host.Prof({"start", "-i", "1ms", "-f", kOut});
  host.Do("first");
  host.Prof({"stop", "-f", kOut});
  CHECK(FilesIn(host.here().path()) == Words{host.here() / kOut});
  CHECK(host.Written().With("first").total() == AboutCpuMs(kPhaseMs));
  CHECK_THAT(host.Prof({"metrics"}), HasText("\nlibprof_files_written_total 1\n"));
  CHECK_THAT(host.Prof({"status", "--json"}), HasText("\"running\": false") && HasText(kOut));
  CHECK_THAT(host.Prof({"list"}), HasText("nativemem"));
  CHECK_THAT(host.Prof({"-v"}), HasText("libprof "));
  host.CheckUnharmed();
}

TEST_CASE("bad requests are answered to prof, not to the host") {
  Host host(Phases("listen"));
  CHECK(host.Try({"-d", "soon"}).status == 2);
  CHECK(host.Try({"-e", "cpus"}).status == 2);
  CHECK(host.Try({"-o", "colapsed"}).status == 2);
  CHECK(host.Try({"-f", "/dev/null/x.jfr"}).status == 1);
  CHECK_THAT(host.Try({"start", "-f", "/dev/null/x.jfr"}).err, HasText("/dev/null"));
  CHECK_THAT(host.Try({"dump"}).err, HasText("not active"));
  CHECK_THAT(host.Try({"start", "--jfropts", "mem"}).err,
             HasText("prof: warning: option \"jfropts\" has no effect"));
  host.CheckUnharmed();
}

TEST_CASE("silent, foreign and oversized requests hold up nobody") {
  Host host(Phases("listen"));
  const std::string name = host.SocketName();
  std::list<RawClient> silent;
  for (int i = 0; i < 8; ++i) silent.emplace_back(name);
  const auto answer_to = [&](const std::string& bytes) {
    const RawClient client(name);
    client.Send(bytes);
    return client.ReadToEnd();
  };
  CHECK(Has(answer_to("GET / HTTP/1.1\r\n"), "not a message"));
  CHECK(Has(answer_to("LP\1\2\xff\xff\xff\x7f"), "the limit is 8192"));
  CHECK(Has(answer_to(std::string("LP\1\x63\0\0\0\0", 8)), "does not know"));
  RawClient(name).Send(std::string("LP\1\2\4\0\0\0help", 12));  // And leaves at once.
  CHECK_THAT(host.Prof({"status"}), HasText("not active"));
  CHECK(Has(silent.front().ReadToEnd(), "no request came in time"));
  for (const std::string& path : FilesIn("/proc/" + host.pid() + "/fd")) {
    CHECK((std::stoi(path.substr(path.rfind('/') + 1)) <= 2 || !std::filesystem::is_socket(path)));
  }
  host.CheckUnharmed();
}

TEST_CASE("a preloaded process listens once it is a second old, unless that is off or unsafe") {
  Host plain(Phases("start"));
  Host off(Phases("start,nolisten"));
  Host filtered(Words{Workload("confine"), "kill-perf"} + Phases("start"));
  CHECK_THAT(plain.Prof({"status"}), HasText("Profiling is running"));
  for (Host* host : {&off, &filtered}) {
    host->process().Await("a second", [&] { return Has(host->process().err(), "profiling"); });
    CHECK(host->SocketName().empty());
  }
}

TEST_CASE("another user is refused, until the host becomes that user") {
  if (geteuid() != 0) {
    WARN("only root can act as two users");
    return;
  }
  Host host(Phases("listen"));
  const Words as_nobody = {Workload("confine"), "non-root", CopyForAnyone(kProf, host.here()),
                           "status", host.pid()};
  const Outcome refused = Run(host.here(), as_nobody);
  CHECK(refused.status == 4);
  CHECK_THAT(refused.err, HasText("own user and root"));
  host.Do("setuid");
  CHECK(Run(host.here(), as_nobody).status == 0);
  CHECK(host.Try({"status"}).status == 0);

  // The kernel now hides the process, and so its key, from its own user.
  const auto try_as_nobody = [&](const Words& words) {
    return Run(host.here(),
               Words(as_nobody.begin(), as_nobody.begin() + 3) + words + Words{host.pid()});
  };
  CHECK_THAT(try_as_nobody({"start", "-f", "/dev/null"}).err, HasText("may inspect it"));
  CHECK(
      try_as_nobody({"-d", "0.1", "-e", "wall", "--log", "/dev/null", "-f", "/dev/null"}).status ==
      0);
  host.CheckUnharmed();
}

TEST_CASE("a client without the key cannot have the host write a file") {
  Host host(Phases("listen"));
  const auto message = [](char type, const std::string& body) {
    return std::string{'L', 'P', 1, type, static_cast<char>(body.size()), 0, 0, 0} + body;
  };
  const std::string key = GENERATE("", "libprof.key.0123456789abcdef0123456789abcdef");
  const auto answer_to = [&](const std::string& options) {
    const RawClient client(host.SocketName());
    client.Send((key.empty() ? "" : message(12, key)) + message(2, options));
    return client.ReadToEnd();
  };
  for (const char* options :
       {"start,file=a.jfr", "start,log=a", "start,loop=1s", "dump,file=a.jfr"})
    CHECK(Has(answer_to(options), "may inspect it"));
  CHECK(Has(answer_to("status"), "not active"));
  CHECK(FilesIn(host.home().path()).empty());
  host.CheckUnharmed();
}

TEST_CASE("prof waits for room in a full backlog") {
  Host host(Phases("listen"));
  const std::string name = host.SocketName();
  pid_t listener = 0;
  for (const auto& task : std::filesystem::directory_iterator("/proc/" + host.pid() + "/task")) {
    if (Has(ReadFile(task.path() / "comm"), "prof-listener"))
      listener = std::stoi(task.path().filename());
  }
  // That thread alone is held, since prof refuses a process that is stopped.
  REQUIRE(ptrace(PTRACE_SEIZE, listener, nullptr, nullptr) == 0);
  REQUIRE(ptrace(PTRACE_INTERRUPT, listener, nullptr, nullptr) == 0);
  REQUIRE(waitpid(listener, nullptr, __WALL) == listener);
  for (int i = 0; i < 65; ++i) RawClient(name).Send("");
  Process prof(host.here(), host.Line({"status", "--libpath", "/nonexistent"}));
  usleep(300'000);
  REQUIRE(ptrace(PTRACE_DETACH, listener, nullptr, nullptr) == 0);
  const Outcome outcome = prof.Finish();
  // It may get in while those who have left still take all the places.
  CHECK((Has(outcome.out, "not active") || Has(outcome.err, "other commands are connected")));
  host.CheckUnharmed();
}

TEST_CASE("a host can give up its rights one thread's way, and our threads follow") {
  if (geteuid() != 0) {
    WARN("only root has rights to give up");
    return;
  }
  Host host(Phases(GENERATE("listen", "start,quiet,listen", "start,quiet,wall")));
  const bool leaves_root = GENERATE(true, false);
  if (leaves_root) {
    host.Do("keepcaps");
    CHECK(AllThreadsHave(host, "Gid:\t65534\t65534\t65534"));
  }
  host.Do("capset");
  if (!leaves_root) host.Do("regain");
  host.process().Await("no capability is left",
                       [&] { return AllThreadsHave(host, "CapPrm:\t0000000000000000"); });
  host.Do("regain");
  host.CheckUnharmed();
}

TEST_CASE("with no file, a profile is printed only in a format that was named") {
  for (const bool is_named : {false, true}) {
    Host host(Phases(is_named ? "start,cpu=1ms,collapsed" : "start,cpu=1ms"));
    host.Do("first");
    host.process().Await("a second", [&] { return Has(host.process().err(), "profiling"); });
    const std::string err = host.process().Finish().err;
    CHECK_THAT(err, HasText(is_named ? "printed here" : "kept in memory"));
    CHECK(Has(err, ";first") == is_named);
  }
}

TEST_CASE("a process with its own pids, network and read-only files can be profiled") {
  const Words unshare = {"unshare", "--pid", "--net", "--mount-proc", "--kill-child"};
  const TempFolder folder;
  if (Run(folder, unshare + Words{"true"}).status != 0) {
    WARN("namespaces are not permitted");
    return;
  }
  const Words read_only = {
      "sh", "-c",
      R"(for d in / /tmp; do mount --bind $d $d; mount -o remount,bind,ro $d; done; exec "$@")",
      "sh"};
  Host host(unshare + read_only + Phases("listen"));
  const std::string children =
      ReadFile("/proc/" + host.pid() + "/task/" + host.pid() + "/children");
  const std::string pid = std::to_string(std::stoi(children));
  REQUIRE(Run(folder, {kProf, "start", "-i", "1ms", pid}).status == 0);
  host.Do("first");
  REQUIRE(Run(folder, {kProf, "stop", "-f", kOut, pid}).status == 0);
  CHECK(Stacks::Read(folder / kOut).With("first").total() == AboutCpuMs(kPhaseMs));
  host.CheckUnharmed();
}

}  // namespace
}  // namespace prof::live
