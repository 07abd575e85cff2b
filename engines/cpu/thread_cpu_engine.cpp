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
#include "host/exec_hook.h"
#include "host/proc_files.h"
#include "host/signals.h"

namespace prof {
namespace {

static_assert(ThreadRegistry::kCapacity - 1 <= UINT16_MAX, "a cookie must hold a thread's index");

// A machine's first perf event takes some 20 ms to open, and exit would wait for it. A process that
// lives only briefly should not pay that.
constexpr int64_t kPerfDelay = 100 * kMillisecond;
constexpr uint32_t kThreadsPerAudit = 256;

constinit Published<ThreadCpuEngine> running;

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
                                 const EngineContext& context)
    : settings_(settings),
      context_(context),
      random_(context.seed),
      uses_perf_(settings.source != CpuSource::kThreadTimers),
      note_(std::move(note)) {}

EngineInfo ThreadCpuEngine::info() const {
  const std::lock_guard lock(note_mutex_);
  return {EventKind::kCpu, uses_perf_.load() ? "perf" : "ctimer",
          static_cast<uint64_t>(settings_.interval_ns), note_};
}

Status ThreadCpuEngine::Start() {
  Status status = ClaimSignal(settings_.signal, SignalUse::kSampling, OnSignal);
  if (status.ok() && uses_perf_.load()) {
    status = ClaimSignal(SIGTRAP, SignalUse::kSampling, OnSignal);
    HookExec(BeforeExec).IgnoreError();  // Refused only with every other hook, which is reported.
  }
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
}

bool ThreadCpuEngine::OnSignal(const siginfo_t& info, ucontext_t& context) noexcept {
  const std::optional<SignalCookie> cookie =
      info.si_signo == SIGTRAP ? PerfCookie(info) : SignalCookie::OfTimer(info);
  if (!cookie || cookie->owner != SignalCookie::kThreadCpu) return false;
  // A fault can bring on a blocked SIGTRAP, even in this handler. The next signal makes up for it.
  if (info.si_signo == SIGTRAP && sigismember(&context.uc_sigmask, SIGTRAP) == 1) return true;
  if (const Published<ThreadCpuEngine>::Borrow engine(running); engine) {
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
      // If the exec fails, the audit finds the thread's time and counts it as unsampled.
      PerfRing::Close(state.ring.exchange(nullptr));
    }
  }
  DiscardPendingPerfSignal();
}

void ThreadCpuEngine::Sample(uint16_t index, ucontext_t& context) noexcept {
  // A late signal can name a record that has since passed to another thread.
  ThreadRecord* const thread = context_.threads.Current();
  if (thread == nullptr || thread->index != index) return;
  ThreadState& state = states_[index];
  Stage stage = state.stage.load();
  if (stage == Stage::kUnwatched) return;

  PerfRing::Page* const page = state.ring.load();
  PerfRing ring(page);
  // Perf's signals have a phase of their own, so each claims the nearest sample time.
  const int64_t slack = page != nullptr ? settings_.interval_ns / 2 : 0;
  uint32_t count =
      state.ledger.Take(ReadClock(CLOCK_THREAD_CPUTIME_ID) + slack, settings_.interval_ns);
  while (count > 0) {
    // A long system call leaves several kernel stacks under one user stack.
    const std::span<const uint64_t> kernel_pcs = ring.Next();
    const uint32_t share = ring.HasNext() ? 1 : count;
    context_.recorder.RecordInterrupted(CpuSample(share, settings_.interval_ns), *thread, context,
                                        kernel_pcs);
    count -= share;
  }

  if (stage == Stage::kFresh && uses_perf_.load() &&
      state.stage.compare_exchange_strong(stage, Stage::kWantsPerf)) {
    perf_wanted_.store(true);
    context_.monitor.Signal();
  }
}

void ThreadCpuEngine::OnThreadStart(ThreadRecord& thread) {
  const int64_t cpu_ns = ReadClock(ThreadCpuClock(thread.tid.load()));
  if (cpu_ns < 0) return;
  ThreadState& state = states_[thread.index];
  const int64_t delay =
      state.ledger.Open(cpu_ns, random_.Fraction(), settings_.interval_ns, tick_ns_);
  state.stalled_due_ns = INT64_MIN;
  state.stage.store(Stage::kFresh);
  StartTimer(thread, delay);
}

void ThreadCpuEngine::StartTimer(const ThreadRecord& thread, int64_t first_after_ns) {
  CpuTimer& timer = states_[thread.index].timer;
  if (timer.CreateForThread(thread.tid.load(), settings_.signal, CookieFor(thread.index))) {
    timer.Arm(first_after_ns, settings_.interval_ns);
  } else if (errno != EINVAL) {  // Which only means that the thread has ended.
    timer_error_.store(errno);
  }
}

// Runs on the thread itself, or when it has gone, or when no handler can reach this engine. So
// nobody is reading the ring.
void ThreadCpuEngine::OnThreadEnd(ThreadRecord& thread) {
  ThreadState& state = states_[thread.index];
  if (state.stage.exchange(Stage::kUnwatched) == Stage::kUnwatched) return;
  state.timer.Delete();
  PerfRing::Close(state.ring.exchange(nullptr));
  const bool is_deaf = thread.tid.load() == gettid() && IsBlockedHere(settings_.signal);
  const int64_t cpu_ns = is_deaf ? ReadClock(CLOCK_THREAD_CPUTIME_ID) : OverdueClock(thread);
  if (cpu_ns >= 0) RecordOverdue(thread, cpu_ns);
}

int64_t ThreadCpuEngine::OverdueClock(const ThreadRecord& thread) const {
  const int64_t cpu_ns = ReadClock(ThreadCpuClock(thread.tid.load()));
  const int64_t usual_lag = settings_.interval_ns + 4 * tick_ns_;
  return cpu_ns - states_[thread.index].ledger.due_ns() > usual_lag ? cpu_ns : -1;
}

void ThreadCpuEngine::RecordOverdue(ThreadRecord& thread, int64_t cpu_ns) {
  const uint32_t count = states_[thread.index].ledger.Settle(cpu_ns, settings_.interval_ns);
  if (count == 0) return;
  context_.recorder.RecordUnsampled(CpuSample(count, settings_.interval_ns), thread,
                                    "[unsampled: no signal reached the thread]");
}

int64_t ThreadCpuEngine::Tend(int64_t now_ns) {
  if (now_ns >= perf_from_ns_ && perf_wanted_.exchange(false)) MoveWaitingThreadsToPerf();
  if (now_ns >= next_audit_ns_) {
    next_audit_ns_ = now_ns + kSecond;
    CheckPerfIsStillSafe();
    AuditSomeThreads();
    if (const int error = timer_error_.exchange(0); error != 0) {
      Note(Describe(error, "some threads have no CPU timer (see ulimit -i) and go unsampled"));
    }
  }
  return now_ns < perf_from_ns_ ? perf_from_ns_ : next_audit_ns_;
}

void ThreadCpuEngine::MoveWaitingThreadsToPerf() {
  if (!CheckPerfIsStillSafe()) return;
  for (uint32_t index = 0; index < context_.threads.index_limit(); ++index) {
    if (states_[index].stage.load() == Stage::kWantsPerf) MoveToPerf(index);
  }
}

void ThreadCpuEngine::MoveToPerf(uint32_t index) {
  // Opened outside the registry's lock, which threads need in order to start and end.
  const pid_t tid = context_.threads.At(index).tid.load();
  if (tid == 0) return;
  PerfRing::Page* page = PerfRing::Open(tid, settings_.interval_ns, CookieFor(index));
  if (page == nullptr && errno != ESRCH) {
    Note(Describe(errno, "some threads stay on CPU timers, with no kernel frames; perf"));
  }
  context_.threads.VisitIfLive(index, [&](ThreadRecord& thread) {
    ThreadState& state = states_[index];
    if (thread.tid.load() != tid || state.stage.load() != Stage::kWantsPerf) return;
    state.stage.store(Stage::kSettled);
    if (page == nullptr) return;
    state.ledger.LeaveTicks(tick_ns_);
    state.ring.store(std::exchange(page, nullptr));
    state.timer.Delete();
  });
  PerfRing::Close(page);
}

bool ThreadCpuEngine::CheckPerfIsStillSafe() {
  if (!uses_perf_.load()) return false;
  if (settings_.source == CpuSource::kPerf) return true;
  const std::string risk = IsHandledByUs(SIGTRAP) ? WhyPerfIsRiskyInThread(ReadThreadStatus())
                                                  : "the program has taken over SIGTRAP";
  if (risk.empty()) return true;

  uses_perf_.store(false);
  Note(absl::StrCat("went back to CPU timers: ", risk));
  std::vector<PerfRing::Page*> pages;
  for (uint32_t index = 0; index < context_.threads.index_limit(); ++index) {
    PerfRing::Page* page = nullptr;
    context_.threads.VisitIfLive(index, [&](ThreadRecord& thread) {
      page = states_[index].ring.exchange(nullptr);
      if (page == nullptr) return;
      const int64_t cpu_ns = ReadClock(ThreadCpuClock(thread.tid.load()));
      StartTimer(thread, states_[index].ledger.due_ns() - cpu_ns);
    });
    if (page != nullptr) pages.push_back(page);
  }
  running.AwaitBorrowers();
  for (PerfRing::Page* page : pages) PerfRing::Close(page);
  return false;
}

// A thread that blocks our signal still uses CPU time, and the profile must show that.
void ThreadCpuEngine::AuditSomeThreads() {
  const uint32_t limit = context_.threads.index_limit();
  std::vector<std::pair<pid_t, int>> missed;  // Each thread, and the signal that it should get.
  for (uint32_t audited = 0; audited < std::min(limit, kThreadsPerAudit); ++audited) {
    audit_cursor_ = (audit_cursor_ + 1) % limit;
    context_.threads.VisitIfLive(audit_cursor_, [&](ThreadRecord& thread) {
      ThreadState& state = states_[thread.index];
      if (state.stage.load() == Stage::kUnwatched) return;
      const int64_t cpu_ns = OverdueClock(thread);
      if (cpu_ns < 0) return;
      // The first time, it may only be in a long system call, and get its signal on return.
      if (state.stalled_due_ns == state.ledger.due_ns()) {
        RecordOverdue(thread, cpu_ns);
        missed.emplace_back(thread.tid.load(),
                            state.ring.load() != nullptr ? SIGTRAP : settings_.signal);
      }
      state.stalled_due_ns = state.ledger.due_ns();
    });
  }
  // A thread on a timer may only have run between ticks, and then gone to sleep.
  for (const auto& [tid, signo] : missed) {
    if (IsHandledByUs(signo) && !MayBlock(tid, signo)) continue;
    return Note("some threads block our signal; their time shows as [unsampled]");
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
