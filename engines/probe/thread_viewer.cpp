#include "engines/probe/thread_viewer.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <utility>

#include "base/clock.h"
#include "host/blocking_calls.h"
#include "host/fault_guard.h"
#include "host/signal_waits.h"
#include "host/thread_activity.h"

namespace prof {
namespace {

constexpr int kWalkAttempts = 3;
constexpr size_t kMaxWaitingSamples = 64;
constexpr int64_t kHurriedWait = 20 * kMillisecond;
constexpr int64_t kCollectPeriod = 50 * kMillisecond;
// The CPU time in which a signalled thread gets from our handler back into its wait.
constexpr int64_t kReturnToWait = 100 * kMicrosecond;
// A thread that runs through this many of the kernel's ticks without answering blocks the signal.
constexpr int kTicksUntilDeaf = 8;

int64_t CpuClockOf(pid_t tid) { return tid > 0 ? ReadClock(ThreadCpuClock(tid)) : -1; }

}  // namespace

FrameList ThreadViewer::Scratch() {
  if (scratch_ == nullptr) scratch_ = std::make_unique<MappedArray<RawFrame>>(kMaxKeptFrames);
  return FrameList({scratch_->data(), scratch_->size()});
}

SightingPtr ThreadViewer::Unsampled(Sighting sighting, const char* literal) {
  sighting.stack = stacks_.Unsampled(literal);
  return std::make_shared<Sighting>(std::move(sighting));
}

SightingPtr ThreadViewer::Look(const ThreadRecord& thread, const SightingPtr& previous,
                               Manner manner) {
  Sighting now{thread.tid.load(), ThreadState::kBlocked};
  now.cpu_ns = CpuClockOf(now.tid);
  if (now.cpu_ns < 0) return nullptr;
  now.java_thread = thread.java_thread.load();
  const bool was_blocked = previous != nullptr && previous->state == ThreadState::kBlocked &&
                           previous->java_thread == now.java_thread;
  if (was_blocked && previous->cpu_ns == now.cpu_ns) return previous;
  if (requests_.contains(now.tid)) CollectCaught();
  if (!FaultsAreGuarded()) return Unsampled(now, kUnguardedFrame);

  FrameList frames = Scratch();
  switch (WalkFromOutside(thread, now, frames)) {
    case Outside::kEnded:
      return nullptr;
    case Outside::kWalked:
      now.stack = stacks_.Keep(frames);
      return std::make_shared<Sighting>(std::move(now));
    case Outside::kRunning:
      now.state = ThreadState::kRunning;
      return manner.running_stack ? AskRunning(now, previous) : std::make_shared<Sighting>(now);
    case Outside::kNeedsSignal:
      if (was_blocked && previous->signalled && previous->stack != nullptr &&
          now.cpu_ns - previous->cpu_ns < kReturnToWait) {
        now.stack = previous->stack;
        return std::make_shared<Sighting>(std::move(now));
      }
      if (manner.may_signal) return AskBlocked(thread, now);
      break;
    case Outside::kUnknown:
      break;
  }
  return Unsampled(now, kNoAccessFrame);
}

// A CPU clock that is the same before and after proves that the thread stood still in between.
ThreadViewer::Outside ThreadViewer::WalkFromOutside(const ThreadRecord& thread, Sighting& sighting,
                                                    FrameList& frames) {
  int64_t& cpu_ns = sighting.cpu_ns;
  const pid_t tid = thread.tid.load();
  const StackWalker& walker = context_.recorder.walker();
  const size_t start = frames.size();
  for (int attempt = 0; attempt < kWalkAttempts; ++attempt) {
    const ThreadActivity activity = activities_.Read(tid);
    sighting.work = context_.recorder.WorkOf(thread);
    if (activity.kind == ThreadActivity::kRunning) break;
    if (activity.kind == ThreadActivity::kEnded) return Outside::kEnded;

    frames.RewindTo(start);
    bool walked = false;
    if (activity.registers) {
      walked = walker.WalkBlocked(*activity.registers, thread, frames);
    } else if (const std::optional<BlockingCall> call = BlockingCallOf(thread)) {
      walked = frames.Add({BehindSignalWaitHook(call->function), 0, RawFrameKind::kNative}) &&
               walker.WalkBlocked(call->registers, thread, frames);
    }
    const int64_t before_ns = std::exchange(cpu_ns, CpuClockOf(tid));
    if (cpu_ns < 0) return Outside::kEnded;
    if (cpu_ns != before_ns) continue;
    if (walked) return Outside::kWalked;
    if (!activity.registers) HookBlockingCalls(context_.threads);
    return activity.kind == ThreadActivity::kBlocked ? Outside::kNeedsSignal : Outside::kUnknown;
  }
  return Outside::kRunning;
}

SightingPtr ThreadViewer::AskRunning(Sighting sighting, const SightingPtr& previous) {
  if (const auto open = requests_.find(sighting.tid); open != requests_.end()) {
    if (!open->second.sighting->signalled) return open->second.sighting;
    // It is on its way to our handler, and but for us would still be blocked.
    if (sighting.cpu_ns - open->second.first_cpu_ns < kReturnToWait) return open->second.sighting;
    Close(sighting.tid, stacks_.Unsampled(kNoSignalFrame));
  }
  Request* const request = Open(sighting);
  if (request == nullptr) return Unsampled(std::move(sighting), kNoSignalFrame);
  if (previous != nullptr && previous->state == ThreadState::kRunning) request->earlier = previous;
  request->timer.Arm(1, 0);
  return request->sighting;
}

SightingPtr ThreadViewer::AskBlocked(const ThreadRecord& thread, Sighting sighting) {
  if (const auto open = requests_.find(sighting.tid); open != requests_.end()) {
    if (open->second.sighting->signalled) return open->second.sighting;
    Close(sighting.tid, stacks_.Unsampled(kNoSignalFrame));
  }
  sighting.signalled = true;
  const Request* const request = Open(sighting);
  if (request == nullptr) return Unsampled(std::move(sighting), kNoSignalFrame);
  SightingPtr asked = request->sighting;
  if (SignalOutsideBlockingCalls(thread, [&] { request->timer.Fire(); })) {
    signals_sent_.fetch_add(1);
  } else {
    Close(sighting.tid, stacks_.Unsampled(kNoAccessFrame));
  }
  return asked;
}

ThreadViewer::Request* ThreadViewer::Open(const Sighting& sighting) {
  if (catcher_ == nullptr) {
    catcher_ = std::make_unique<StackCatcher>(context_, purpose_);
    if (const Status status = catcher_->Start(signal_); !status.ok()) {
      context_.log.Warn(absl::StrCat("running threads show as [unsampled]: ", status.message()));
    }
  }
  Request request{std::make_shared<Sighting>(sighting), {}, sighting.cpu_ns, MonotonicNanos()};
  if (!catcher_->CreateTimer(sighting.tid, request.timer)) return nullptr;
  return &requests_.try_emplace(sighting.tid, std::move(request)).first.value();
}

void ThreadViewer::Close(pid_t tid, std::shared_ptr<const KeptStack> stack) {
  const auto open = requests_.find(tid);
  Request request = std::move(open.value());
  requests_.erase(open);
  request.timer.Delete();
  request.sighting->stack = std::move(stack);
  for (const RawSample& sample : request.samples) Record(*request.sighting, sample);
}

void ThreadViewer::Record(const Sighting& sighting, RawSample sample) {
  sample.state = sighting.state;
  sample.work = sighting.work;
  if (sighting.stack != nullptr) {
    return context_.recorder.Record(sample, sighting.tid,
                                    [&](FrameList& frames) { sighting.stack->CopyTo(frames); });
  }
  std::vector<RawSample>& waiting = requests_.at(sighting.tid).samples;
  const auto alike = std::find_if(waiting.begin(), waiting.end(), [&](const RawSample& other) {
    return other.kind == sample.kind &&
           (sample.kind == EventKind::kWall || waiting.size() >= kMaxWaitingSamples);
  });
  if (alike == waiting.end()) return waiting.push_back(sample);
  alike->weight += sample.weight;
  alike->count += sample.count;
  alike->time_ns = sample.time_ns;
}

void ThreadViewer::Hurry(const Sighting& sighting) {
  if (sighting.stack == nullptr) requests_.at(sighting.tid).hurried = true;
}

void ThreadViewer::CollectCaught() {
  const bool complete =
      catcher_->Collect([&](pid_t tid, int64_t cpu_ns, const Work& work, const FrameList& frames) {
        const auto open = requests_.find(tid);
        if (open == requests_.end()) return;
        open->second.sighting->cpu_ns = cpu_ns;
        open->second.sighting->work = work;
        Close(tid, stacks_.Keep(frames));
      });
  if (complete) return;
  for (const auto& [tid, request] : requests_) {
    if (!request.sighting->signalled) {
      request.timer.Arm(1, 0);
    } else if (const ThreadRecord* const thread = context_.threads.Of(tid)) {
      const CpuTimer& timer = request.timer;
      signals_sent_.fetch_add(SignalOutsideBlockingCalls(*thread, [&] { timer.Fire(); }) ? 1 : 0);
    }
  }
}

std::shared_ptr<const KeptStack> ThreadViewer::EarlierOr(const Request& request,
                                                         const char* literal) {
  if (request.earlier == nullptr || request.earlier->stack == nullptr)
    return stacks_.Unsampled(literal);
  request.sighting->work = request.earlier->work;
  return request.earlier->stack;
}

// Null if the real stack may yet come.
std::shared_ptr<const KeptStack> ThreadViewer::StandInFor(const Request& request) {
  const ThreadRecord* const thread = context_.threads.Of(request.sighting->tid);
  const int64_t cpu_ns = CpuClockOf(request.sighting->tid);
  if (cpu_ns < 0) return EarlierOr(request, kThreadEndedFrame);
  if (request.sighting->signalled) {
    const bool is_late = MonotonicNanos() - request.asked_ns > kSecond / 2;
    return is_late ? stacks_.Unsampled(kNoSignalFrame) : nullptr;
  }
  if (cpu_ns - request.first_cpu_ns > kTicksUntilDeaf * tick_ns_) {
    return stacks_.Unsampled(kNoSignalFrame);
  }
  // No tick found it on a CPU, so it mostly queued for one, which it does on leaving a wait.
  FrameList frames = Scratch();
  Sighting now{.cpu_ns = cpu_ns};
  const bool waits_again = thread != nullptr && FaultsAreGuarded() &&
                           frames.Add(RawFrame::Synthetic("[between waits]")) &&
                           WalkFromOutside(*thread, now, frames) == Outside::kWalked;
  if (!waits_again) return nullptr;
  request.sighting->work = now.work;
  return stacks_.Keep(frames);
}

void ThreadViewer::SettleOverdue(absl::FunctionRef<bool(const Request&)> is_overdue) {
  std::vector<std::pair<pid_t, std::shared_ptr<const KeptStack>>> stand_ins;
  for (const auto& [tid, request] : requests_) {
    if (!is_overdue(request)) continue;
    if (auto stack = StandInFor(request)) stand_ins.emplace_back(tid, std::move(stack));
  }
  if (stand_ins.empty()) return;
  CollectCaught();
  for (auto& [tid, stack] : stand_ins) {
    if (requests_.contains(tid)) Close(tid, std::move(stack));
  }
}

int64_t ThreadViewer::Tend(int64_t now_ns) {
  if (requests_.empty()) return INT64_MAX;
  CollectCaught();
  SettleOverdue([&](const Request& request) {
    return request.hurried && now_ns - request.asked_ns >= kHurriedWait;
  });
  int64_t next_ns = INT64_MAX;
  for (const auto& [tid, request] : requests_) {
    // Samples are timed when they are collected, and most answers come within a tick.
    const int64_t usual_ns = request.asked_ns + 2 * tick_ns_;
    const int64_t later_ns = now_ns + (request.hurried ? kHurriedWait : kCollectPeriod);
    next_ns = std::min(next_ns, usual_ns > now_ns ? usual_ns + tick_ns_ : later_ns);
  }
  return next_ns;
}

void ThreadViewer::Flush() {
  if (!requests_.empty()) CollectCaught();
  SettleOverdue([](const Request&) { return true; });
  stacks_.Sweep();
  if (MonotonicNanos() >= silent_until_ns_) ReportHostsSignals();
}

void ThreadViewer::ReportHostsSignals() {
  if (CheckForLostFaultGuard()) {
    context_.log.Warn(
        "the program has taken over SIGSEGV or SIGBUS with a system call of its own, so stacks "
        "cannot be walked safely, and all threads show as [unsampled]");
  }
  if (SignalsKeptFromSignalfds() != 0 && !std::exchange(warned_of_signalfd_, true)) {
    std::string numbers;
    for (int signo = 1; signo <= 64; ++signo) {
      if ((SignalsKeptFromSignalfds() & SetOf(signo)) == 0) continue;
      absl::StrAppend(&numbers, numbers.empty() ? "" : " and ", signo);
    }
    context_.log.Warn(
        absl::StrCat("the program's signalfd for all signals leaves out ", numbers,
                     ", which the profiler sends; signal= and event=ctimer use others"));
  }
}

void ThreadViewer::Stop() {
  if (!requests_.empty()) CollectCaught();
  while (!requests_.empty()) {
    const auto& [tid, request] = *requests_.begin();
    Close(tid, EarlierOr(request, "[unsampled: recording ended first]"));
  }
  catcher_.reset();
}

}  // namespace prof
