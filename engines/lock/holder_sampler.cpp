#include "engines/lock/holder_sampler.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "engines/probe/thread_viewer.h"

namespace prof {
namespace {

constexpr char kUnknownHolder[] = "[unknown holder]";
constexpr char kReleasedFirst[] = "[no stack: released before it was sampled]";

bool ByHolderAndLock(const HolderSampler::Charge& a, const HolderSampler::Charge& b) {
  return std::tie(a.holder, a.address) < std::tie(b.holder, b.address);
}

}  // namespace

RawSample HolderSampler::SampleOf(pid_t holder, uintptr_t address, int64_t ns) const noexcept {
  return {.weight = static_cast<uint64_t>(ns),
          .size = static_cast<uint64_t>(ns),
          .address = address,
          .holder_tid = static_cast<uint32_t>(holder),
          .kind = kind_};
}

void HolderSampler::RecordStackless(pid_t holder, uintptr_t address, int64_t ns) const noexcept {
  RawSample sample = SampleOf(holder, address, ns);
  sample.work = Work{};  // By now the holder may be on its next request.
  context_.recorder.Record(sample, holder, [&](FrameList& frames) {
    std::ignore = frames.Add(RawFrame::Synthetic(holder == 0 ? kUnknownHolder : kReleasedFirst));
  });
}

void HolderSampler::Open(int64_t now_ns) {
  charges_.clear();
  // Stacks are collected first, so that this round's charges can vouch for them.
  if (!awaited_.empty()) context_.viewer.Tend(now_ns);
}

int64_t HolderSampler::Close() {
  std::sort(charges_.begin(), charges_.end(), ByHolderAndLock);
  SettleAwaited();
  int64_t looked_at = 0;
  for (auto next = charges_.begin(); next != charges_.end();) {
    Charge sum = *next++;
    for (; next != charges_.end() && !ByHolderAndLock(sum, *next); ++next) sum.ns += next->ns;
    Sample(sum);
    if (sum.holder != 0) ++looked_at;
  }
  return looked_at;
}

void HolderSampler::SettleAwaited() {
  std::erase_if(awaited_, [&](const Awaited& awaited) {
    const Sighting& sighting = *awaited.sighting;
    const auto [first, last] = std::equal_range(
        charges_.begin(), charges_.end(),
        Charge{.holder = sighting.tid, .address = awaited.address}, ByHolderAndLock);
    if (std::none_of(first, last, [](const Charge& charge) { return charge.continues; })) {
      RecordStackless(sighting.tid, awaited.address, awaited.ns);
      return true;
    }
    if (sighting.stack == nullptr) return false;
    context_.viewer.Record(sighting, SampleOf(sighting.tid, awaited.address, awaited.ns));
    return true;
  });
}

void HolderSampler::Sample(const Charge& charge) {
  ThreadViewer& viewer = context_.viewer;
  const ThreadRecord* const thread =
      charge.holder == 0 ? nullptr : context_.threads.Of(charge.holder);
  SightingPtr sighting = thread == nullptr ? nullptr : viewer.Look(*thread, nullptr, {});
  if (sighting == nullptr || sighting->tid != charge.holder ||
      charge.find_holder(charge.cookie) != charge.holder) {
    return RecordStackless(charge.holder, charge.address, charge.ns);
  }
  if (sighting->stack != nullptr) {
    return viewer.Record(*sighting, SampleOf(charge.holder, charge.address, charge.ns));
  }
  viewer.Hurry(*sighting);
  for (Awaited& awaited : awaited_) {
    if (awaited.sighting != sighting || awaited.address != charge.address) continue;
    awaited.ns += charge.ns;
    return;
  }
  awaited_.push_back({std::move(sighting), charge.address, charge.ns});
}

void HolderSampler::Flush() {
  for (const Awaited& awaited : awaited_) {
    RecordStackless(awaited.sighting->tid, awaited.address, awaited.ns);
  }
  awaited_.clear();
}

}  // namespace prof
