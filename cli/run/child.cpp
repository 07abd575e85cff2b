#include "cli/run/child.h"

#include <absl/strings/str_cat.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <cstdio>

#include "base/clock.h"
#include "base/retry.h"
#include "base/text.h"
#include "output/files.h"

namespace prof {
namespace {

std::vector<char*> PointersTo(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();
  return pointers;
}

}  // namespace

Child::Child() {
  sigemptyset(&held_);
  for (const int signal :
       {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, SIGPIPE, SIGCHLD}) {
    sigaddset(&held_, signal);
  }
  sigprocmask(SIG_BLOCK, &held_, &original_mask_);
  // If we inherited it as ignored, the kernel would discard the child's status.
  const struct sigaction by_default{};
  sigaction(SIGCHLD, &by_default, &original_child_action_);
  // Orphans then become our children, which is how we know whether any still runs.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
}

Child::~Child() {
  prctl(PR_SET_CHILD_SUBREAPER, 0);
  const timespec now{};
  while (sigtimedwait(&held_, nullptr, &now) > 0) {
  }
  sigaction(SIGCHLD, &original_child_action_, nullptr);
  sigprocmask(SIG_SETMASK, &original_mask_, nullptr);
}

Status Child::Start(std::vector<std::string> words, std::vector<std::string> environment) {
  const std::vector<char*> arguments = PointersTo(words);
  const std::vector<char*> variables = PointersTo(environment);
  const std::string what = absl::StrCat("cannot run ", Excerpt(words.front()));
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return ErrnoToStatus(errno, what);
  const Descriptor from_child(ends[0]);
  int error = 0;
  {
    const Descriptor to_parent(ends[1]);
    pid_ = fork();
    if (pid_ < 0) return ErrnoToStatus(errno, what);
    if (pid_ == 0) {
      sigaction(SIGCHLD, &original_child_action_, nullptr);
      sigprocmask(SIG_SETMASK, &original_mask_, nullptr);
      execvpe(arguments.front(), arguments.data(), variables.data());
      error = errno;
      [[maybe_unused]] const ssize_t written = write(to_parent.get(), &error, sizeof error);
      _exit(EXIT_FAILURE);
    }
  }
  if (RetryOnSignal([&] { return read(from_child.get(), &error, sizeof error); }) <= 0)
    return OkStatus();
  waitpid(pid_, nullptr, 0);
  return ErrnoToStatus(error, what);
}

void Child::Wait() {
  while (Reap() && !has_ended_) {
    siginfo_t signal{};
    if (sigwaitinfo(&held_, &signal) > 0) PassOn(signal);
  }
}

bool Child::AwaitDescendants(int64_t patience_ns) {
  sigset_t endings{};
  sigemptyset(&endings);
  sigaddset(&endings, SIGCHLD);
  const int64_t deadline_ns = MonotonicNanos() + patience_ns;
  while (Reap()) {
    const int64_t left_ns = deadline_ns - MonotonicNanos();
    if (left_ns <= 0) return false;
    const timespec left = ToTimespec(left_ns);
    sigtimedwait(&endings, nullptr, &left);
  }
  return true;
}

bool Child::Reap() {
  while (true) {
    int status = 0;
    const pid_t ended = waitpid(-1, &status, WNOHANG);
    if (ended <= 0) return ended == 0;
    if (ended != pid_ || has_ended_) continue;
    has_ended_ = true;
    wait_status_ = status;
  }
}

void Child::PassOn(const siginfo_t& signal) {
  const int number = signal.si_signo;
  if (number == SIGCHLD || number == SIGPIPE) return;
  was_interrupted_ |= number == SIGINT || number == SIGTERM || number == SIGHUP;
  // A terminal signals the whole process group, and to many programs a second Ctrl+C means "at
  // once". Only a hangup goes to the session's leader alone.
  const bool is_from_terminal = signal.si_code == SI_KERNEL && number != SIGALRM &&
                                !(number == SIGHUP && getsid(0) == getpid());
  if (is_from_terminal ? getpgid(pid_) != getpgrp() : signal.si_pid != pid_) kill(pid_, number);
}

int Child::fatal_signal() const { return WIFSIGNALED(wait_status_) ? WTERMSIG(wait_status_) : 0; }

int Child::exit_status() const {
  return fatal_signal() != 0 ? 128 + fatal_signal() : WEXITSTATUS(wait_status_);
}

void Child::ShareItsFate() const {
  const int number = fatal_signal();
  if (number == 0) return;
  fflush(nullptr);
  prctl(PR_SET_DUMPABLE, 0);  // A core of ours could replace the child's.
  signal(number, SIG_DFL);
  sigset_t fatal{};
  sigemptyset(&fatal);
  sigaddset(&fatal, number);
  sigprocmask(SIG_UNBLOCK, &fatal, nullptr);
  raise(number);
}

}  // namespace prof
