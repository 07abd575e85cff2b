#include "engines/cpu/process_cpu_engine.h"

#include <unistd.h>

#include <cerrno>

#include "base/published.h"
#include "host/own_thread.h"
#include "host/signals.h"

namespace prof {
namespace {

constinit Published<ProcessCpuEngine> running;

}  // namespace

EngineInfo ProcessCpuEngine::info() const {
  return {EventKind::kCpu, "itimer", static_cast<uint64_t>(settings_.interval_ns)};
}

Status ProcessCpuEngine::Start() {
  if (Status status = ClaimSignal(settings_.signal, SignalUse::kSampling, OnSignal); !status.ok()) {
    return status;
  }
  if (!timer_.CreateForProcess(settings_.signal, {SignalCookie::kProcessCpu})) {
    return ErrnoToStatus(errno, "cannot create a CPU timer");
  }
  AdmitSignalOnOwnThreads(settings_.signal);
  running.Publish(this);
  timer_.Arm(settings_.interval_ns / 2, settings_.interval_ns);
  return OkStatus();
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
  if (!engine || OnOwnThread()) return true;

  ThreadRecord stranger{};
  ThreadRecord* thread = engine->context_.threads.Current();
  if (thread == nullptr) {
    stranger.tid.store(gettid());
    thread = &stranger;
  }
  const uint32_t count = 1 + static_cast<uint32_t>(info.si_overrun);
  engine->context_.recorder.RecordInterrupted(CpuSample(count, engine->settings_.interval_ns),
                                              *thread, context);
  return true;
}

}  // namespace prof
