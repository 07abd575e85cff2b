#include "engines/wall/wall_engine.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <bit>
#include <tuple>
#include <utility>

#include "base/clock.h"
#include "base/random.h"
#include "engines/probe/thread_viewer.h"
#include "engines/probe/unsampled_threads.h"
#include "engines/wall/sample_times.h"
#include "engines/wall/thread_lives.h"
#include "engines/wall/thread_selection.h"
#include "engines/wall/virtual_sampler.h"
#include "engines/window/windowed_samples.h"
#include "host/blocking_calls.h"
#include "host/proc_files.h"
#include "host/signal_stack.h"

// Each thread owes one sample for every sample time in its life, and pays with the stack at which
// it was last seen. A round lasts from one Flush() to the next. In it, a lively thread is looked at
// every time. A dormant one is looked at once, at a random time, which stands for the whole round.
// Who is dormant depends only on earlier rounds, so that estimate has no bias.
//
// At a lowered rate, lively threads are looked at less often. Beyond that the threads take turns:
// in each round only some owe samples, and these count for the others too.

namespace prof {
namespace {

constexpr int64_t kUsualRound = kSecond;
// The lively threads are those that ran in the last round, and the most recent of the others.
constexpr size_t kMostLivelyThatRan = 512;
constexpr size_t kMoreLively = 64;
// Reading a name costs more than all else that an idle thread needs, and only others can change it.
constexpr int64_t kRoundsPerIdleName = 32;
constexpr uint32_t kMostWallSlowdown = 1 << 12;

struct Watched {
  pid_t tid = 0;
  bool selected = false;
  bool exists = true;
  int64_t born = 0;
  int64_t paid = 0;     // The last sample that has been recorded, or passed over.
  int64_t seen_at = 0;  // The last sample that `seen` stands for.
  int64_t next_look = 0;
  bool dormant = false;
  int64_t stands_for = 1;  // Threads, in this round; 0 if it is not its turn.
  SightingPtr seen;
  int64_t had_stack_at = 0;  // The last sample that is known to have one.
  bool reported = false;     // As unsampled.

  int64_t ran_in_round = 0;
  int64_t round_cpu_ns = 0;  // Its clock when the round began.

  int64_t named_at = 0;
  int64_t named_cpu_ns = -1;
};

class WallEngine final : public Engine {
 public:
  WallEngine(const WallSettings& settings, ThreadSelection selection, const EngineContext& context)
      : interval_ns_(settings.interval_ns),
        blocked_only_(settings.blocked_only),
        samples_per_round_(std::max<int64_t>(kUsualRound / interval_ns_, 1)),
        selection_(std::move(selection)),
        context_(context),
        viewer_(context.viewer),
        random_(context.seed),
        times_(MonotonicNanos(), interval_ns_, random_.Next()) {}

  EngineInfo info() const override {
    const uint64_t signals = viewer_.signals_sent();
    return {EventKind::kWall, "probe", static_cast<uint64_t>(interval_ns_),
            signals == 0 ? "" : absl::StrCat("waits interrupted by a signal: ", signals)};
  }

  Status Start() override {
    ProvideSignalStacks();
    HookBlockingCallsBeforeSetuid(context_.threads);
    context_.threads.AddObserver(lives_);
    virtual_.Start();
    return OkStatus();
  }

  int64_t Tend(int64_t now_ns) override {
    if (const int64_t due = times_.DueBy(now_ns); due > due_ && due >= next_visit_) LookAround(due);
    unsampled_.Tend(now_ns);
    return times_.TimeOf(std::max(due_ + 1, next_visit_));
  }

  uint32_t most_slowdown() const override { return kMostWallSlowdown; }
  void SlowDown(uint32_t factor) override {
    const auto longest = static_cast<int64_t>(std::bit_floor<uint64_t>(samples_per_round_));
    mean_gap_ = std::clamp<int64_t>(longest / 2, 1, factor);
    wanted_turns_ = factor / mean_gap_;
    virtual_.SlowDown(factor);
  }

  void Flush(int64_t now_ns) override {
    // A round that is cut short must not pass anyone over.
    for (Watched& thread : watched_) {
      if (thread.dormant && thread.next_look != INT64_MAX) thread.next_look = 0;
    }
    LookAround(times_.DueBy(now_ns));
    for (uint32_t index = 0; index < watched_.size(); ++index) PayForRound(index);
    windowed_.Forget();
    BeginRound();
    if (viewer_.caused_eintr() && !std::exchange(warned_of_signals_, true)) {
      context_.log.Warn(
          "wall: some blocked threads can be reached only by a signal, once for each wait, which "
          "has ended a system call with EINTR; filter= can leave them out");
    }
  }

  void Stop() override {
    virtual_.Stop();
    context_.threads.RemoveObserver(lives_);
    for (Watched& thread : watched_) NoteIfUnsampled(thread);
    unsampled_.Finish();
  }

 private:
  void LookAround(int64_t due) {
    due_ = due;
    const bool is_in_window = windowed_.Look(due);
    if (due >= next_visit_)
      next_visit_ = due + 1 + static_cast<int64_t>(random_.Next() % (2 * mean_gap_ - 1));
    SettleEnded();
    watched_.resize(context_.threads.index_limit());
    for (uint32_t index = 0; index < watched_.size(); ++index) {
      if (watched_[index].tid != lives_.TidAt(index)) Adopt(index);
      Watched& thread = watched_[index];
      if (!is_in_window || thread.tid == 0 || thread.stands_for == 0 || thread.seen_at >= due_ ||
          thread.next_look > due_)
        continue;
      Look(thread, context_.threads.At(index));
      thread.next_look = thread.dormant ? INT64_MAX : next_visit_;
    }
  }

  void Adopt(uint32_t index) {
    const ThreadLives::Life life = lives_.At(index);
    SettleEnded();
    Pay(watched_[index], watched_[index].seen_at);
    watched_[index] = {};
    // Its end is reported only once it owns a sample, and may have been just now.
    if (life.tid != 0 && life.born < due_ && lives_.TidAt(index) == life.tid) {
      watched_[index] = Begin(life);
    }
  }

  int64_t StandsFor(uint32_t index) const { return index % turns_ == whose_turn_ ? turns_ : 0; }

  Watched Begin(const ThreadLives::Life& life) const {
    return {.tid = life.tid,
            .selected = selection_.HasId(life.tid),
            .born = life.born,
            .paid = life.born,
            .seen_at = life.born,
            .stands_for = StandsFor(life.index),
            .had_stack_at = life.born,
            .ran_in_round = round_};
  }

  void SettleEnded() {
    for (const ThreadLives::Life& life : lives_.TakeEnded()) {
      const bool known = life.index < watched_.size() && watched_[life.index].tid == life.tid;
      Watched thread = known ? std::exchange(watched_[life.index], {}) : Begin(life);
      if (!known && !thread.selected) thread.selected = HasWantedName(life.tid, "");
      const int64_t unpaid = windowed_.Between(thread.paid, life.ended) * thread.stands_for;
      if (thread.seen == nullptr && !blocked_only_ && thread.selected && thread.exists &&
          unpaid > 0) {
        context_.recorder.Record(SampleOf(unpaid, life.ended), life.tid,
                                 [](FrameList& frames) { frames.EndBroken(kThreadEndedFrame); });
      }
      Pay(thread, life.ended);
    }
  }

  // A stray sample without a stack is no cause for a warning.
  void NoteIfUnsampled(Watched& thread) {
    if (thread.reported || thread.seen == nullptr || thread.seen->stack == nullptr) return;
    const std::vector<RawFrame>& frames = thread.seen->stack->frames;
    const auto* const frame = frames.empty() ? nullptr : reinterpret_cast<char*>(frames[0].address);
    if (frame != kNoSignalFrame && frame != kNoAccessFrame) {
      thread.had_stack_at = thread.seen_at;
    } else if ((thread.seen_at - thread.had_stack_at) * interval_ns_ >= kUsualRound / 2) {
      thread.reported = true;
      unsampled_.Add(thread.tid, frame == kNoSignalFrame ? UnsampledThreads::kNoSignal
                                                         : UnsampledThreads::kNoAccess);
    }
  }

  void Look(Watched& thread, ThreadRecord& record) {
    NoteIfUnsampled(thread);
    if (selection_.uses_names() && !selection_.HasId(thread.tid)) ReviewName(thread);
    if (selection_.takes_chosen() && !selection_.HasId(thread.tid) &&
        (record.is_chosen.load() || !selection_.uses_names()))
      thread.selected = record.is_chosen.load();
    SightingPtr seen;
    if (thread.selected) {
      seen =
          viewer_.Look(record, thread.seen, {.running_stack = !blocked_only_, .may_signal = true});
      if (record.tid.load() != thread.tid) return;  // SettleEnded() will hear of it.
      thread.exists = seen != nullptr;
    }
    if (seen != thread.seen) {
      Pay(thread, thread.seen_at);
      if (thread.seen == nullptr) record.NoteSampled();
      thread.seen = std::move(seen);
      thread.ran_in_round = round_;
    }
    thread.seen_at = due_;
    const bool is_waiting = thread.seen != nullptr && thread.seen->state == ThreadState::kBlocked;
    if (!is_waiting) Pay(thread, due_);
  }

  // Often while the thread is young, since that is when most get their names.
  void ReviewName(Watched& thread) {
    const int64_t since = due_ - thread.named_at;
    const bool is_first = thread.named_cpu_ns < 0;
    const bool is_young = thread.named_at - thread.born < samples_per_round_;
    if (!is_first && since < std::min(thread.named_at - thread.born, samples_per_round_)) return;
    const int64_t cpu_ns = std::max<int64_t>(ReadClock(ThreadCpuClock(thread.tid)), 0);
    if (std::exchange(thread.named_cpu_ns, cpu_ns) == cpu_ns && !is_young &&
        since < kRoundsPerIdleName * samples_per_round_) {
      return;
    }
    thread.named_at = due_;
    if (const std::optional<std::string> name = ReadThreadFile(thread.tid, "comm")) {
      thread.selected = HasWantedName(thread.tid, absl::StripSuffix(*name, "\n"));
    }
  }

  bool HasWantedName(pid_t tid, absl::string_view os_name) const {
    if (!selection_.uses_names()) return false;
    const ThreadNames names = context_.threads.Describe(tid);
    return selection_.HasName(os_name.empty() ? names.os_name : os_name) ||
           selection_.HasName(names.java_name);
  }

  RawSample SampleOf(int64_t count, int64_t last) const {
    return {.time_ns = times_.TimeOf(windowed_.LastThatCounts(last)),
            .weight = static_cast<uint64_t>(count * interval_ns_),
            .count = static_cast<uint32_t>(count),
            .kind = EventKind::kWall,
            .is_in_window = true};
  }

  void Pay(Watched& thread, int64_t up_to) {
    if (up_to <= thread.paid) return;
    const int64_t count =
        windowed_.Between(std::exchange(thread.paid, up_to), up_to) * thread.stands_for;
    if (thread.seen == nullptr || count == 0) return;
    if (blocked_only_ && thread.seen->state != ThreadState::kBlocked) return;
    viewer_.Record(*thread.seen, SampleOf(count, up_to));
  }

  void PayForRound(uint32_t index) {
    Watched& thread = watched_[index];
    if (thread.tid == 0) return;
    std::atomic<bool>& name_wanted = context_.threads.At(index).name_wanted;
    const bool keeps_name = thread.ran_in_round < round_ && !name_wanted.load() &&
                            (round_ + index) % kRoundsPerIdleName != 0;
    thread.seen_at = std::max(thread.seen_at, due_);
    Pay(thread, due_);
    if (keeps_name) name_wanted.store(false);
  }

  void BeginRound() {
    using Rank = std::tuple<int64_t, int64_t, Watched*>;  // The least are the most lively.
    std::vector<Rank> ranks;
    size_t ran = 0;
    const int64_t last_round = round_++;
    turns_ = std::clamp<int64_t>(std::ssize(watched_), 1, wanted_turns_);
    whose_turn_ = static_cast<int64_t>(random_.Next() % turns_);
    for (uint32_t index = 0; index < watched_.size(); ++index) {
      Watched& thread = watched_[index];
      thread.dormant = false;
      thread.next_look = 0;
      thread.stands_for = StandsFor(index);
      if (thread.tid == 0 || thread.stands_for == 0) continue;
      const int64_t cpu_ns = thread.seen != nullptr ? thread.seen->cpu_ns : 0;
      const int64_t used_ns = cpu_ns - std::exchange(thread.round_cpu_ns, cpu_ns);
      // One that is not selected needs a look only to see whether it has been renamed.
      if (!thread.selected && !selection_.takes_chosen() &&
          due_ - thread.born >= samples_per_round_) {
        MakeDormant(thread);
        continue;
      }
      ranks.emplace_back(-thread.ran_in_round, -used_ns, &thread);
      if (thread.ran_in_round > last_round - turns_) ++ran;
    }
    const size_t lively = std::min(ranks.size(), std::min(ran, kMostLivelyThatRan) + kMoreLively);
    const auto first_dormant = ranks.begin() + static_cast<ptrdiff_t>(lively);
    std::nth_element(ranks.begin(), first_dormant, ranks.end());
    std::for_each(first_dormant, ranks.end(),
                  [&](const Rank& rank) { MakeDormant(*std::get<Watched*>(rank)); });
  }

  void MakeDormant(Watched& thread) {
    thread.dormant = true;
    thread.next_look = due_ + 1 + static_cast<int64_t>(random_.Next() % samples_per_round_);
  }

  const int64_t interval_ns_;
  const bool blocked_only_;
  const int64_t samples_per_round_;
  const ThreadSelection selection_;
  const EngineContext& context_;
  ThreadViewer& viewer_;
  Random random_;
  const SampleTimes times_;
  WindowedSamples windowed_{context_.recorder.gate(), interval_ns_};
  ThreadLives lives_{times_};
  VirtualSampler virtual_{context_, times_, selection_, interval_ns_, blocked_only_};
  UnsampledThreads unsampled_{"wall", context_};
  std::vector<Watched> watched_;  // By thread index.
  int64_t due_ = 0;
  int64_t round_ = 0;
  int64_t next_visit_ = 0;  // The sample at which lively threads are next looked at.
  int64_t mean_gap_ = 1;
  int64_t turns_ = 1;  // A thread has one in so many rounds, on average.
  int64_t whose_turn_ = 0;
  int64_t wanted_turns_ = 1;
  bool warned_of_signals_ = false;
};

}  // namespace

StatusOr<std::unique_ptr<Engine>> MakeWallEngine(const WallSettings& settings,
                                                 const EngineContext& context) {
  StatusOr<ThreadSelection> selection = ThreadSelection::Parse(settings.threads);
  if (!selection.ok()) return selection.status();
  return std::unique_ptr<Engine>(new WallEngine(settings, *std::move(selection), context));
}

}  // namespace prof
