#include "tests/e2e/harness/process.h"

#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <stdexcept>
#include <system_error>
#include <utility>

namespace prof {
namespace {

// Only there to turn a hang into a failure, so generous enough for a loaded machine.
constexpr std::chrono::seconds kDeadline{120};
constexpr size_t kEchoedBytes = 2000;

// What was run and what it printed. It comes after the report of a failure, which a log that is cut
// short would otherwise lose.
class Transcript {
 public:
  ~Transcript() { std::fwrite(text_.data(), 1, text_.size(), stdout); }

  void Add(pid_t pid, const std::string& text) {
    const std::lock_guard lock(mutex_);
    text_ += "[" + std::to_string(pid) + "] " + text + "\n";
  }

 private:
  std::mutex mutex_;
  std::string text_;
} transcript;

int Checked(int result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

std::string Contents(int fd) { return ReadFile("/proc/self/fd/" + std::to_string(fd)); }

void PollUntil(const std::string& what, const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + kDeadline;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) {
      throw std::runtime_error("timed out waiting for " + what);
    }
    usleep(5000);
  }
}

[[noreturn]] void Become(const TempFolder& folder, Words command) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core_files{};
  setrlimit(RLIMIT_CORE, &no_core_files);
  for (const char* name : {"LD_PRELOAD", "PROF_OPTIONS", "ASPROF_COMMAND", "JAVA_TOOL_OPTIONS",
                           "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"}) {
    unsetenv(name);
  }
  std::vector<char*> argv;
  for (std::string& word : command) argv.push_back(word.data());
  argv.push_back(nullptr);
  if (chdir(folder.path().c_str()) == 0) execvp(argv[0], argv.data());
  std::perror(argv[0]);
  _exit(127);
}

}  // namespace

Words operator+(Words left, const Words& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

double Outcome::Value(const std::string& name) const {
  const size_t at = out.find(" " + name + "=");
  if (at == std::string::npos) throw std::runtime_error("no " + name + " in: " + out);
  return std::stod(out.substr(at + name.size() + 2));
}

Words Outcome::Messages() const {
  Words lines = absl::StrSplit(err, '\n');
  std::erase_if(lines, [](const std::string& line) { return !line.starts_with("libprof: "); });
  return lines;
}

Process::Process(const TempFolder& folder, const Words& command)
    : out_(Checked(memfd_create("out", MFD_CLOEXEC), "memfd_create")),
      err_(Checked(memfd_create("err", MFD_CLOEXEC), "memfd_create")) {
  int ends[2];  // Not a pipe, so that writing to a dead process raises no signal.
  Checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), "socketpair");
  input_ = ends[0];
  pid_ = Checked(fork(), "fork");
  if (pid_ == 0) {
    dup2(ends[1], STDIN_FILENO);
    dup2(out_, STDOUT_FILENO);
    dup2(err_, STDERR_FILENO);
    Become(folder, command);
  }
  close(ends[1]);
  transcript.Add(pid_, absl::StrJoin(command, " "));
}

Process::~Process() {
  if (pid_ != 0) {
    kill(pid_, SIGKILL);
    try {
      Reap();
    } catch (const std::exception& error) {
      std::puts(error.what());
    }
  }
  for (const int fd : {input_, out_, err_}) close(fd);
}

std::string Process::out() const { return Contents(out_); }
std::string Process::err() const { return Contents(err_); }

void Process::SendLine(const std::string& line) const {
  const std::string text = line + "\n";
  Checked(static_cast<int>(send(input_, text.data(), text.size(), MSG_NOSIGNAL)), "send");
}

void Process::Await(const std::string& what, const std::function<bool()>& condition) const {
  PollUntil(what, [&] {
    const bool ended = HasEnded();
    if (condition()) return true;
    if (ended) throw std::runtime_error("the process ended before " + what);
    return false;
  });
}

void Process::AwaitOutput(const std::string& text) const {
  Await("it printed " + text, [&] { return absl::StrContains(out(), text); });
}

Outcome Process::Finish() {
  shutdown(input_, SHUT_WR);
  PollUntil("the process to end", [&] { return HasEnded(); });
  return Reap();
}

// Leaves the zombie, so that the pid stays ours until Reap.
bool Process::HasEnded() const {
  siginfo_t info{};
  Checked(waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT), "waitid");
  return info.si_pid != 0;
}

Outcome Process::Reap() {
  int status = 0;
  const pid_t pid = Checked(waitpid(std::exchange(pid_, 0), &status, 0), "waitpid");
  Outcome outcome{pid, WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), out(),
                  err()};
  transcript.Add(pid, "status " + std::to_string(outcome.status) + "\n" +
                          outcome.out.substr(0, kEchoedBytes) +
                          outcome.err.substr(0, kEchoedBytes));
  return outcome;
}

Outcome Run(const TempFolder& folder, const Words& command) {
  return Process(folder, command).Finish();
}

}  // namespace prof
