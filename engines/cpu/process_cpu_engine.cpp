#include "engines/cpu/process_cpu_engine.h"

#include <absl/strings/str_cat.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/clock.h"
#include "base/published.h"
#include "base/thread_local.h"
#include "engines/window/cpu_share.h"
#include "host/fork.h"
#include "host/gettid.h"
#include "host/own_thread.h"
#include "host/signal_stack.h"
#include "host/signals.h"

namespace prof {
namespace {

PROF_WIPED_AT_FORK Published<ProcessCpuEngine> running;
PROF_THREAD_LOCAL int64_t own_intervals = 0;  // That a thread of ours has answered for.

}  // namespace

EngineInfo ProcessCpuEngine::info() const {
  return {EventKind::kCpu, "itimer", static_cast<uint64_t>(settings_.interval_ns)};
}

Status ProcessCpuEngine::Start() {
  ProvideSignalStacks();
  if (Status status = signal_.Claim(settings_.signal); !status.ok()) return status;
  if (!timer_.CreateForProcess(settings_.signal, {SignalCookie::kProcessCpu})) {
    return ErrnoToStatus(errno, "cannot create a CPU timer");
  }
  AdmitSignalOnOwnThreads(settings_.signal);
  if (context_.recorder.gate().is_enforced()) {
    cpu_set_t cpus{};
    sched_getaffinity(0, sizeof cpus, &cpus);
    cores_ = std::max(CPU_COUNT(&cpus), 1);
    shut_ns_.store(context_.recorder.gate().ShutNanos());
  }
  running.Publish(this);
  Arm();
  return OkStatus();
}

int64_t ProcessCpuEngine::Tend(int64_t /*now_ns*/) {
  if (const std::optional<std::string> change = signal_.Tend()) {
    context_.log.Warn(absl::StrCat("cpu: ", *change));
    timer_.Delete();
    if (signal_.get() != 0 && timer_.CreateForProcess(signal_.get(), {SignalCookie::kProcessCpu})) {
      Arm();
    }
  }
  return INT64_MAX;
}

void ProcessCpuEngine::SlowDown(uint32_t factor) {
  slowdown_.store(factor);
  if (timer_.exists()) Arm();
}

void ProcessCpuEngine::Arm() const {
  const int64_t interval_ns = settings_.interval_ns * slowdown_.load();
  timer_.Arm(interval_ns / 2, interval_ns);
}

// The process's clock can run as many times faster than the wall's as there are cores.
uint32_t ProcessCpuEngine::CutToWindows(uint32_t count) noexcept {
  const int64_t shut_ns = context_.recorder.gate().ShutNanos();
  const CpuShare share{count, settings_.interval_ns,
                       cores_ * (shut_ns - shut_ns_.exchange(shut_ns))};
  return share.ForSignal(std::max(cores_ * tick_ns_, settings_.interval_ns * slowdown_.load()));
}

void ProcessCpuEngine::Stop() {
  timer_.Delete();
  AdmitSignalOnOwnThreads(0);
  running.Withdraw();
}

bool ProcessCpuEngine::OnSignal(const siginfo_t& info, ucontext_t& context) noexcept {
  const std::optional<SignalCookie> cookie = SignalCookie::OfTimer(info);
  if (!cookie || cookie->owner != SignalCookie::kProcessCpu) return false;
  const Published<ProcessCpuEngine>::Borrow engine(running);
  if (!engine) return true;
  const int64_t interval_ns = engine->settings_.interval_ns;
  const auto spell = engine->context_.costs.InHandler(EventKind::kCpu, info.si_signo);
  uint32_t count = (1 + static_cast<uint32_t>(info.si_overrun)) * engine->slowdown_.load();
  if (OnOwnThread()) {
    // The kernel also sends us what a thread of the host had blocked for a moment.
    const int64_t owed = ReadClock(CLOCK_THREAD_CPUTIME_ID) / interval_ns - own_intervals;
    const auto ours = static_cast<uint32_t>(std::clamp<int64_t>(owed, 0, count));
    own_intervals += ours;
    engine->diverted_.fetch_add(count - ours);
    return true;
  }
  count = engine->CutToWindows(count + engine->diverted_.exchange(0));

  ThreadRecord stranger{};
  ThreadRecord* thread = engine->context_.threads.Current();
  if (thread == nullptr) {
    stranger.tid.store(gettid());
    thread = &stranger;
  }
  engine->context_.recorder.RecordInterrupted(CpuSample(count, interval_ns), *thread, context);
  return true;
}

}  // namespace prof
