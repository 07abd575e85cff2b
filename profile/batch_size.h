// The memory that a batch takes, roughly; the JVM's chunks are on disk.
// Context: safe in a signal handler.
#pragma once

#include <cstddef>

#include "profile/batch.h"

namespace prof {

inline size_t BytesOf(const Batch& batch) noexcept {
  constexpr size_t kWithNames = sizeof(Function) + 128;
  const Definitions& added = batch.added;
  size_t neighbours = batch.neighbours.capacity() * sizeof(Neighbour);
  for (const Neighbour& process : batch.neighbours)
    neighbours += process.name.size() + process.command_line.size();
  return sizeof batch + batch.samples.capacity() * sizeof(Sample) + added.stacks.bytes() +
         batch.spans.capacity() * sizeof(Span) + added.frames.capacity() * sizeof(Frame) +
         (added.functions.size() + added.threads.size() + added.labels.size()) * kWithNames +
         batch.vitals.capacity() * sizeof(Vitals) + batch.episodes.capacity() * sizeof(Episode) +
         neighbours;
}

}  // namespace prof
