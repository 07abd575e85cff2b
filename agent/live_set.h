// The sampled allocations that may still be alive, with their stacks, kept across windows.
// Context: allocates; never in a signal handler. Threads: the collector thread alone.
// When full: it holds one entry for each ticket; past its memory, new stacks are [overflow].
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "profile/batch.h"
#include "profile/dictionary.h"
#include "profile/live_tickets.h"

namespace prof {

class LiveSet {
 public:
  LiveSet(const LiveTickets& tickets, size_t memory_limit)
      : tickets_(tickets), memory_limit_(memory_limit) {}

  // `sample` is an allocation whose ids are those of `known`.
  void Add(LiveTicket ticket, Sample sample, const Definitions& known);

  // For allocations among samples that never reached the collector.
  void AddDropped(const Tallies& drops);

  // What is alive now: a batch that stands alone, but for its source and times.
  Batch Snapshot();

 private:
  struct Entry {
    LiveTicket ticket;
    Sample sample;
  };

  void ForgetFreed();

  const LiveTickets& tickets_;
  const size_t memory_limit_;
  Dictionary dictionary_;
  std::vector<Entry> entries_;
  size_t added_since_forgetting_ = 0;
  // Allocations that got no ticket, or were dropped. Nothing says when they are freed, so these
  // only grow.
  Tallies untracked_{};
};

}  // namespace prof
