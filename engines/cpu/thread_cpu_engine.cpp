#include "engines/cpu/thread_cpu_engine.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <unistd.h>

#include <cerrno>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "base/perf_policy.h"
#include "base/published.h"
#include "engines/signal_price.h"
#include "host/exec_hook.h"
#include "host/fault_guard.h"
#include "host/fork.h"
#include "host/gettid.h"
#include "host/proc_files.h"
#include "host/signal_stack.h"
#include "host/signal_waits.h"
#include "host/signals.h"

namespace prof {
namespace {

static_assert(ThreadRegistry::kCapacity - 1 <= UINT16_MAX, "a cookie must hold a thread's index");

// A machine's first perf event takes some 20 ms to open, and exit would wait for it. A process that
// lives only briefly should not pay that.
constexpr int64_t kPerfDelay = 100 * kMillisecond;
constexpr int64_t kPerfPausePerThread = 100 * kMicrosecond;
constexpr uint32_t kThreadsPerAudit = 256;
constexpr char kNoCpuSignalFrame[] = "[unsampled: no signal reached the thread]";

PROF_WIPED_AT_FORK Published<ThreadCpuEngine> running;

SignalCookie CookieFor(uint32_t index) {
  return {SignalCookie::kThreadCpu, static_cast<uint16_t>(index)};
}

std::string Describe(int error, absl::string_view what) {
  return ErrnoToStatus(error, what).message();
}

// True also if /proc does not say.
bool MayBlock(pid_t tid, int signo) {
  const std::optional<std::string> status = ReadThreadFile(tid, "status");
  return !status || HasStatusBit(*status, "SigBlk", signo - 1);
}

}  // namespace

ThreadCpuEngine::ThreadCpuEngine(const CpuSettings& settings, std::string note,
                                 const EngineContext& context, std::unique_ptr<PerfLoan> loan)
    : settings_(settings),
      context_(context),
      loan_(std::move(loan)),
      random_(context.seed),
      uses_perf_(settings.source != CpuSource::kThreadTimers),
      note_(std::move(note)) {}

EngineInfo ThreadCpuEngine::info() const {
  const std::lock_guard lock(note_mutex_);
  return {EventKind::kCpu, uses_perf_.load() ? "perf" : "ctimer",
          static_cast<uint64_t>(settings_.interval_ns), note_};
}

Status ThreadCpuEngine::Start() {
  ProvideSignalStacks();
  Status status = signal_.Claim(settings_.signal);
  if (status.ok() && uses_perf_.load()) {
    status = ClaimSignal(SIGTRAP, SignalUse::kSampling, OnSignal);
    HookExec(BeforeExec).IgnoreError();  // Refused only with every other hook, which is reported.
  }
  if (!status.ok() && loan_ != nullptr) loan_->End();
  if (!status.ok()) return status;
  const int64_t now = MonotonicNanos();
  perf_from_ns_ = settings_.source == CpuSource::kPerf ? now : now + kPerfDelay;
  next_audit_ns_ = now + kSecond;
  running.Publish(this);
  context_.threads.AddObserver(*this);
  return OkStatus();
}

void ThreadCpuEngine::Stop() {
  running.Withdraw();
  context_.threads.RemoveObserver(*this);
  if (loan_ != nullptr) loan_->End();
  unsampled_.Finish();
}

bool ThreadCpuEngine::OnSignal(const siginfo_t& info, ucontext_t& context) noexcept {
  const std::optional<SignalCookie> cookie = SignalCookie::Decode(OwnSignalValue(info));
  if (!cookie || cookie->owner != SignalCookie::kThreadCpu) return false;
  // A fault can bring on a blocked SIGTRAP, even in this handler. The next signal makes up for it.
  if (info.si_signo == SIGTRAP && sigismember(&context.uc_sigmask, SIGTRAP) == 1) return true;
  if (const Published<ThreadCpuEngine>::Borrow engine(running); engine) {
    const auto spell = engine->context_.costs.InHandler(EventKind::kCpu, info.si_signo,
                                                        /*is_perf_clock=*/info.si_code != SI_TIMER);
    engine->Sample(cookie->thread_index, context);
  }
  return true;
}

// exec ends the event, but a signal that is pending because it is blocked would outlive our handler
// and kill the new program.
void ThreadCpuEngine::BeforeExec() noexcept {
  if (!IsBlockedHere(SIGTRAP)) return;
  if (const Published<ThreadCpuEngine>::Borrow engine(running); engine) {
    if (const ThreadRecord* thread = engine->context_.threads.Current()) {
      ThreadState& state = engine->states_[thread->index];
      state.stage.store(Stage::kSettled);
      // If the exec fails, the audit puts the thread back on a timer.
      PerfRing::Close(state.ring.exchange(nullptr));
    }
  }
  DiscardOwnSignals(SIGTRAP);
}

void ThreadCpuEngine::Sample(uint16_t index, ucontext_t& context) noexcept {
  // A late signal can name a record that has since passed to another thread.
  ThreadRecord* const thread = context_.threads.Current();
  if (thread == nullptr || thread->index != index) return;
  ThreadState& state = states_[index];
  Stage stage = state.stage.load();
  if (stage == Stage::kUnwatched || state.is_in_use.exchange(true)) return;
  state.was_signalled.store(true, std::memory_order_relaxed);

  PerfRing::Page* const page = state.ring.load();
  PerfRing ring(page);
  const uint32_t slowdown = state.slowdown.load();
  uint32_t count = CutToWindows(*thread, TakeDue(state, page != nullptr));
  while (count > 0) {
    // A long system call leaves several kernel stacks under one user stack.
    const std::span<const uint64_t> kernel_pcs = ring.Next();
    const uint32_t share = ring.HasNext() ? 1 : count;
    context_.recorder.RecordInterrupted(CpuSample(share * slowdown, settings_.interval_ns), *thread,
                                        context, kernel_pcs);
    count -= share;
  }

  CountSwitches(state);
  state.is_in_use.store(false, std::memory_order_release);

  if (stage == Stage::kFresh && uses_perf_.load() && slowdown_.load() == 1 &&
      state.stage.compare_exchange_strong(stage, Stage::kWantsPerf) &&
      !perf_wanted_.exchange(true)) {
    context_.monitor.Signal();
  }
}

void ThreadCpuEngine::CountSwitches(ThreadState& state) noexcept {
  const uint32_t updates = PerfRing::UpdatesOf(state.ring.load());
  if (updates == 0) return;
  const auto more = static_cast<int32_t>(updates - state.ring_updates.exchange(updates));
  if (more <= 0) return;
  context_.costs.Of(EventKind::kCpu).perf_switches.fetch_add(more / 2, std::memory_order_relaxed);
}

uint32_t ThreadCpuEngine::TakeDue(ThreadState& state, bool is_on_perf) noexcept {
  int64_t interval_ns = IntervalOf(state);
  const int64_t cpu_ns = ReadClock(CLOCK_THREAD_CPUTIME_ID);
  const uint32_t count = state.ledger.Take(cpu_ns + (is_on_perf ? state.slack_ns : 0), interval_ns);
  state.samples.fetch_add(uint64_t{count} * state.slowdown.load(), std::memory_order_relaxed);
  if (is_on_perf) {
    // Its signals drift past the sample times, and must not always count twice at the same place.
    if (count != 1) state.slack_ns = static_cast<int64_t>(state.random.Next() % interval_ns);
    return count;
  }
  // Only RestoreRate() lowers it, whose timing must not depend on where the sample fell.
  const uint32_t slowdown = std::max(slowdown_.load(), state.slowdown.load());
  if (count > 0 && (interval_ns > tick_ns_ || slowdown != state.slowdown.load())) {
    state.slowdown.store(slowdown);
    if (slowdown > state.most_slowdown.load()) state.most_slowdown.store(slowdown);
    interval_ns = IntervalOf(state);
    state.ledger.Shuffle(state.random.Fraction(), interval_ns);
    state.timer.Arm(state.ledger.due_ns() - cpu_ns, interval_ns);
  }
  return count;
}

CpuShare ThreadCpuEngine::ShareOf(ThreadState& state, uint32_t claimed) const noexcept {
  const int64_t shut_ns = context_.recorder.gate().ShutNanos();
  return {claimed, IntervalOf(state), shut_ns - state.shut_ns.exchange(shut_ns)};
}

uint32_t ThreadCpuEngine::CutToWindows(ThreadRecord& thread, uint32_t claimed) noexcept {
  const WindowGate& gate = context_.recorder.gate();
  if (claimed == 0 || !gate.is_enforced()) return claimed;
  ThreadState& state = states_[thread.index];
  const CpuShare share = ShareOf(state, claimed);
  if (gate.TakesSamples()) return share.ForSignal(tick_ns_);
  // The signal is late, and this stack says nothing of the window that it missed.
  if (share.Certain() > share.Usual(tick_ns_)) {
    RawSample missed = CpuSample(share.Certain() * state.slowdown.load(), settings_.interval_ns);
    missed.is_in_window = true;
    context_.recorder.RecordUnsampled(missed, thread, kNoCpuSignalFrame);
  }
  return 0;
}

void ThreadCpuEngine::OnThreadStart(ThreadRecord& thread) {
  const int64_t cpu_ns = ReadClock(ThreadCpuClock(thread.tid.load()));
  if (cpu_ns < 0) return;
  ThreadState& state = states_[thread.index];
  const int64_t delay = OpenLedger(state, cpu_ns);
  state.most_slowdown.store(state.slowdown.load());
  state.random = Random(random_.Next());
  state.slack_ns = settings_.interval_ns / 2;
  state.first_cpu_ns = cpu_ns;
  state.samples.store(0);
  state.first_shut_ns = context_.recorder.gate().ShutNanos();
  state.shut_ns.store(state.first_shut_ns);
  state.stalled_due_ns = INT64_MIN;
  state.was_signalled.store(false);
  state.blocks_signal = false;
  state.reported = false;
  state.stage.store(Stage::kFresh);
  StartTimer(thread, delay);
}

int64_t ThreadCpuEngine::OpenLedger(ThreadState& state, int64_t cpu_ns) {
  state.slowdown.store(slowdown_.load());
  return state.ledger.Open(cpu_ns, random_.Fraction(), IntervalOf(state), tick_ns_);
}

// A thread that runs little would keep a long interval for hours. Cutting one short is fair, since
// its sample lies at a random place in it.
void ThreadCpuEngine::RestoreRate(ThreadRecord& thread) {
  ThreadState& state = states_[thread.index];
  if (state.slowdown.load() <= slowdown_.load() || state.is_in_use.exchange(true)) return;
  const int64_t cpu_ns = ReadClock(ThreadCpuClock(thread.tid.load()));
  if (cpu_ns >= 0 && state.timer.exists()) {
    if (cpu_ns - state.ledger.due_ns() > 4 * tick_ns_) RecordOverdue(thread, cpu_ns);
    const int64_t delay = OpenLedger(state, cpu_ns);
    state.timer.Arm(delay, IntervalOf(state));
  }
  state.is_in_use.store(false);
}

void ThreadCpuEngine::StartTimer(const ThreadRecord& thread, int64_t first_after_ns) {
  CpuTimer& timer = states_[thread.index].timer;
  const int signo = signal_.get();
  // After a failure the audit finds the thread's time, and tries again.
  if (signo != 0 && timer.CreateForThread(thread.tid.load(), signo, CookieFor(thread.index))) {
    timer.Arm(first_after_ns, IntervalOf(states_[thread.index]));
  }
}

void ThreadCpuEngine::RestartTimer(const ThreadRecord& thread) {
  ThreadState& state = states_[thread.index];
  state.timer.Delete();
  StartTimer(thread, state.ledger.due_ns() - ReadClock(ThreadCpuClock(thread.tid.load())));
}

// Runs on the thread itself, or when it has gone, or when no handler can reach this engine. So
// nobody is reading the ring.
void ThreadCpuEngine::OnThreadEnd(ThreadRecord& thread) {
  ThreadState& state = states_[thread.index];
  if (state.stage.exchange(Stage::kUnwatched) == Stage::kUnwatched) return;
  const bool is_deaf =
      thread.tid.load() == gettid() &&
      (IsBlockedHere(signal_.get()) || (!state.timer.exists() && state.ring.load() == nullptr));
  const int64_t cpu_ns = is_deaf ? ReadClock(CLOCK_THREAD_CPUTIME_ID) : OverdueClock(thread);
  state.blocks_signal |= is_deaf;
  if (cpu_ns >= 0) RecordOverdue(thread, cpu_ns);
  state.timer.Delete();
  PerfRing::Close(state.ring.exchange(nullptr));
  if (thread.tid.load() != CurrentTid()) return;
  if (state.first_shut_ns != context_.recorder.gate().ShutNanos()) return;
  const int64_t life_ns = ReadClock(CLOCK_THREAD_CPUTIME_ID) - state.first_cpu_ns;
  if (const uint32_t missed =
          balance_.Add(life_ns, state.samples.load(), state.most_slowdown.load())) {
    context_.recorder.RecordUnsampled(CpuSample(missed, settings_.interval_ns), thread,
                                      "[unsampled: threads that ended between ticks]");
  }
}

int64_t ThreadCpuEngine::OverdueClock(const ThreadRecord& thread) const {
  const int64_t cpu_ns = ReadClock(ThreadCpuClock(thread.tid.load()));
  const int64_t usual_lag = IntervalOf(states_[thread.index]) + 4 * tick_ns_;
  return cpu_ns - states_[thread.index].ledger.due_ns() > usual_lag ? cpu_ns : -1;
}

void ThreadCpuEngine::RecordOverdue(ThreadRecord& thread, int64_t cpu_ns) {
  ThreadState& state = states_[thread.index];
  const uint32_t slowdown = state.slowdown.load();
  const uint32_t claimed = state.ledger.Settle(cpu_ns, slowdown * settings_.interval_ns);
  if (claimed == 0) return;
  state.samples.fetch_add(uint64_t{claimed} * slowdown);
  const uint32_t count = slowdown * ShareOf(state, claimed).Certain();
  if (count == 0) return;
  RawSample overdue = CpuSample(count, settings_.interval_ns);
  overdue.is_in_window = true;
  const bool has_source = state.timer.exists() || state.ring.load() != nullptr;
  context_.recorder.RecordUnsampled(overdue, thread,
                                    has_source ? kNoCpuSignalFrame : "[unsampled: no CPU timer]");
  // Runtimes block signals in a thread's last moments, which is no cause for a warning.
  const bool lost_only_its_end =
      state.was_signalled.load() &&
      count * settings_.interval_ns <= 2 * IntervalOf(state) + 4 * tick_ns_;
  // A thread on a timer may also have run only between ticks, and then gone to sleep.
  if (lost_only_its_end || (has_source && !state.blocks_signal)) return;
  if (!std::exchange(state.reported, true)) {
    unsampled_.Add(thread.tid.load(),
                   has_source ? UnsampledThreads::kNoSignal : UnsampledThreads::kNoTimer);
  }
}

int64_t ThreadCpuEngine::Tend(int64_t now_ns) {
  const SignalSet in_use =
      (signal_.get() != 0 ? SetOf(signal_.get()) : 0) | (uses_perf_.load() ? SetOf(SIGTRAP) : 0);
  if (now_ns >= next_audit_ns_ || (CollectedSignals() & in_use) != 0) {
    TendSignal();
    CheckPerfIsStillSafe();
  }
  if (now_ns >= perf_from_ns_ && perf_wanted_.exchange(false)) MoveWaitingThreadsToPerf();
  if (now_ns >= next_audit_ns_) {
    next_audit_ns_ = now_ns + kSecond;
    if (has_used_perf_ && uses_perf_.load() && loan_ == nullptr) MeasurePerfClock();
    AuditSomeThreads();
    unsampled_.Tend(now_ns);
  }
  return perf_wanted_.load() ? std::min(perf_from_ns_, next_audit_ns_) : next_audit_ns_;
}

void ThreadCpuEngine::TendSignal() {
  const std::optional<std::string> change = signal_.Tend();
  if (!change) return;
  Note(*change);
  for (uint32_t index = 0; index < context_.threads.index_limit(); ++index) {
    context_.threads.VisitIfLive(index, [&](ThreadRecord& thread) {
      if (states_[index].timer.exists()) RestartTimer(thread);
    });
  }
}

void ThreadCpuEngine::MoveWaitingThreadsToPerf() {
  if (!CheckPerfIsStillSafe()) return;
  for (uint32_t index = 0; index < context_.threads.index_limit(); ++index) {
    if (states_[index].stage.load() == Stage::kWantsPerf) MoveToPerf(index);
  }
  // Each pass reads /proc and every thread's state, so threads that come in numbers share one.
  perf_from_ns_ = MonotonicNanos() + context_.threads.index_limit() * kPerfPausePerThread;
}

void ThreadCpuEngine::MoveToPerf(uint32_t index) {
  // Opened outside the registry's lock, which threads need in order to start and end.
  const pid_t tid = context_.threads.At(index).tid.load();
  if (tid == 0) return;
  if (slowdown_.load() != 1 || states_[index].slowdown.load() != 1) {
    Stage waiting = Stage::kWantsPerf;
    return void(states_[index].stage.compare_exchange_strong(waiting, Stage::kFresh));
  }
  PerfRing::Page* page = PerfLoan::OpenRing(
      loan_.get(), PerfSampling::OfCpuInterval(settings_.interval_ns), tid, CookieFor(index));
  if (page == nullptr && errno == ENOTCONN) {
    Note("new threads stay on CPU timers, with no kernel frames: the lending prof has gone");
  } else if (page == nullptr && errno != ESRCH) {
    Note(Describe(errno, "some threads stay on CPU timers, with no kernel frames; perf"));
  }
  context_.threads.VisitIfLive(index, [&](ThreadRecord& thread) {
    ThreadState& state = states_[index];
    if (thread.tid.load() != tid || state.stage.load() != Stage::kWantsPerf) return;
    state.stage.store(Stage::kSettled);
    if (page == nullptr) return;
    has_used_perf_ = true;
    state.ring_updates.store(0);
    state.ledger.LeaveTicks(tick_ns_);
    state.ring.store(std::exchange(page, nullptr));
    state.timer.Delete();
  });
  PerfRing::Close(page);
}

bool ThreadCpuEngine::CheckPerfIsStillSafe() {
  if (!uses_perf_.load()) return false;
  std::string risk;
  if ((CollectedSignals() & SetOf(SIGTRAP)) != 0) {
    risk = "the program reads SIGTRAP from a signalfd";
  } else if (!IsHandledByUs(SIGTRAP)) {
    risk = "the program has taken over SIGTRAP";
  } else if (settings_.source != CpuSource::kPerf) {
    risk = WhyPerfIsRiskyInThread(ReadThreadStatus(), loan_ != nullptr);
  }
  if (risk.empty()) return true;

  uses_perf_.store(false);
  Note(absl::StrCat("went back to CPU timers: ", risk));
  MoveAllToTimers();
  return false;
}

void ThreadCpuEngine::SlowDown(uint32_t factor) {
  if (slowdown_.exchange(factor) == 1 && has_used_perf_) MoveAllToTimers();
}

void ThreadCpuEngine::MoveAllToTimers() {
  std::vector<PerfRing::Page*> pages;
  for (uint32_t index = 0; index < context_.threads.index_limit(); ++index) {
    PerfRing::Page* page = nullptr;
    context_.threads.VisitIfLive(index, [&](ThreadRecord& thread) {
      ThreadState& state = states_[index];
      if (state.ring.load() == nullptr) return;
      state.ledger.ReturnToTicks(tick_ns_);
      RestartTimer(thread);  // First, since a handler that finds no ring arms the timer.
      page = state.ring.exchange(nullptr);
      state.stage.store(Stage::kFresh);
    });
    if (page != nullptr) pages.push_back(page);
  }
  running.AwaitBorrowers();
  for (PerfRing::Page* page : pages) PerfRing::Close(page);
}

// A thread that blocks our signal still uses CPU time, and the profile must show that.
void ThreadCpuEngine::AuditSomeThreads() {
  const uint32_t limit = context_.threads.index_limit();
  for (uint32_t audited = 0; audited < std::min(limit, kThreadsPerAudit); ++audited) {
    audit_cursor_ = (audit_cursor_ + 1) % limit;
    pid_t overdue = 0;
    int signo = 0;
    context_.threads.VisitIfLive(audit_cursor_, [&](ThreadRecord& thread) {
      ThreadState& state = states_[thread.index];
      if (state.stage.load() == Stage::kUnwatched) return;
      // A thread that runs little may switch for minutes between two samples.
      if (FaultsAreGuarded()) CountSwitches(state);
      const int64_t cpu_ns = OverdueClock(thread);
      if (cpu_ns < 0) return RestoreRate(thread);
      const bool has_source = state.timer.exists() || state.ring.load() != nullptr;
      // The first time, it may only be in a long system call, and get its signal on return.
      if (!has_source || state.stalled_due_ns == state.ledger.due_ns()) {
        RecordOverdue(thread, cpu_ns);
      }
      if (!has_source) RestartTimer(thread);
      state.stalled_due_ns = state.ledger.due_ns();
      overdue = thread.tid.load();
      signo = state.ring.load() != nullptr ? SIGTRAP : signal_.get();
    });
    // Outside the registry's lock, which threads need in order to start and end.
    if (signo == 0 || !MayBlock(overdue, signo)) continue;
    context_.threads.VisitIfLive(audit_cursor_, [&](ThreadRecord& thread) {
      states_[thread.index].blocks_signal |= thread.tid.load() == overdue;
    });
  }
}

void ThreadCpuEngine::Note(const std::string& problem) {
  {
    const std::lock_guard lock(note_mutex_);
    if (absl::StrContains(note_, problem)) return;
    absl::StrAppend(&note_, note_.empty() ? "" : "; ", problem);
  }
  context_.log.Warn(absl::StrCat("cpu: ", problem));
}

}  // namespace prof
