#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <string>
#include <vector>

#include "base/random.h"
#include "cli/attach/guest_file.h"
#include "cli/attach/java_command.h"
#include "cli/attach/jvm_counters.h"
#include "cli/attach/jvm_state.h"
#include "cli/attach/namespaces.h"
#include "cli/attach/target.h"
#include "tests/support/catch.h"
#include "tests/support/temp_folder.h"

namespace prof {
namespace {

namespace fs = std::filesystem;

// A child that waits under a name of its own.
class Sleeper {
 public:
  explicit Sleeper(const std::string& name) : pid_(fork()) {
    if (pid_ == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      prctl(PR_SET_NAME, name.c_str());
      raise(SIGSTOP);
      while (true) pause();
    }
    REQUIRE(pid_ > 0);
    Await(WSTOPPED);
    Send(SIGCONT, WCONTINUED);
  }
  Sleeper(const Sleeper&) = delete;
  Sleeper& operator=(const Sleeper&) = delete;
  ~Sleeper() {
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }

  std::string pid() const { return std::to_string(pid_); }
  void Send(int signo, int effect) const {
    kill(pid_, signo);
    Await(effect);
  }

 private:
  void Await(int effect) const {
    siginfo_t info{};
    waitid(P_PID, pid_, &info, effect | WNOWAIT);
  }

  pid_t pid_;
};

std::string UniqueName() { return "t" + std::to_string(Random(getpid()).Next()).substr(0, 12); }

std::string WhyNot(const std::string& word) { return FindTarget(word).status().message(); }

Target Ourselves() { return {.pid = getpid(), .uid = geteuid(), .gid = getegid()}; }

TEST_CASE("a target is found by pid or by name, and several are listed") {
  const std::string name = UniqueName();
  CHECK_THAT(WhyNot(name), HasText("no running program"));
  const Sleeper first(name);
  for (const std::string& word : {name, first.pid()}) {
    const StatusOr<Target> target = FindTarget(word);
    REQUIRE(target.ok());
    CHECK(std::to_string(target->pid) == first.pid());
    CHECK(target->uid == geteuid());
    CHECK_FALSE(target->is_jvm);
  }
  const Sleeper second(name);
  CHECK_THAT(WhyNot(name), HasText("2 processes") && HasText("\n" + first.pid() + " ") &&
                               HasText("\n" + second.pid() + " "));
  second.Send(SIGKILL, WEXITED);
  CHECK(FindTarget(name).ok());
}

TEST_CASE("what cannot be a target is named for what it is") {
  const Sleeper child("a) Z (b");
  const StatusOr<Target> target = FindTarget(child.pid());
  REQUIRE(target.ok());
  CHECK(CheckAlive(*target).ok());
  Target earlier_owner = *target;
  --earlier_owner.start_ticks;
  CHECK_FALSE(CheckAlive(earlier_owner).ok());

  child.Send(SIGSTOP, WSTOPPED);
  CHECK_THAT(WhyNot(child.pid()), HasText("kill -CONT " + child.pid()));
  child.Send(SIGKILL, WEXITED);
  CHECK_THAT(WhyNot(child.pid()), HasText("zombie"));
  CHECK_FALSE(CheckAlive(*target).ok());
  CHECK_THAT(WhyNot(std::to_string(getpid())), HasText("itself"));
  CHECK_THAT(WhyNot("0"), HasText("no process 0"));
  CHECK_THAT(WhyNot("99999999999999999999"), HasText("no process"));
  CHECK_THAT(WhyNot(""), HasText("empty"));
}

TEST_CASE("a java command line gives its main class and the JVM's flags") {
  const auto parse = [](const std::vector<std::string>& words) { return ParseJavaCommand(words); };
  const JavaCommand plain = parse({"java", "-cp", "lib", "-Xmx1g", "a.b.Main", "-Xrs"});
  CHECK(plain.main == "a.b.Main");
  CHECK(plain.flags == std::vector<std::string>{"-cp", "-Xmx1g"});
  CHECK(parse({"java", "-jar", "/my apps/shop.jar", "x"}).main == "/my apps/shop.jar");
  CHECK(parse({"java", "-p", "mods", "-m", "shop/a.Main"}).main == "shop/a.Main");
  CHECK(parse({"java", "--module=shop/a.Main"}).main == "shop/a.Main");
  CHECK(parse({"java", "@options", "argument"}).main.empty());
  CHECK(parse({"java", "-cp"}).main.empty());

  for (const char* word : {"shop/a.b.Main", "a.b.Main", "Main"}) {
    CHECK(IsNameOfMain(word, "shop/a.b.Main"));
  }
  for (const char* word : {"/srv/shop.jar", "shop.jar", "shop"}) {
    CHECK(IsNameOfMain(word, "/srv/shop.jar"));
  }
  CHECK_FALSE(IsNameOfMain("jar", "/srv/shop.jar"));
  CHECK_FALSE(IsNameOfMain("ain", "a.b.Main"));
}

TEST_CASE("a JVM's counters are read, however they are cut or corrupted") {
  const auto word = [](char value) { return value + std::string(3, '\0'); };
  const std::string file = "\xca\xfe\xc0\xc0\1\2" + std::string(1, '\0') + "\1" +
                           std::string(16, '\0') + word(32) + word(1) + word(28) + word(20) +
                           word(4) + word('B') + word(24) + std::string("key\0abc\0", 8);
  CHECK(JvmCounters(file).has_started());
  CHECK(JvmCounters(file).Text("key") == "abc");
  CHECK(JvmCounters(file).Text("ke").empty());
  for (size_t at = 0; at < file.size(); ++at) {
    CHECK(JvmCounters(file.substr(0, at)).Text("key").empty());
    for (const char byte : {'\0', '\xff'}) {
      std::string corrupt = file;
      corrupt[at] = byte;
      CHECK(JvmCounters(corrupt).Text("key").size() <= 28);
    }
  }
}

TEST_CASE("only a JVM that is ready for SIGQUIT may be sent it") {
  const auto objection = [](const auto& change) {
    JvmState jvm{.version = "17.0.9", .has_started = true, .handles_sigquit = true};
    change(jvm);
    return CheckMaySignal(jvm).message();
  };
  CHECK(objection([](JvmState&) {}).empty());
  CHECK_THAT(objection([](JvmState& jvm) { jvm.is_openj9 = true; }), HasText("OpenJ9"));
  CHECK_THAT(objection([](JvmState& jvm) { jvm.has_started = false; }), HasText("starting"));
  CHECK_THAT(objection([](JvmState& jvm) { jvm.is_embedded = true; }),
             HasText("embedded") && HasText("-XX:+StartAttachListener"));
  CHECK_THAT(objection([](JvmState& jvm) { jvm.handles_sigquit = false; }), HasText("would die"));
  for (const std::string version : {"", "1.8.0_392", "11.0.2", "11.0.21", "17", "25-ea"}) {
    const bool reopens = version >= "11.0.21";
    CHECK(objection([&](JvmState& jvm) {
            jvm.version = version;
            jvm.has_listener = true;
          }).empty() == reopens);
  }
}

TEST_CASE("no symlink leads out of a target's root") {
  const TempFolder folder;
  fs::create_directories(folder / "root/real");
  WriteFile(folder / "outside", "ours");
  WriteFile(folder / "root/real/file", "theirs");
  fs::create_symlink("/real", folder / "root/tmp");
  fs::create_symlink(folder / "outside", folder / "root/real/absolute");
  fs::create_symlink("../../outside", folder / "root/real/relative");
  fs::create_symlink("loop", folder / "root/loop");
  REQUIRE(mkfifo((folder / "root/fifo").c_str(), 0600) == 0);

  const Descriptor root(open((folder / "root").c_str(), O_PATH));
  CHECK(ReadFile(PathTo(OpenUnder(root, "/../tmp/../real/./file"))) == "theirs");
  for (const char* path : {"/tmp/absolute", "/tmp/relative", "../outside", "/loop"}) {
    CHECK_FALSE(OpenUnder(root, path));
  }
  CHECK_FALSE(ReopenToRead(OpenUnder(root, "/fifo")));
}

TEST_CASE("a guest file follows no symlink, holds off Ctrl+C and is removed") {
  const TempFolder folder;
  const Descriptor opened(open(folder.path().c_str(), O_PATH));
  fs::create_symlink(folder / "victim", folder / "planted");
  CHECK(GuestFile(Ourselves(), opened, "planted").Create("x").error() == EEXIST);
  CHECK(fs::is_symlink(folder / "planted"));
  CHECK_FALSE(fs::exists(folder / "victim"));

  const pid_t child = fork();
  if (child == 0) {
    signal(SIGINT, SIG_DFL);
    {
      GuestFile file(Ourselves(), opened, "guest");
      if (!file.Create("x").ok() || IsInterrupted()) _exit(1);
      raise(SIGINT);
      if (!IsInterrupted() || ReadFile(folder / "guest") != "x") _exit(1);
    }
    _exit(1);
  }
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  CHECK(status == SIGINT);
  CHECK_FALSE(fs::exists(folder / "guest"));
}

TEST_CASE("acting as another user leaves our own as it was") {
  const uid_t ours = geteuid();
  Target other = Ourselves();
  other.uid = ours + 1;
  uid_t seen = ours;
  const Status status = AsUserOf(other, [&] {
    seen = geteuid();
    return OkStatus();
  });
  CHECK(geteuid() == ours);
  if (ours == 0 && status.ok()) {
    CHECK(seen == other.uid);
  } else {
    CHECK_THAT(status.message(), HasText("run prof as"));
  }
}

}  // namespace
}  // namespace prof
