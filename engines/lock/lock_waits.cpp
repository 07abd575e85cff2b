#include "engines/lock/lock_waits.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>

#include "base/clock.h"
#include "base/mapped_array.h"
#include "base/random.h"
#include "engines/lock/holder_sampler.h"

namespace prof {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;

// A younger wait would probably be over before its holder could be sampled.
constexpr int64_t kLastingNs = 500 * kMicrosecond;
// The mean time between the monitor's looks lies between these.
constexpr int64_t kFastPeriodNs = 2 * kMillisecond;
constexpr int64_t kSlowPeriodNs = 20 * kMillisecond;
constexpr int64_t kLooksPerWait = 16;
// Each holder sampled puts off the next look, so many contended locks cost no more than a few.
constexpr int64_t kPausePerHolderNs = kMillisecond;
// How long a wait shapes the monitor's pace after it has ended.
constexpr int64_t kMemoryNs = kSecond;
// A holder that was last seen longer ago than this is not blamed.
constexpr int64_t kSightingLifeNs = 2 * kSlowPeriodNs;
// Stackless holder samples say little, so they are thinned to at least this weight.
constexpr int64_t kLeastRestNs = 100 * kMicrosecond;
// At a lowered rate the monitor looks less often, but no less often than this.
constexpr int64_t kSlowestPeriodNs = 500 * kMillisecond;

// The latest changes of holder that waiters saw, for the locks whose addresses hash alike.
class alignas(64) Handovers {
 public:
  void Note(uint64_t lock_hash, pid_t holder, int64_t now_ns) noexcept {
    const uint32_t who = Tag(lock_hash) | (static_cast<uint32_t>(holder) & kTidMask);
    const uint64_t newest = ring_[count_.load(kRelaxed) % ring_.size()].load(kRelaxed);
    if (static_cast<uint32_t>(newest) == who) return;
    ring_[(count_.fetch_add(1, kRelaxed) + 1) % ring_.size()].store(
        uint64_t{Ticks(now_ns)} << 32 | who, kRelaxed);
  }

  // Who was last seen with the lock before `when_ns`, given that `holder` was at `seen_ns`.
  pid_t HolderAt(uint64_t lock_hash, int64_t now_ns, int64_t when_ns, pid_t holder,
                 int64_t seen_ns) const noexcept {
    if (when_ns - seen_ns > kSightingLifeNs) {
      holder = 0;
      seen_ns = when_ns - kSightingLifeNs;
    }
    const uint64_t newest = count_.load(kRelaxed);
    for (uint64_t back = 0; back < ring_.size(); ++back) {
      if (back == newest) return holder;
      const uint64_t entry = ring_[(newest - back) % ring_.size()].load(kRelaxed);
      const auto ticks = static_cast<uint32_t>(entry >> 32);
      const auto who = static_cast<uint32_t>(entry);
      // The ticks wrap round, so an entry that seems to be far ahead is an old one.
      const uint32_t since_seen = ticks - Ticks(seen_ns);
      if (since_seen > Ticks(now_ns + kSecond) - Ticks(seen_ns)) return holder;
      if (since_seen <= Ticks(when_ns) - Ticks(seen_ns) && (who & ~kTidMask) == Tag(lock_hash)) {
        return static_cast<pid_t>(who & kTidMask);
      }
    }
    return 0;  // The ring does not reach back that far.
  }

 private:
  static constexpr uint32_t kTidMask = (1 << 22) - 1;  // The kernel's limit.
  static constexpr int64_t kTickNs = 64;

  static uint32_t Tag(uint64_t lock_hash) noexcept {
    return static_cast<uint32_t>(lock_hash) & ~kTidMask;
  }
  static uint32_t Ticks(int64_t ns) noexcept { return static_cast<uint32_t>(ns / kTickNs); }

  std::atomic<uint64_t> count_;
  std::array<std::atomic<uint64_t>, 15> ring_;  // Each is the time, the lock's tag and the holder.
};

struct alignas(64) Slot {
  // The wait is accounted for up to here; 0 if there is none. The monitor advances it, and the
  // waiter clears it, so each nanosecond goes to exactly one of them.
  std::atomic<int64_t> charged_until_ns;
  std::atomic<int64_t> start_ns;
  std::atomic<uintptr_t> address;
  std::atomic<LockWaits::FindHolder> find_holder;
  std::atomic<uintptr_t> cookie;
  std::atomic<pid_t> waiter;
  std::atomic<pid_t> holder;  // When last looked at.
};

// The waits in progress. Threads start their search in different groups, to share few cache lines.
class WaitTable {
 public:
  static constexpr uint32_t kFull = UINT32_MAX;

  uint32_t Take(pid_t waiter) noexcept {
    for (uint32_t i = 0; i < kGroups; ++i) {
      const uint32_t group = (waiter + i) % kGroups;
      std::atomic<uint64_t>& taken = groups_[group].taken;
      for (uint64_t bits = taken.load(kRelaxed); bits != UINT64_MAX;) {
        const int free = std::countr_one(bits);
        if (taken.compare_exchange_weak(bits, bits | uint64_t{1} << free)) return group * 64 + free;
      }
    }
    return kFull;
  }

  void Release(uint32_t index) noexcept {
    groups_[index / 64].taken.fetch_and(~(uint64_t{1} << index % 64));
  }

  Slot& operator[](uint32_t index) const noexcept { return slots_[index]; }

  void ForEachTaken(absl::FunctionRef<void(Slot&)> visit) const {
    for (uint32_t group = 0; group < kGroups; ++group) {
      for (uint64_t bits = groups_[group].taken.load(); bits != 0; bits &= bits - 1) {
        visit(slots_[group * 64 + std::countr_zero(bits)]);
      }
    }
  }

  bool empty() const {
    return std::all_of(groups_.data(), groups_.data() + kGroups,
                       [](const Group& group) { return group.taken.load() == 0; });
  }

 private:
  static constexpr uint32_t kGroups = LockWaits::kCapacity / 64;
  struct alignas(64) Group {
    std::atomic<uint64_t> taken;
  };

  MappedArray<Group> groups_{kGroups};
  MappedArray<Slot> slots_{LockWaits::kCapacity};
};

uint64_t HashOf(uintptr_t address) noexcept { return Random(address).Next(); }

}  // namespace

struct LockWaits::State {
  State(EventKind kind_in, int64_t threshold_in, const EngineContext& context_in)
      : kind(kind_in), threshold_ns(threshold_in), context(context_in), jitter(context_in.seed) {}

  Handovers& HandoversOf(uint64_t lock_hash) const noexcept {
    return handovers[lock_hash % handovers.size()];
  }

  std::optional<RawSample> SampleOf(BriefWait::Outcome outcome, uintptr_t address,
                                    pid_t holder) const noexcept {
    if (outcome.weight == 0) return std::nullopt;
    return RawSample{.weight = static_cast<uint64_t>(outcome.weight),
                     .size = static_cast<uint64_t>(outcome.length_ns),
                     .address = address,
                     .holder_tid = static_cast<uint32_t>(holder),
                     .kind = kind};
  }

  // Takes the time since each lasting wait was last charged. Returns the age of the youngest.
  int64_t CollectCharges(int64_t now_ns) {
    int64_t youngest_ns = INT64_MAX;
    table.ForEachTaken([&](Slot& slot) {
      int64_t from_ns = slot.charged_until_ns.load();
      const int64_t age_ns = now_ns - slot.start_ns.load(kRelaxed);
      if (from_ns == 0 || age_ns < kLastingNs) return;
      const pid_t waiter = slot.waiter.load(kRelaxed);
      // A thread that was cancelled in its wait never ends it. A Java wait can outlive its carrier.
      if (kind == EventKind::kNativeLock && context.threads.Of(waiter) == nullptr) return;
      youngest_ns = std::min(youngest_ns, age_ns);
      const uintptr_t address = slot.address.load(kRelaxed);
      const FindHolder find_holder = slot.find_holder.load(kRelaxed);
      const uintptr_t cookie = slot.cookie.load(kRelaxed);
      std::atomic_thread_fence(std::memory_order_acquire);
      if (slot.charged_until_ns.load() != from_ns) return;  // They may be of two different waits.
      const pid_t holder = find_holder(cookie);
      pid_t previous = slot.holder.load(kRelaxed);
      // The waiter has just got the lock, unless it has been waiting for itself all along.
      if (holder == waiter && holder != previous) return;
      if (!slot.charged_until_ns.compare_exchange_strong(from_ns, now_ns)) return;
      const bool continues = holder == previous && from_ns != now_ns - age_ns;
      slot.holder.compare_exchange_strong(previous, holder);
      holders.Add({holder, address, now_ns - from_ns, continues, find_holder, cookie});
    });
    return youngest_ns;
  }

  // The mean time to the next look, or 0 to sleep until a wait begins.
  int64_t Look(int64_t now_ns) {
    holders.Open(now_ns);
    int64_t shortest_ns = CollectCharges(now_ns);
    const int64_t probed = holders.Close();
    if (begun.exchange(false)) last_begun_ns = now_ns;
    if (const int64_t length_ns = lasted_ns.exchange(0)) {
      recent_length_ns = length_ns;
      last_lasted_ns = now_ns;
    }
    const bool waits_last = now_ns - last_lasted_ns < kMemoryNs;
    if (waits_last) shortest_ns = std::min(shortest_ns, recent_length_ns);
    // Lasting waits are worth a wake-up each. Short ones are not, so the monitor lingers for them.
    if ((waits_last || now_ns - last_begun_ns >= kMemoryNs) && table.empty()) {
      watching.store(false);
      if (table.empty()) return 0;
      watching.store(true);
    }
    const int64_t period_ns =
        std::max(std::clamp(shortest_ns / kLooksPerWait, kFastPeriodNs, kSlowPeriodNs),
                 probed * kPausePerHolderNs);
    return Lowered(period_ns);
  }

  int64_t Lowered(int64_t period_ns) const {
    return std::max(period_ns, std::min(period_ns * slowdown.load(), kSlowestPeriodNs));
  }

  const EventKind kind;
  const int64_t threshold_ns;
  std::atomic<uint32_t> slowdown{1};
  std::atomic<int64_t> raised_threshold_ns{0};
  const EngineContext context;
  WaitTable table;
  MappedArray<Handovers> handovers{256};
  HolderSampler holders{HolderKindOf(kind), context};

  // From waiters to the monitor.
  std::atomic<bool> watching{false};  // The monitor will look again without being woken.
  std::atomic<bool> begun{false};
  std::atomic<int64_t> lasted_ns{0};  // The length of the latest lasting wait to end.

  // The monitor's own.
  Random jitter;
  int64_t next_look_ns = INT64_MAX;
  int64_t last_begun_ns = -kMemoryNs;
  int64_t last_lasted_ns = -kMemoryNs;
  int64_t recent_length_ns = 0;
};

LockWaits::LockWaits(EventKind kind, int64_t threshold_ns, const EngineContext& context)
    : state_(std::make_unique<State>(kind, threshold_ns, context)) {}

LockWaits::~LockWaits() = default;

LockWaits::Wait LockWaits::Begin(uintptr_t address, FindHolder find_holder,
                                 uintptr_t cookie) noexcept {
  State& state = *state_;
  const int64_t now_ns = MonotonicNanos();
  const pid_t waiter = CurrentTid();
  const Wait wait{now_ns, address, find_holder(cookie), state.table.Take(waiter),
                  std::max(state.threshold_ns, raised_threshold_ns())};
  if (wait.slot == WaitTable::kFull) return wait;

  Slot& slot = state.table[wait.slot];
  std::atomic_thread_fence(std::memory_order_release);
  slot.start_ns.store(now_ns, kRelaxed);
  slot.address.store(address, kRelaxed);
  slot.find_holder.store(find_holder, kRelaxed);
  slot.cookie.store(cookie, kRelaxed);
  slot.waiter.store(waiter, kRelaxed);
  slot.holder.store(wait.holder, kRelaxed);
  slot.charged_until_ns.store(now_ns, std::memory_order_release);

  const uint64_t lock_hash = HashOf(address);
  state.HandoversOf(lock_hash).Note(lock_hash, wait.holder, now_ns);
  if (!state.begun.load(kRelaxed)) state.begun.store(true, kRelaxed);
  if (!state.watching.load() && !state.watching.exchange(true)) state.context.monitor.Signal();
  return wait;
}

std::optional<LockWaits::Wait> LockWaits::BeginIfBrief(uintptr_t address) const noexcept {
  const std::optional<BriefWait> brief = BriefWait::Begin(raised_threshold_ns());
  if (!brief) return std::nullopt;
  return Wait{.start_ns = brief->start_ns,
              .address = address,
              .threshold_ns = brief->threshold_ns,
              .is_brief = true};
}

std::optional<RawSample> LockWaits::End(const Wait& wait) noexcept {
  if (wait.is_brief) return End(BriefWait{wait.start_ns, wait.threshold_ns}.End(), wait.address);
  State& state = *state_;
  const uint64_t lock_hash = HashOf(wait.address);
  Handovers& handovers = state.HandoversOf(lock_hash);
  int64_t rest_from_ns = wait.start_ns;
  pid_t last_holder = wait.holder;
  pid_t next_holder = 0;
  if (wait.slot != WaitTable::kFull) {
    Slot& slot = state.table[wait.slot];
    rest_from_ns = slot.charged_until_ns.exchange(0);
    last_holder = slot.holder.load(kRelaxed);
    next_holder = slot.find_holder.load(kRelaxed)(slot.cookie.load(kRelaxed));
    state.table.Release(wait.slot);
  }
  const int64_t now_ns = MonotonicNanos();
  const int64_t length_ns = now_ns - wait.start_ns;
  NoteWait(now_ns, length_ns);
  if (length_ns >= kLastingNs) state.lasted_ns.store(length_ns, kRelaxed);

  // The rest goes to whoever held the lock at a random moment of it.
  Random random(state.context.seed ^ lock_hash ^ now_ns);
  const int64_t rest_ns = now_ns - rest_from_ns;
  const double draw = random.Fraction();
  if (const int64_t weight =
          SampledWeight(rest_ns, std::max(wait.threshold_ns, kLeastRestNs), draw)) {
    const int64_t when_ns = rest_from_ns + static_cast<int64_t>(random.Next() % rest_ns);
    state.holders.RecordStackless(
        handovers.HolderAt(lock_hash, now_ns, when_ns, last_holder, rest_from_ns), wait.address,
        weight);
  }
  handovers.Note(lock_hash, next_holder, now_ns);

  return state.SampleOf({length_ns, SampledWeight(length_ns, wait.threshold_ns, draw)},
                        wait.address, wait.holder);
}

std::optional<RawSample> LockWaits::End(BriefWait::Outcome outcome, uintptr_t address) noexcept {
  if (outcome.weight != 0) state_->holders.RecordStackless(0, address, outcome.weight);
  return state_->SampleOf(outcome, address, 0);
}

int64_t LockWaits::raised_threshold_ns() const noexcept {
  return state_->raised_threshold_ns.load(kRelaxed);
}

// A stall of a second is always worth a sample.
uint32_t LockWaits::most_slowdown() const {
  return SlowdownUpTo(kSecond, std::max(state_->threshold_ns, kMicrosecond));
}

void LockWaits::SlowDown(uint32_t factor) {
  state_->slowdown.store(factor);
  state_->raised_threshold_ns.store(
      factor == 1 ? 0 : std::max(state_->threshold_ns, kMicrosecond) * factor);
}

int64_t LockWaits::Tend(int64_t now_ns) {
  State& state = *state_;
  int64_t period_ns = state.Lowered(kFastPeriodNs);
  if (state.next_look_ns == INT64_MAX) {
    if (!state.watching.load()) return INT64_MAX;
  } else if (now_ns < state.next_look_ns) {
    return state.next_look_ns;
  } else {
    // Other engines may have taken a while since `now_ns`.
    now_ns = std::max(now_ns, MonotonicNanos());
    period_ns = state.Look(now_ns);
  }
  // At random, so as not to keep step with a periodic holder.
  state.next_look_ns = period_ns == 0 ? INT64_MAX
                                      : now_ns + period_ns / 2 +
                                            static_cast<int64_t>(state.jitter.Next() % period_ns);
  return state.next_look_ns;
}

void LockWaits::Flush() { state_->holders.Flush(); }

}  // namespace prof
