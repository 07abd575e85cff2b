// `prof` attaching to JVMs, and `prof doctor`.

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <filesystem>

#include "tests/e2e/harness/harness.h"

namespace prof {
namespace {

namespace fs = std::filesystem;

constexpr int kNoTarget = 3;
constexpr int kCannotAttach = 4;
constexpr double kPhaseMs = 200;

Words Phases(const Words& flags = {}) {
  return Words{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"} + flags + Words{"Phases", "0.2"};
}

Outcome Prof(const TempFolder& folder, const Words& words) {
  return Run(folder, Words{kProf} + words);
}

// A JVM that runs Phases.
class Host {
 public:
  Host(const TempFolder& folder, const Words& command)
      : folder_(folder), process_(folder, command) {
    process_.AwaitOutput("ready");
    const std::string out = process_.out();
    pid_ = out.starts_with("pid=") ? out.substr(4, out.find('\n') - 4)
                                   : std::to_string(process_.pid());
    // A killed JVM of the same pid may have left one.
    if (struct stat old{}; stat(socket().c_str(), &old) == 0 && old.st_mtime < began_)
      fs::remove(socket());
  }

  const std::string& pid() const { return pid_; }
  std::string Proc(const std::string& name) const { return "/proc/" + pid_ + "/" + name; }
  std::string socket() const { return "/tmp/.java_pid" + pid_; }

  void CheckProfiles(const std::string& word) {
    REQUIRE(Prof(folder_, {"start", "-i", "1ms", word}).status == 0);
    process_.SendLine("first");
    process_.AwaitOutput("finished first");
    REQUIRE(Prof(folder_, {"stop", "-f", kCpuFile, word}).status == 0);
    CHECK(Stacks::Read(folder_ / kCpuFile).With("Phases.main;Phases.first").total() ==
          AboutCpuMs(kPhaseMs));
  }

  // The doctor must foresee it.
  void CheckRefuses(const std::string& message) const {
    const Outcome doctor = Prof(folder_, {"doctor", pid_});
    CHECK(doctor.status == kCannotAttach);
    CHECK_THAT(doctor.out, HasText(message));
    const Outcome start = Prof(folder_, {"start", pid_});
    CHECK(start.status == kCannotAttach);
    CHECK_THAT(start.err, HasText(message));
  }

  void CheckUnharmed() {
    CHECK_FALSE(fs::exists("/tmp/.attach_pid" + pid_));
    process_.SendLine("second");
    const Outcome end = process_.Finish();
    CHECK(end.status == 0);
    CHECK_THAT(end.out, HasText("finished second\nok ") && !HasText("Full thread dump"));
  }

 private:
  const TempFolder& folder_;
  const time_t began_ = time(nullptr) - 1;
  Process process_;
  std::string pid_;
};

// Runs `script`, and then the command, in pid, mount and network namespaces of their own.
Words Contained(const std::string& script, const Words& command) {
  return Words{"unshare", "--pid", "--mount", "--net", "--kill-child"} +
         (geteuid() == 0 ? Words{} : Words{"--map-root-user"}) +
         Words{"sh", "-ec",
               "read pid rest </proc/self/stat; echo pid=$pid; mount -t proc proc /proc; " +
                   script + "; exec \"$@\"",
               "sh"} +
         command;
}

bool CanContain(const TempFolder& folder) {
  if (Run(folder, Contained("true", {"true"})).status == 0) return true;
  WARN("not tested: this user may not make namespaces");
  return false;
}

// Another file takes the library's path, and the usual folders are new and empty.
std::string HideLibrary(const TempFolder& folder, const std::string& mount_options) {
  CopyForAnyone(kClasses, folder);
  WriteFile(folder / "decoy", "not the library");
  return std::string("mount --bind decoy '") + kLibrary +
         "'; for each in /var/tmp /dev/shm /run /tmp; do mount -n -t tmpfs -o " + mount_options +
         " tmpfs $each; done; cp -r classes /tmp; cd /tmp";
}

TEST_CASE("prof attaches to a JVM by the name of its jar, and passes on jcmd and load", "[java]") {
  const Jdk jdk = EachJdk();
  const TempFolder folder;
  const std::string name = folder.path().filename();
  REQUIRE(Run(folder, BuildJdk().Tool("jar", {"cfe", name + ".jar", "Phases", "-C", kClasses, "."}))
              .status == 0);
  Host host(folder, jdk.Java({"-jar", name + ".jar", "0.2"}));

  const Outcome doctor = Prof(folder, {"doctor", name + ".jar"});
  CHECK(doctor.status == 0);
  CHECK_THAT(doctor.out, HasText("JVM " + host.pid()) && HasText("attach socket of HotSpot") &&
                             HasText("not loaded yet") && HasText("libjvm.so"));
  CHECK_FALSE(fs::exists(host.socket()));

  host.CheckProfiles(name);
  CHECK_THAT(Prof(folder, {"doctor", name}).out, HasText("loaded already"));
  CHECK_THAT(Prof(folder, {"jcmd", name, "Thread.print", "-l"}).out, HasText("at Phases.main"));
  CHECK(Prof(folder, {"jcmd", name, "No.such_command"}).status == 1);
  CHECK_THAT(Prof(folder, {"jcmd", name, std::string(1025, 'x')}).err, HasText("at most 1024"));
  CHECK_THAT(Prof(folder, {"load", name, "/no/such.so"}).err, HasText("could not load"));
  CHECK_THAT(Prof(folder, {"load", name, kLibrary, "interval=x"}).err, HasText("returned 1"));
  CHECK(Prof(folder, {"load", name, kLibrary, "true", "version,file=version"}).status == 0);
  CHECK_THAT(ReadFile(folder / "version"), HasText("libprof"));

  // Threads are listed oldest first. The second runs main(); a later one may be about to end.
  const std::string thread = (++fs::directory_iterator(host.Proc("task")))->path().filename();
  CHECK_THAT(Prof(folder, {"jcmd", thread}).err, HasText("a thread of process " + host.pid()));
  host.CheckUnharmed();
}

TEST_CASE("prof waits for a JVM that is still starting", "[java]") {
  const Jdk jdk = EachJdk();
  const TempFolder folder;
  Process jvm(folder, jdk.Java(Phases({"-XX:+UnlockDiagnosticVMOptions", "-XX:+PauseAtStartup",
                                       "-XX:PauseAtStartupFile=paused"})));
  jvm.Await("it paused", [&] { return fs::exists(folder / "paused"); });
  const std::string pid = std::to_string(jvm.pid());
  CHECK_THAT(Prof(folder, {"doctor", pid}).out, HasText("still starting"));
  Process jcmd(folder, {kProf, "jcmd", pid, "VM.command_line"});
  jcmd.Await("it waited", [&] {
    return ReadFile("/proc/" + std::to_string(jcmd.pid()) + "/stat").find("(prof) S") !=
           std::string::npos;
  });
  fs::remove(folder / "paused");
  CHECK_THAT(jcmd.Finish().out, HasText("Phases 0.2"));
  const Outcome end = jvm.Finish();
  CHECK(end.status == 0);
  CHECK_THAT(end.out, !HasText("Full thread dump"));
}

TEST_CASE("prof brings the library into a JVM's container, and leaves nothing there", "[java]") {
  const Jdk jdk = EachJdk();
  const TempFolder folder;
  if (!CanContain(folder)) return;
  Host host(folder, Contained(HideLibrary(folder, "exec"), jdk.Java(Phases({"-cp", "classes"}))));
  CHECK_THAT(Prof(folder, {"doctor", host.pid()}).out, HasText("will be brought along"));
  host.CheckProfiles(host.pid());
  CHECK_THAT(ReadFile(host.Proc("maps")), HasText("libprof.so (deleted)"));
  const std::string tmp = host.Proc("root/tmp/");
  CHECK(FilesIn(tmp) == Words{tmp + ".java_pid1", tmp + "classes", tmp + "hsperfdata_root"});
  host.CheckUnharmed();
}

TEST_CASE("prof attaches to a JVM in a container whose folders allow no code") {
  const TempFolder folder;
  if (!CanContain(folder)) return;
  Host host(folder,
            Contained(HideLibrary(folder, "noexec"), BuildJdk().Java(Phases({"-cp", "classes"}))));
  if (Prof(folder, {"doctor", host.pid()}).status == 0) {
    host.CheckProfiles(host.pid());
    CHECK_THAT(ReadFile(host.Proc("maps")), HasText("memfd:libprof"));
  } else {
    REQUIRE(geteuid() != 0);  // Yama forbids ptrace.
    CHECK_THAT(Prof(folder, {"start", host.pid()}).err, HasText("without noexec"));
  }
  host.CheckUnharmed();
}

TEST_CASE("root attaches to another user's JVM, and that user not to root's", "[java]") {
  const Jdk jdk = EachJdk();
  if (geteuid() != 0) WARN("not root, so the JVM runs as this same user");
  const TempFolder folder;
  const Words as_nobody = {Workload("confine"), "non-root"};
  Host host(folder, as_nobody + jdk.Java(Phases({"-XX:+PerfDisableSharedMem", "-cp",
                                                 CopyForAnyone(kClasses, folder)})));
  // The library is where only we can read it.
  const TempFolder closed;
  fs::copy(kLibrary, closed.path());
  REQUIRE(Prof(folder, {"status", "--libpath", closed / "libprof.so", host.pid()}).status == 0);
  host.CheckProfiles(host.pid());
  host.CheckUnharmed();

  if (geteuid() != 0) return;
  Host of_root(folder, jdk.Java(Phases()));
  const Outcome refused =
      Run(folder, as_nobody + Words{CopyForAnyone(kProf, folder), "jcmd", of_root.pid()});
  CHECK(refused.status == kCannotAttach);
  CHECK_THAT(refused.err, HasText("run prof as root"));
  of_root.CheckUnharmed();
}

TEST_CASE("a JVM run with -Xrs is profiled, and survives once its socket is gone", "[java]") {
  const Jdk jdk = EachJdk();
  const TempFolder folder;
  Host host(folder, jdk.Java(Phases({"-Xrs"})));
  fs::rename(host.socket(), host.socket() + ".moved");
  host.CheckRefuses("lost its attach socket");
  fs::rename(host.socket() + ".moved", host.socket());
  host.CheckProfiles(host.pid());
  host.CheckUnharmed();
}

TEST_CASE("a JVM whose socket was cleaned away opens another, or is left alone", "[java]") {
  const Jdk jdk = EachJdk();
  const TempFolder folder;
  Host host(folder, jdk.Java(Phases()));
  const Outcome version = Prof(folder, {"jcmd", host.pid(), "VM.version"});
  REQUIRE(version.status == 0);
  REQUIRE(fs::remove(host.socket()));
  if (HasText("JDK 8").match(version.out)) {
    host.CheckRefuses("lost its attach socket");
  } else {
    CHECK(Prof(folder, {"jcmd", host.pid(), "VM.version"}).out == version.out);
  }
  host.CheckUnharmed();
}

TEST_CASE("a JVM that forbids attaching gets no signal, and the user the remedy") {
  const TempFolder folder;
  WriteFile(folder / "hidden", "-XX:+DisableAttachMechanism");
  const auto [flags, message] = GENERATE(table<Words, std::string>({
      {{"-XX:VMOptionsFile=hidden"}, "-XX:+DisableAttachMechanism"},
      {{"-XX:-UsePerfData", "-XX:+DisableAttachMechanism"}, "-XX:+DisableAttachMechanism"},
      {{"-XX:-EnableDynamicAgentLoading"}, "-XX:+EnableDynamicAgentLoading"},
  }));
  Host host(folder, BuildJdk().Java(Phases(flags)));
  host.CheckRefuses(message);
  CHECK_FALSE(fs::exists(host.socket()));
  host.CheckUnharmed();
}

TEST_CASE("a JVM inside another program gets no signal, and the remedy works") {
  const TempFolder folder;
  const Words embedder = {Workload("embed_jvm"), PROF_JDK_HOME "/lib/server/libjvm.so"};
  Host closed(folder, embedder + Words{"-Xint"});
  closed.CheckRefuses("-XX:+StartAttachListener");
  closed.CheckUnharmed();
  Host open(folder, embedder + Words{"-XX:+StartAttachListener"});
  CHECK(Prof(folder, {"start", open.pid()}).status == 0);
  open.CheckUnharmed();
}

TEST_CASE("prof trusts no file that stands in for a JVM's socket") {
  const TempFolder folder;
  Host host(folder, BuildJdk().Java(Phases()));
  const auto error = [&] { return Prof(folder, {"jcmd", host.pid(), "VM.version"}).err; };

  const std::string request = "/tmp/.attach_pid" + host.pid();
  for (const std::string& path : {host.socket(), request}) {
    fs::create_symlink(folder / "victim", path);
    CHECK_THAT(error(), HasText(path + " is not a"));
    fs::remove(path);
  }
  CHECK_FALSE(fs::exists(folder / "victim"));

  const int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  sockaddr_un address{.sun_family = AF_UNIX};
  host.socket().copy(address.sun_path, sizeof address.sun_path - 1);
  REQUIRE(bind(listener, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0);
  REQUIRE(listen(listener, 1) == 0);
  CHECK_THAT(error(), HasText("served by process " + std::to_string(getpid())));
  if (chown(address.sun_path, geteuid() + 1, getegid()) == 0) {
    CHECK_THAT(error(), HasText("belongs to user"));
    CHECK(chown(address.sun_path, geteuid(), getegid()) == 0);
  }
  // Now it is as one that an earlier process left behind.
  close(listener);
  CHECK(error().empty());
  host.CheckUnharmed();
}

TEST_CASE("a program that is only called java is not taken for a JVM") {
  const TempFolder folder;
  fs::copy("/bin/cat", folder / "java");
  Process impostor(folder, {folder / "java"});
  impostor.SendLine("before");
  impostor.AwaitOutput("before");
  const std::string pid = std::to_string(impostor.pid());
  const Outcome jcmd = Prof(folder, {"jcmd", pid, "VM.version"});
  CHECK(jcmd.status == kNoTarget);
  CHECK_THAT(jcmd.err, HasText("not a JVM"));
  const Outcome doctor = Prof(folder, {"doctor", pid});
  CHECK_THAT(doctor.out, HasText("Native process") && HasText("java is stripped"));
  CHECK(Prof(folder, {"start", pid}).status == doctor.status);
  impostor.SendLine("after");
  const Outcome end = impostor.Finish();
  CHECK(end.status == 0);
  CHECK(end.out == "before\nafter\n");
}

TEST_CASE("prof doctor foresees the CPU engine, and survives a filter that kills") {
  const TempFolder folder;
  const Outcome plain = Prof(folder, {"doctor"});
  CHECK(plain.status == 0);
  CHECK(HasText("CPU timers").match(plain.out) == !PerfIsHarmless());

  const Outcome filtered = Run(folder, {Workload("confine"), "kill-perf", kProf, "doctor"});
  CHECK(filtered.status == 0);
  CHECK_THAT(filtered.out, HasText("CPU timers") && HasText("a filter is in force"));

  WriteFile(folder / "text", "no library");
  const Outcome broken = Prof(folder, {"doctor", "--libpath", "text", "-f", "text/cpu.html"});
  CHECK(broken.status == 1);
  CHECK_THAT(broken.out, HasText("text is not a library") && HasText("broken   output"));
}

}  // namespace
}  // namespace prof
