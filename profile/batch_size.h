// The memory that a batch takes, roughly. Context: safe in a signal handler.
#pragma once

#include <cstddef>

#include "profile/batch.h"

namespace prof {

inline size_t BytesOf(const Batch& batch) noexcept {
  constexpr size_t kWithNames = sizeof(Function) + 128;
  const Definitions& added = batch.added;
  return sizeof batch + batch.samples.capacity() * sizeof(Sample) + added.stacks.bytes() +
         batch.spans.capacity() * sizeof(Span) + added.frames.capacity() * sizeof(Frame) +
         (added.functions.size() + added.threads.size() + added.labels.size()) * kWithNames +
         batch.vitals.capacity() * sizeof(Vitals) + batch.episodes.capacity() * sizeof(Episode) +
         batch.neighbours.size() * (sizeof(Neighbour) + kWithNames);
}

}  // namespace prof
