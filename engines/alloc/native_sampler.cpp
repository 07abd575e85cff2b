#include "engines/alloc/native_sampler.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/random.h"

namespace prof {

NativeSampler::NativeSampler(const NativeAllocSettings& settings, const EngineContext& context,
                             BlockFilter& filter, uint64_t epoch)
    : settings_(settings),
      recorder_(context.recorder),
      tickets_(context.tickets),
      costs_(context.costs),
      epoch_(epoch),
      pid_(getpid()),
      next_seed_(context.seed),
      blocks_(context.tickets.capacity(), filter) {}

uint64_t NativeSampler::SeedForThread() noexcept { return Random(next_seed_.fetch_add(1)).Next(); }

// Asks the kernel, since not every way to fork runs the fork handlers.
bool NativeSampler::InForkedChild() const noexcept { return getpid() != pid_; }

void NativeSampler::RecordBlock(uintptr_t address, uint64_t size, uint64_t weight,
                                uintptr_t function) noexcept {
  RawSample sample{
      .weight = weight, .size = size, .address = address, .kind = EventKind::kNativeAlloc};
  const bool tracks = settings_.live || settings_.record_frees;
  // An earlier block at this address was freed by a call that no hook saw.
  if (const DetachedBlock stale = tracks ? Detach(address) : DetachedBlock{}; stale.address != 0)
    RecordFree(stale);
  if (!recorder_.Admit(sample)) return;
  if (tracks) {
    const LiveTicket ticket = settings_.live ? tickets_.Take(/*confirmed=*/true) : kNoTicket;
    if (settings_.live && ticket == kNoTicket) overflowed_.store(true);
    if (Track(address, ticket)) sample.ticket = ticket;
  }
  recorder_.RecordHooked(sample, function);
}

DetachedBlock NativeSampler::Detach(uintptr_t address) noexcept {
  if (!blocks_.Holds(address) || InForkedChild()) return {};
  const std::optional<LiveTicket> ticket = blocks_.Remove(address);
  return ticket ? DetachedBlock{address, *ticket, MonotonicNanos(), epoch_} : DetachedBlock{};
}

void NativeSampler::RecordFree(const DetachedBlock& block) noexcept {
  tickets_.Return(block.ticket);
  if (!settings_.record_frees) return;
  recorder_.Record(
      {.time_ns = block.time_ns, .address = block.address, .kind = EventKind::kNativeFree},
      CurrentTid(), [](FrameList& /*frames*/) {});
}

void NativeSampler::Reattach(const DetachedBlock& block) noexcept {
  Track(block.address, block.ticket);
}

bool NativeSampler::Track(uintptr_t address, LiveTicket ticket) noexcept {
  if (blocks_.Add(address, ticket)) return true;
  tickets_.Return(ticket);
  overflowed_.store(true);
  return false;
}

}  // namespace prof
