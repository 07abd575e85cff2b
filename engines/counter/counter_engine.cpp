#include "engines/counter/counter_engine.h"

#include <absl/strings/str_cat.h>
#include <linux/hw_breakpoint.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <utility>

#include "base/counter_source.h"
#include "base/mapped_array.h"
#include "base/perf_policy.h"
#include "base/published.h"
#include "engines/counter/feedback_trial.h"
#include "engines/counter/ring_opener.h"
#include "engines/perf_loan.h"
#include "engines/perf_rehearsal.h"
#include "engines/perf_ring.h"
#include "host/exec_hook.h"
#include "host/fault_guard.h"
#include "host/fork.h"
#include "host/proc_files.h"
#include "host/signal_stack.h"
#include "host/signal_waits.h"
#include "host/signals.h"
#include "stacks/native/symbol_search.h"

namespace prof {
namespace {

// One system call may cause many events, and its signal comes only at the end.
constexpr size_t kRingPages = 4;
constexpr char kDeafFrame[] = "[unsampled: no signal reached the thread]";
constexpr char kRingFullFrame[] = "[unsampled: perf's buffer was full]";

class CounterEngine;
PROF_WIPED_AT_FORK Published<CounterEngine> running_counter;

std::string FiltersIn(absl::string_view status) {
  return absl::StrCat(StatusField(status, "Seccomp"), " ", StatusField(status, "Seccomp_filters"));
}

// Without a call, since the event may be a breakpoint on any function.
bool BlocksSigtrap(const ucontext_t& context) noexcept {
  uint64_t mask = 0;
  __builtin_memcpy(&mask, &context.uc_sigmask, sizeof mask);
  return (mask >> (SIGTRAP - 1) & 1) != 0;
}

Status ResolveSymbol(CounterName& name, const Modules& modules) {
  if (name.target.empty()) return OkStatus();
  const StatusOr<FoundSymbol> symbol = name.detail.empty()
                                           ? FindLoadedSymbol(modules, name.target)
                                           : FindSymbolInFile(name.detail, name.target);
  if (!symbol.ok()) return symbol.status();
  if (name.form == CounterName::kUprobe) {
    name.detail = symbol->path;
    name.offset += symbol->file_offset;
    return OkStatus();
  }
  name.offset += symbol->address;
  if (name.access == 0 && symbol->is_function) name.access = HW_BREAKPOINT_X;
  if (name.access == HW_BREAKPOINT_X && !symbol->is_function) {
    return Failure(absl::StrCat("it is a variable; watch it with mem:", name.target));
  }
  const uint64_t size = symbol->size;
  if (name.length == 0 && (size == 2 || size == 4 || size == 8) && name.offset % size == 0) {
    name.length = static_cast<uint32_t>(size);
  }
  return OkStatus();
}

class CounterEngine final : public Engine, private ThreadObserver {
 public:
  CounterEngine(CounterSettings settings, const EngineContext& context)
      : settings_(std::move(settings)), context_(context) {}

  EngineInfo info() const override {
    std::string note = settings_.user_only ? "user mode only" : "";
    const auto add = [&](const auto&... words) {
      absl::StrAppend(&note, note.empty() ? "" : "; ", words...);
    };
    if (settings_.cpu >= 0) add("on CPU ", settings_.cpu, " only");
    if (const size_t count = missed_threads_.load()) add("threads with no perf event: ", count);
    if (has_lost_count_.load()) add("a burst overflowed perf's buffer, so the counts are low");
    if (has_given_up_.load()) add("stopped, as the program took SIGTRAP");
    return {kind(), "perf", settings_.interval, note};
  }

  // Needs private descriptors.
  Status Prepare() {
    loan_ = PerfLoan::Take(settings_.lender, context_.log);
    if (const std::string why = loan_ ? "" : WhyAskingForPerfIsFatal(); !why.empty())
      return Failure(why);
    const std::string status = ReadThreadStatus();
    filters_ = FiltersIn(status);
    if (ShowsDebugger(status)) context_.log.Warn("perf: a debugger will stop at each sample");
    if (!settings_.name) {
      sampling_ = PerfSampling::OfCpuInterval(static_cast<int64_t>(settings_.interval));
    } else if (!loan_ || settings_.name->form == CounterName::kBreakpoint) {
      // A lender looks up any other event, in files that we may not be able to read.
      CounterName& name = *settings_.name;
      if (name.form == CounterName::kBreakpoint || name.form == CounterName::kUprobe) {
        if (Status found = ResolveSymbol(name, context_.modules); !found.ok()) return found;
      }
      const StatusOr<perf_event_attr> event = AttributesOf(name);
      if (!event.ok()) return event.status();
      sampling_ = {*event, settings_.interval};
    }
    // A breakpoint in the program is no business of the kernel's, and so takes fewer rights.
    sampling_.user_only = settings_.user_only || sampling_.event.type == PERF_TYPE_BREAKPOINT;
    sampling_.cpu = settings_.cpu;
    return OkStatus();
  }

  Status Start() override {
    Status status = Begin();
    if (!status.ok() && loan_) loan_->End();
    return status;
  }

  Status Begin() {
    if (Status status = opener_.Start(); !status.ok()) return status;
    ProvideSignalStacks();
    if (Status status = ClaimSignal(SIGTRAP, SignalUse::kSampling, OnSignal); !status.ok())
      return status;
    StatusOr<bool> feeds = Failure("cannot start a thread");
    WithPrivateDescriptors([&] { feeds = FeedsOnOwnSignal(sampling_, loan_.get()); });
    if (!feeds.ok()) return Refusal(feeds.status());
    if (*feeds) {
      return Failure(
          "the profiler's own signal causes this event, so that sampling it would never end; "
          "give a larger interval");
    }
    HookExec(BeforeExec).IgnoreError();  // Refused only with every other hook, which is reported.
    running_counter.Publish(this);
    context_.threads.AddObserver(*this);
    return OkStatus();
  }

  int64_t Tend(int64_t /*now_ns*/) override {
    if (const int error = open_error_.load(); error != 0 && !std::exchange(has_warned_, true)) {
      context_.log.Warn(
          error == ECANCELED
              ? "new threads have no perf event: a new seccomp filter may kill for one"
          : error == ENOTCONN
              ? "new threads have no perf event: the lending prof has gone"
              : ErrnoToStatus(error, "some threads have no perf event (see ulimit -l)").message());
    }
    if (const std::string why = WhySigtrapIsGone(); !why.empty() && !has_given_up_.exchange(true)) {
      context_.log.Warn(absl::StrCat("perf events have stopped: ", why));
      Stop();
    }
    if (has_failed_exec_.exchange(false) && !has_given_up_.load()) ReopenAfterExec();
    return INT64_MAX;
  }

  void Stop() override {
    running_counter.Withdraw();
    context_.threads.RemoveObserver(*this);
    opener_.Stop();
    if (loan_) loan_->End();
    if (has_lost_count_.load() && !std::exchange(has_warned_of_loss_, true))
      context_.log.Warn(
          "a burst of events overflowed perf's buffer, so the counts are low; give a larger "
          "interval");
  }

 private:
  struct ThreadState {
    std::atomic<PerfRing::Page*> ring;
    std::atomic<bool> is_closed_for_exec;
    uint32_t overflows;
    bool may_have_lost_more;
    int64_t shut_ns;  // WindowGate::ShutNanos() at its last signal.
  };

  EventKind kind() const noexcept { return settings_.name ? EventKind::kCounter : EventKind::kCpu; }

  Status Refusal(const Status& cause) const {
    if (cause.error() == 0) return cause;
    if (cause.error() == EINVAL && settings_.cpu >= sysconf(_SC_NPROCESSORS_CONF)) {
      return Failure(absl::StrCat("target-cpu: this machine has no CPU ", settings_.cpu));
    }
    return Failure(
        ExplainRefusal(settings_.name.value_or(CounterName{}), cause.error(), sampling_.user_only));
  }

  static bool OnSignal(const siginfo_t& info, ucontext_t& context) noexcept {
    const std::optional<SignalCookie> cookie = SignalCookie::Decode(OwnSignalValue(info));
    if (!cookie || cookie->owner != SignalCookie::kCounter) return false;
    // A fault can bring on a blocked SIGTRAP, even in this handler.
    if (BlocksSigtrap(context)) return true;
    if (const Published<CounterEngine>::Borrow engine(running_counter); engine) {
      ThreadRecord* const thread = engine->context_.threads.Current();
      if (thread != nullptr && thread->index == cookie->thread_index)
        engine->Sample(*thread, context);
    }
    return true;
  }

  RawSample SampleOf(uint64_t count) const noexcept {
    count = std::min<uint64_t>(count, UINT32_MAX);
    return {.weight = count * settings_.interval,
            .count = static_cast<uint32_t>(count),
            .kind = kind()};
  }

  // The time outside windows since the last call.
  int64_t TakeShutNanos(ThreadState& state) const noexcept {
    const int64_t shut_ns = context_.recorder.gate().ShutNanos();
    return shut_ns - std::exchange(state.shut_ns, shut_ns);
  }

  void Sample(ThreadRecord& thread, ucontext_t& context) noexcept {
    ThreadState& state = states_[thread.index];
    PerfRing ring(state.ring.load());
    const int64_t shut_ns = ring.HasNext() ? TakeShutNanos(state) : 0;
    // Of CPU time for which the signal is late, the oldest may have been used outside a window.
    int64_t doubtful = settings_.name ? 0 : shut_ns / static_cast<int64_t>(settings_.interval);
    while (ring.HasNext()) {
      // Only here: the event may be a breakpoint on the clock, and a signal that this handler has
      // caused must not cause another.
      const auto spell = context_.costs.InHandler(kind(), SIGTRAP);
      const bool is_owed_another = !settings_.name && ++state.overflows % kPerfDrift == 0;
      const std::span<const uint64_t> kernel_pcs = ring.Next();
      if (doubtful-- > 0 && ring.HasNext()) continue;
      context_.recorder.RecordInterrupted(SampleOf(is_owed_another ? 2 : 1), thread, context,
                                          kernel_pcs);
    }
    state.may_have_lost_more = ring.MayHaveLostMore();
    if (ring.lost() > 0 && shut_ns == 0)
      context_.recorder.RecordUnsampled(SampleOf(ring.lost()), thread, kRingFullFrame);
  }

  // A signal that is pending because it is blocked would outlive our handler.
  static void BeforeExec() noexcept {
    if (!IsBlockedHere(SIGTRAP)) return;
    if (const Published<CounterEngine>::Borrow engine(running_counter); engine) {
      if (ThreadRecord* thread = engine->context_.threads.Current()) {
        engine->OnThreadEnd(*thread);
        engine->states_[thread->index].is_closed_for_exec.store(true);
        engine->has_failed_exec_.store(true);  // Or nobody is left to read it.
      }
    }
    DiscardOwnSignals(SIGTRAP);
  }

  void ReopenAfterExec() {
    for (uint32_t index = 0; index < context_.threads.index_limit(); ++index) {
      if (!states_[index].is_closed_for_exec.load()) continue;
      context_.threads.VisitIfLive(index, [&](ThreadRecord& thread) {
        // While it blocks the signal, it may still be on its way out.
        if (HasStatusBit(ReadThreadFile(thread.tid.load(), "status").value_or(""), "SigBlk",
                         SIGTRAP - 1))
          return has_failed_exec_.store(true);
        if (states_[index].is_closed_for_exec.load()) OnThreadStart(thread);
      });
    }
  }

  void OnThreadStart(ThreadRecord& thread) override {
    const SignalCookie cookie{SignalCookie::kCounter, static_cast<uint16_t>(thread.index)};
    ThreadState& state = states_[thread.index];
    state.overflows = static_cast<uint32_t>(thread.tid.load());
    state.may_have_lost_more = false;
    state.shut_ns = context_.recorder.gate().ShutNanos();
    state.is_closed_for_exec.store(false);
    PerfRing::Page* page = nullptr;
    opener_.Run([&] {
      const bool is_safe = loan_ || FiltersIn(ReadThreadStatus()) == filters_;
      if (is_safe)
        page = PerfLoan::OpenRing(loan_.get(), sampling_, thread.tid.load(), cookie, kRingPages);
      if (page != nullptr || (is_safe && errno == ESRCH)) return;
      open_error_.store(is_safe ? errno : ECANCELED);
      missed_threads_.fetch_add(1);
    });
    // The thread's wait for that was no doing of the program's.
    static_cast<void>(PerfRing(page));
    state.ring.store(page);
  }

  // Runs on the thread itself, or when it has gone, or when no handler can reach this engine.
  void OnThreadEnd(ThreadRecord& thread) override {
    ThreadState& state = states_[thread.index];
    PerfRing::Page* const page = state.ring.exchange(nullptr);
    uint64_t unseen = 0;
    {
      PerfRing ring(page);
      for (; ring.HasNext(); ring.Next()) ++unseen;
      unseen += ring.lost();
      if (unseen > 0 ? ring.MayHaveLostMore() : state.may_have_lost_more)
        has_lost_count_.store(true);
    }
    PerfRing::Close(page);
    // Otherwise there is no telling which of them were in a window.
    if (unseen > 0 && TakeShutNanos(state) == 0)
      context_.recorder.RecordUnsampled(SampleOf(unseen), thread, kDeafFrame);
  }

  CounterSettings settings_;
  const EngineContext context_;
  PerfSampling sampling_{};  // It may point into the settings.
  const MappedArray<ThreadState> states_{ThreadRegistry::kCapacity};
  std::string filters_;  // Those that are known to be harmless.
  std::unique_ptr<PerfLoan> loan_;
  RingOpener opener_;
  std::atomic<int> open_error_{0};
  std::atomic<size_t> missed_threads_{0};
  std::atomic<bool> has_given_up_{false};
  std::atomic<bool> has_lost_count_{false};
  std::atomic<bool> has_failed_exec_{false};
  bool has_warned_ = false;
  bool has_warned_of_loss_ = false;
};

}  // namespace

StatusOr<std::unique_ptr<Engine>> MakeCounterEngine(const CounterSettings& settings,
                                                    const EngineContext& context) {
  LookForSignalfds();
  std::string why = WhyKernelLacksPerfSignals(KernelRelease());
  if (why.empty()) why = WhySigtrapIsGone();
  if (!why.empty()) return Failure(why);
  auto engine = std::make_unique<CounterEngine>(settings, context);
  InstallFaultGuard();
  context.modules.Refresh();
  Status prepared = Failure("cannot start a thread");
  WithPrivateDescriptors([&] { prepared = engine->Prepare(); });
  if (!prepared.ok()) return prepared;
  if (why = WhyPerfIsRisky(KernelRelease()); !why.empty()) context.log.Warn("perf: " + why);
  return std::unique_ptr<Engine>(std::move(engine));
}

}  // namespace prof
