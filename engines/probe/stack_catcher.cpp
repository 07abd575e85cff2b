#include "engines/probe/stack_catcher.h"

#include "base/clock.h"
#include "base/published.h"
#include "host/fault_guard.h"
#include "host/fork.h"
#include "host/signal_stack.h"
#include "host/signals.h"

namespace prof {
namespace {

PROF_WIPED_AT_FORK std::array<Published<StackCatcher>, 2> running;  // By purpose.

}  // namespace

StackCatcher::~StackCatcher() {
  if (started_) running[purpose_].Withdraw();
}

Status StackCatcher::Start(int signal) {
  const StatusOr<int> chosen = ChooseTimerSignal(signal);
  if (!chosen.ok()) return chosen.status();
  Status status = signal_.Claim(*chosen);
  if (!status.ok()) return status;
  started_ = true;
  running[purpose_].Publish(this);
  return OkStatus();
}

bool StackCatcher::CreateTimer(pid_t tid, CpuTimer& timer) {
  if (const std::optional<std::string> change = signal_.Tend()) {
    context_.log.Warn("wall: " + *change);
  }
  return signal_.get() != 0 &&
         timer.CreateForThread(tid, signal_.get(), {SignalCookie::kProbe, purpose_});
}

bool StackCatcher::OnSignal(const siginfo_t& info, ucontext_t& context) noexcept {
  const std::optional<SignalCookie> cookie = SignalCookie::OfTimer(info);
  if (!cookie || cookie->owner != SignalCookie::kProbe) return false;
  if (const Published<StackCatcher>::Borrow catcher(running[cookie->thread_index % running.size()]);
      catcher) {
    const auto spell = catcher->context_.costs.InHandler(EventKind::kWall, info.si_signo);
    catcher->Catch(context);
  }
  return true;
}

void StackCatcher::Catch(ucontext_t& context) noexcept {
  if (static_cast<intptr_t>(Registers::FromContext(context).Get(Registers::kResult)) == -EINTR)
    caused_eintr_.store(true);
  for (size_t index = 0; index < kSlots; ++index) {
    Slot& slot = slots_[index];
    Stage free = Stage::kFree;
    if (!slot.stage.compare_exchange_strong(free, Stage::kFilling)) continue;
    slot.frames = FrameList({&storage_[index * kMaxKeptFrames], kMaxKeptFrames});
    if (!FaultsAreGuarded()) {
      slot.frames.EndBroken(kUnguardedFrame);
    } else if (HasRoomToWalk(context)) {
      AdmitFaults(context);
      context_.recorder.walker().Walk(context, context_.threads.Current(), slot.frames);
    } else {
      slot.frames.EndBroken("[unsampled: signal stack too small]");
    }
    const ThreadRecord* const thread = context_.threads.Current();
    slot.work = thread != nullptr ? context_.recorder.WorkOf(*thread) : Work{};
    slot.tid = CurrentTid();
    slot.cpu_ns = ReadClock(CLOCK_THREAD_CPUTIME_ID);
    slot.stage.store(Stage::kFull);
    if (index >= kSlots / 2) context_.monitor.Signal();
    return;
  }
  missed_.store(true);
}

bool StackCatcher::Collect(
    absl::FunctionRef<void(pid_t, int64_t, const Work&, const FrameList&)> visit) {
  for (Slot& slot : slots_) {
    if (slot.stage.load() != Stage::kFull) continue;
    visit(slot.tid, slot.cpu_ns, slot.work, slot.frames);
    slot.stage.store(Stage::kFree);
  }
  return !missed_.exchange(false);
}

}  // namespace prof
