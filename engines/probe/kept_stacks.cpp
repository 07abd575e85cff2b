#include "engines/probe/kept_stacks.h"

#include <algorithm>
#include <array>
#include <utility>

namespace prof {
namespace {

uint64_t HashOf(const KeptStack& stack) {
  uint64_t hash = stack.frames.size();
  for (const RawFrame& frame : stack.frames) {
    hash = (hash ^ hash >> 29 ^ frame.address ^ uint64_t{frame.detail} << 32) * 0x9e3779b97f4a7c15;
  }
  return hash;
}

size_t SizeOf(const KeptStack& stack) {
  constexpr size_t kOverhead = 128;
  return kOverhead + stack.frames.size() * sizeof(RawFrame);
}

}  // namespace

void KeptStack::CopyTo(FrameList& list) const noexcept {
  for (size_t i = 0; i + (broken ? 1 : 0) < frames.size(); ++i) {
    if (!list.Add(frames[i])) return;
  }
  if (broken) {
    list.EndBroken(reinterpret_cast<const char*>(frames.back().address));
  } else if (truncated) {
    static_cast<void>(list.Add(RawFrame::Synthetic("[truncated]")));
  }
}

std::shared_ptr<const KeptStack> KeptStacks::Find(const KeptStack& stack) const {
  const auto known = by_hash_.find(HashOf(stack));
  return known != by_hash_.end() && *known->second == stack ? known->second : nullptr;
}

std::shared_ptr<const KeptStack> KeptStacks::Keep(const FrameList& list) {
  const std::span<const RawFrame> frames = list.frames();
  KeptStack stack{{frames.begin(), frames.end()}, list.truncated(), list.broken()};
  if (auto known = Find(stack)) return known;
  if (bytes_ >= sweep_at_bytes_) Sweep();
  if (bytes_ + SizeOf(stack) > max_bytes_ && frames.size() > kFramesWhenFull) {
    stack = {{frames.begin(), frames.begin() + kFramesWhenFull}, true, false};
    if (auto known = Find(stack)) return known;
  }
  auto kept = std::make_shared<const KeptStack>(std::move(stack));
  if (by_hash_.try_emplace(HashOf(*kept), kept).second) bytes_ += SizeOf(*kept);
  return kept;
}

std::shared_ptr<const KeptStack> KeptStacks::Unsampled(const char* literal) {
  std::array<RawFrame, 1> storage{};
  FrameList list(storage);
  list.EndBroken(literal);
  return Keep(list);
}

void KeptStacks::Sweep() {
  for (auto entry = by_hash_.begin(); entry != by_hash_.end();) {
    if (entry->second.use_count() > 1) {
      ++entry;
      continue;
    }
    bytes_ -= SizeOf(*entry->second);
    entry = by_hash_.erase(entry);
  }
  sweep_at_bytes_ = bytes_ + max_bytes_ / 16;
}

}  // namespace prof
