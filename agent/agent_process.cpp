// The Agent's part in the life of its process: forks, exec, changes of user and namespace, the end.

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_cat.h>
#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <exception>

#include "agent/agent.h"
#include "agent/folder_handover.h"
#include "agent/settings.h"
#include "host/blocking_calls.h"
#include "host/fork.h"
#include "host/identity_calls.h"
#include "host/proc_files.h"
#include "host/signal_stack.h"
#include "host/signal_waits.h"

namespace prof {
namespace {

// Most children exec or exit sooner than this, and have then paid for one sleeping thread.
constexpr int64_t kRestartDelay = 20 * kMillisecond;
constexpr int64_t kExitWait = 5 * kSecond;
// For calls that the host may make in a signal handler, while it holds the lock of malloc.
constexpr int64_t kShortWait = kSecond;
constexpr int64_t kLastThreadPoll = 50 * kMillisecond;

constinit std::atomic<Agent*> latest_agent{nullptr};

// Not through libc, where sleeping is a cancellation point.
void Sleep(int64_t nanos) { Wakeup().WaitUntil(MonotonicNanos() + nanos); }

bool Exists(pid_t pid) {
  clockid_t unused = 0;
  return clock_getcpuclockid(pid, &unused) == 0;
}

// A thread can be joined a moment before the kernel stops counting it.
void AwaitBeingAlone() {
  const int64_t deadline_ns = MonotonicNanos() + 100 * kMillisecond;
  do {
    Sleep(kMillisecond);
  } while (CountThreads() > 1 && MonotonicNanos() < deadline_ns);
}

// The caller is the host, which neither running out of memory nor a cancellation may end here.
void Try(absl::FunctionRef<void()> work) noexcept {
  int cancel_state = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  try {
    work();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }
  pthread_setcancelstate(cancel_state, nullptr);
}

}  // namespace

Agent* Agent::Latest() noexcept { return latest_agent.load(); }

Agent::Agent() { latest_agent.store(this); }

Agent::Agent(const Agent& parent, const Charter& charter)
    : log_(parent.log_.stderr_at_load()), is_forked_(true), charter_(&charter) {}

void Agent::WatchProcess() {
  ObserveProcess(*this);
  KeepOwnThreadsInStep();
  socket_.WatchHost(log_);
  BeforeFatalFilter([](FatalFilter filter) noexcept { Try([&] { Latest()->Retire(filter); }); });
  BeforeLeavingRoot([](uid_t user) noexcept { Try([&] { Latest()->HandOverFolder(user); }); });
}

void Agent::AfterFork() noexcept {
  // Nothing else of the parent's may be used here: its threads may have been changing it.
  const Charter* const charter = charter_.load();
  if (charter == nullptr || !charter->follows_forks || in_jvm() || !HostMayStartOwnThreads() ||
      MonotonicNanos() >= charter->end_ns) {
    return;
  }
  Try([&] {
    // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): Try catches it
    auto* const child = new Agent(*this, *charter);
    latest_agent.store(child);
    ObserveProcess(*child);
    AdoptThisProcess();
    child->ConfigureLog(charter->config);
    child->PrepareHost();
    child->host_.threads.Add(CurrentTid());
    ProvideSignalStacks();
    // A worker changes its user, and blocks, long before its recording begins. But another thread
    // may have left the loader locked.
    const bool was_ever_threaded = host_.threads.index_limit() > 2;
    if (charter->config.wall && !was_ever_threaded)
      HookBlockingCallsBeforeSetuid(child->host_.threads);
    child->RestartSoon();
  });
}

void Agent::RestartSoon() {
  is_restarting_.store(true);
  restart_cancelled_.WaitUntil(0);  // Forgets a cancellation that came too late.
  const std::lock_guard lock(restarter_mutex_);
  const Status status = restarter_.Start("prof-restart", Descriptors::kShared, [this] {
    const absl::Cleanup done = [this] { is_restarting_.store(false); };
    if (restart_cancelled_.WaitUntil(MonotonicNanos() + kRestartDelay)) return;
    const Status restarted = Restart();
    // As on probation: a helper that ends at once says nothing.
    if (restarted.ok() || restart_cancelled_.WaitUntil(MonotonicNanos() + kProbation)) return;
    WarnOfNoRestart(restarted);
  });
  if (status.ok()) return;
  is_restarting_.store(false);
  WarnOfNoRestart(status);
}

void Agent::WarnOfNoRestart(const Status& cause) {
  log_.Warn(absl::StrCat("pid ", getpid(), " is not profiled: ", cause.message()));
}

Status Agent::Restart() {
  const std::lock_guard lock(mutex_);
  const Charter* const earlier = charter_.load();
  if (earlier == nullptr || running()) return OkStatus();
  std::optional<Config> config = earlier->ConfigAt(MonotonicNanos());
  if (!config) return OkStatus();
  // Its filter may kill for what a signal handler or hook of ours does, and a jail has no room for
  // our files.
  std::string confinement;
  WithPrivateDescriptors([&] { confinement = DescribeConfinement(); });
  if (confinement != earlier->confinement) {
    charter_.store(nullptr);
    return Failure("it has put itself under a seccomp filter, or out of reach of /proc");
  }
  auto charter = std::make_unique<Charter>(*earlier);
  charter->config = *std::move(config);
  charter->surroundings.pid = static_cast<uint32_t>(getpid());
  // A daemon takes over from the process that it was.
  if (!Exists(charter->name_holder)) charter->name_holder = getpid();
  return Begin(std::move(charter), {.on_probation = true});
}

void Agent::JoinRestarter() {
  const std::lock_guard lock(restarter_mutex_);
  restarter_.Join();
}

void Agent::HandOverFolder(uid_t user) {
  const std::unique_lock lock(mutex_, std::chrono::nanoseconds(kShortWait));
  const Charter* const charter = charter_.load();
  if (!lock || charter == nullptr || charter->output.file.empty()) return;
  Surroundings surroundings = charter->surroundings;
  surroundings.pid = static_cast<uint32_t>(getpid());
  WithPrivateDescriptors([&] { PrepareFolderForUser(charter->output.file, surroundings, user); });
}

void Agent::BeforeExec() noexcept {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (lock && running()) recording_->Checkpoint(MonotonicNanos() + kShortWait);
}

void Agent::BeforeImmediateExit() noexcept {
  // For a forked child this is the usual way out. Any other process may be in trouble, and in
  // haste.
  if (is_forked_) EndRecording(kShortWait);
}

void Agent::OnExit() noexcept {
  if (InOwnProcess()) EndRecording(kExitWait);
}

void Agent::EndRecording(int64_t wait_ns) noexcept {
  charter_.store(nullptr);
  // There are no samples yet, and that thread may be stuck on a lock that the fork left held.
  if (is_restarting_.load()) return;
  const int64_t deadline_ns = MonotonicNanos() + wait_ns;
  const std::unique_lock lock(mutex_, std::chrono::nanoseconds(wait_ns));
  if (!lock || std::exchange(exited_, true)) return;
  const bool was_running = running();  // Then its own thread sees to the last push.
  // In a JVM the engines must stop before the VM does.
  if (running() && (in_jvm() || !recording_->IsHelper())) {
    recording_->Stop(deadline_ns, /*at_exit=*/true);
  }
  if (pusher_ == nullptr || was_running) return;
  pusher_->Finish(std::min(deadline_ns, MonotonicNanos() + kLastPushWait));
  Try([&] {
    pusher_->WarnOfUnsent();
    log_.Flush();
  });
}

bool Agent::EndOwnThreads() {
  const int64_t deadline_ns = MonotonicNanos() + kExitWait;
  restart_cancelled_.Signal();
  while (is_restarting_.load()) {
    if (MonotonicNanos() > deadline_ns) return false;
    Sleep(100 * kMicrosecond);
  }
  JoinRestarter();
  socket_.Close(deadline_ns);
  {
    const std::unique_lock lock(mutex_, std::chrono::nanoseconds(deadline_ns - MonotonicNanos()));
    if (!lock || (running() && !recording_->Stop(deadline_ns, /*at_exit=*/true))) return false;
    if (recording_ != nullptr && !recording_->engines_stopped()) return false;
    if (recording_ != nullptr && !recording_->ended_on_probation() &&
        !writer_->Finish(deadline_ns)) {
      return false;
    }
    if (!EndPusher(std::min(deadline_ns, MonotonicNanos() + kLastPushWait))) return false;
    if (recording_ != nullptr && !recording_->ended_on_probation() && output_.file.empty() &&
        pusher_ == nullptr && output_.format.empty() && charter_.load() != nullptr) {
      log_.Warn("the samples so far are discarded, as our threads must end; file= would keep them");
    }
    recording_.reset();
    writer_.reset();
    pusher_.reset();
  }
  // The recording may have opened it just before its end.
  socket_.Close(deadline_ns);
  StopFollowingRights();
  return true;
}

void Agent::Retire(FatalFilter filter) {
  const Charter* const charter = charter_.exchange(nullptr);
  last_thread_stop_.Signal();
  last_thread_.Join();
  EndOwnThreads();
  StopGuardingSignalWaits();
  DisownThisProcess();
  if (charter == nullptr) return;
  // No thread can stay to see whether it is a helper, which would have to be left silent.
  const bool may_be_helper = MonotonicNanos() - born_ns_ < kProbation && !is_forked_ &&
                             !filter.binds_own_threads && charter->config.only.empty() &&
                             charter->config.log_file.empty();
  log_.Write(may_be_helper ? LogLevel::kDebug : LogLevel::kWarn,
             absl::StrCat("pid ", getpid(),
                          " is not profiled from here on: its new seccomp filter may kill it for ",
                          filter.call, ", which the profiler calls"));
}

void Agent::RetryAlone(absl::FunctionRef<void()> retry) noexcept {
  Try([&] {
    if (in_jvm() || host_.threads.HasLiveThreadBesides(CurrentTid())) return;
    if (OwnThreadCount() > 0 && !EndOwnThreads()) {
      return log_.Warn(
          "the profiler's threads did not end in time for unshare or setns to succeed");
    }
    AwaitBeingAlone();
    retry();
    if (charter_.load() != nullptr && HostMayStartOwnThreads()) RestartSoon();
    KeepOwnThreadsInStep();
  });
}

// libc ends the process when its last thread ends, and counts ours. So this one ends the others
// once the host has none. If that guess is wrong the host runs on, which exit() would not allow.
void Agent::OnMainThreadEnd() noexcept {
  if (!HostMayStartOwnThreads()) return Try([&] { EndOwnThreads(); });
  const auto outlive_host = [this] {
    // The main thread stays listed until the end.
    while (host_.threads.HasLiveThreadBesides(getpid()) || CountThreads() > OwnThreadCount() + 1 ||
           !EndOwnThreads()) {
      if (last_thread_stop_.WaitUntil(MonotonicNanos() + kLastThreadPoll)) return;
    }
    sigset_t none;  // For the host's exit handlers, which run on this thread.
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, nullptr);
  };
  Try([&] { last_thread_.Start("prof-last", Descriptors::kShared, outlive_host).IgnoreError(); });
}

}  // namespace prof
