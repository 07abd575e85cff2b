#include "engines/alloc/native_hooks.h"

#include <array>
#include <atomic>
#include <utility>
#include <vector>

#include "base/published.h"
#include "base/saved_errno.h"
#include "base/thread_local.h"
#include "engines/alloc/byte_countdown.h"
#include "host/fork.h"
#include "host/hooks.h"
#include "host/own_thread.h"

namespace prof {
namespace {

// Each of these functions takes at most four integers or pointers and returns at most one, all in
// registers. So one signature serves for all, and passes on whatever it does not understand.
using Word = uintptr_t;
using Function = Word(Word, Word, Word, Word);
using Arguments = std::array<Word, 4>;
using Sampler = Published<NativeSampler>::Borrow;

struct ThreadCountdown {
  uint64_t version = 0;  // For which the rest was set.
  ByteCountdown bytes;
  uint64_t interval = 0;
};

// What every call reads, on cache lines that no sample writes to.
struct alignas(64) ReadMostly {
  std::atomic<uint64_t> version{0};  // Changes after the sampler or its interval has.
  std::atomic<bool> sampling{false};
  std::array<Function*, kNativeFunctions.size()> originals{};
};

PROF_THREAD_LOCAL ThreadCountdown countdown;
constinit ReadMostly shared;
constinit BlockFilter block_filter;
PROF_WIPED_AT_FORK Published<NativeSampler> published;

[[gnu::always_inline]] inline uint64_t SizeOf(const NativeFunction& function,
                                              const Arguments& arguments) noexcept {
  uint64_t size = arguments[function.size_argument];
  if (function.count_argument != NativeFunction::kNone &&
      __builtin_mul_overflow(size, arguments[function.count_argument], &size)) {
    return UINT64_MAX;
  }
  return size;
}

constexpr bool Resizes(const NativeFunction& function) {
  return function.action == NativeFunction::kResize ||
         function.action == NativeFunction::kResizeInPlace;
}

// The block that a call yielded, or 0 if it failed.
Word BlockOf(const NativeFunction& function, const Arguments& arguments, Word result) noexcept {
  if (function.action == NativeFunction::kAllocateInto) {
    return static_cast<int>(result) == 0 ? *reinterpret_cast<const Word*>(arguments[0]) : 0;
  }
  if (function.action == NativeFunction::kResizeInPlace) {
    return result >= SizeOf(function, arguments) ? arguments[0] : 0;
  }
  return result;
}

// Counts an allocation, and gives the epoch for which to sample it, or 0.
[[gnu::noinline]] uint64_t Choose(uint64_t size) noexcept {
  const SavedErrno saved_errno;
  // Read first: a sampler that the borrow misses will then change it.
  const uint64_t version = shared.version.load();
  const bool has_changed = std::exchange(countdown.version, version) != version;
  const Sampler sampler(published);
  if (!sampler || OnOwnThread()) {
    countdown.bytes.Suspend();
    return 0;
  }
  // An exponential gap has no memory, so drawing it anew is fair.
  if (has_changed) {
    countdown.interval = sampler->interval();
    countdown.bytes.Start(countdown.interval, sampler->SeedForThread());
  }
  if (countdown.bytes.Passes(size)) return 0;
  // Even in a child, whose countdown after vfork is also its parent's.
  countdown.bytes.Rewind(countdown.interval);
  return sampler->InForkedChild() ? 0 : sampler->epoch();
}

[[gnu::noinline]] void RecordBlock(uint64_t epoch, Word block, uint64_t size,
                                   Function* function) noexcept {
  const SavedErrno saved_errno;
  const Sampler sampler(published);
  if (!sampler || sampler->epoch() != epoch) return;
  const auto spell = sampler->costs().InHook(EventKind::kNativeAlloc);
  sampler->RecordBlock(block, size, countdown.bytes.Weigh(size, countdown.interval),
                       reinterpret_cast<uintptr_t>(function));
}

[[gnu::noinline]] DetachedBlock Detach(Word block) noexcept {
  if (!block_filter.MayHold(block) || !shared.sampling.load()) return {};
  const Sampler sampler(published);
  return sampler ? sampler->Detach(block) : DetachedBlock{};
}

[[gnu::noinline]] void Settle(const DetachedBlock& block, bool freed) noexcept {
  if (block.address == 0) return;
  const SavedErrno saved_errno;
  const Sampler sampler(published);
  if (!sampler || sampler->epoch() != block.epoch) return;
  const auto spell = sampler->costs().InShortHook(EventKind::kNativeAlloc);
  if (freed) {
    sampler->RecordFree(block);
  } else {
    sampler->Reattach(block);
  }
}

// The host's exceptions and cancellations unwind through the functions from here on, and our
// private C++ runtime must take no part in that. So they are not noexcept and have no destructors
// to run, and they hold nothing during the real call, which may run a new-handler or never return.

[[gnu::noinline]] Word AllocateSlowly(Word a, Word b, Word c, Word d, size_t index) {
  const NativeFunction& function = kNativeFunctions[index];
  const Arguments arguments = {a, b, c, d};
  const uint64_t size = SizeOf(function, arguments);
  const DetachedBlock old = Resizes(function) ? Detach(a) : DetachedBlock{};
  const uint64_t epoch = Choose(size);

  const Word result = shared.originals[index](a, b, c, d);

  const Word block = BlockOf(function, arguments, result);
  Settle(old, /*freed=*/block != 0 || size == 0);  // realloc(p, 0) may free p and return null.
  if (epoch != 0 && block != 0) RecordBlock(epoch, block, size, shared.originals[index]);
  return result;
}

[[gnu::noinline]] void NoteFree(Word block) noexcept { Settle(Detach(block), /*freed=*/true); }

[[gnu::noinline]] Word FreeSlowly(Word a, Word b, Word c, Word d, size_t index) {
  NoteFree(a);
  return shared.originals[index](a, b, c, d);
}

template <size_t kIndex>
Word AllocatorHook(Word a, Word b, Word c, Word d) {
  constexpr NativeFunction kFunction = kNativeFunctions[kIndex];
  if constexpr (kFunction.action == NativeFunction::kFree) {
    if (block_filter.MayHold(a)) [[unlikely]] {
      return FreeSlowly(a, b, c, d, kIndex);
    }
  } else if ((Resizes(kFunction) && block_filter.MayHold(a)) ||
             countdown.version != shared.version.load(std::memory_order_relaxed) ||
             !countdown.bytes.Passes(SizeOf(kFunction, {a, b, c, d}))) [[unlikely]] {
    return AllocateSlowly(a, b, c, d, kIndex);
  }
  return shared.originals[kIndex](a, b, c, d);
}

template <size_t... kIndices>
constexpr std::array<Function*, sizeof...(kIndices)> AllHooks(
    std::index_sequence<kIndices...> /*indices*/) {
  return {AllocatorHook<kIndices>...};
}

Status Install(const AllocatorSurvey& survey) {
  static constexpr auto kHooks = AllHooks(std::make_index_sequence<kNativeFunctions.size()>());
  std::vector<Hook> hooks;
  for (size_t i = 0; i < kNativeFunctions.size(); ++i) {
    if (!survey.to_hook[i]) continue;
    // An allocator that calls itself must not count twice, whereas a free may be seen twice.
    const bool frees = kNativeFunctions[i].action == NativeFunction::kFree;
    hooks.emplace_back(kNativeFunctions[i].name, kHooks[i], &shared.originals[i],
                       frees ? Hook::kFirst : Hook::kFirstFromOutside);
  }
  return InstallHooks(hooks);
}

}  // namespace

Status HookAllocator(const AllocatorSurvey& survey) {
  static const auto* const status = new Status(Install(survey));
  return *status;
}

std::unique_ptr<NativeSampler> StartNativeSampler(const NativeAllocSettings& settings,
                                                  const EngineContext& context) {
  auto sampler =
      std::make_unique<NativeSampler>(settings, context, block_filter, shared.version + 1);
  shared.sampling.store(true);
  published.Publish(sampler.get());
  shared.version.store(sampler->epoch());
  return sampler;
}

void SlowDownNativeSampler(NativeSampler& sampler, uint32_t factor) {
  sampler.SlowDown(factor);
  shared.version.fetch_add(1);
}

void StopNativeSampler() {
  shared.sampling.store(false);  // Or a stream of frees could keep the sampler borrowed.
  published.Withdraw();
}

}  // namespace prof
