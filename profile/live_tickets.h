// Says which sampled allocations are still alive. An engine takes a ticket for each and returns it
// when the memory is freed; the collector, which keeps their stacks, only asks. So a free is never
// lost, or seen before its allocation, however full the sample buffer is.
// Context: all but the constructor is safe in a signal handler or hook. Threads: any.
// When full: Take() gives kNoTicket, and the allocation is counted as dropped from the snapshots.
#pragma once

#include <atomic>
#include <cstdint>

#include "base/mapped_array.h"

namespace prof {

// Never reused, and never 0 or negative as a signed number, so it can serve as a JVMTI tag.
using LiveTicket = uint64_t;
inline constexpr LiveTicket kNoTicket = 0;

class LiveTickets {
 public:
  explicit LiveTickets(uint32_t capacity) : slots_(capacity) {}

  // A ticket that is not `confirmed` stays out of snapshots until Confirm(): a Java object may be
  // garbage already, and only a collection tells.
  LiveTicket Take(bool confirmed) noexcept;
  // These do nothing for kNoTicket, or for a ticket that has been returned.
  void Confirm(LiveTicket ticket) noexcept;
  void Return(LiveTicket ticket) noexcept;

  bool IsHeld(LiveTicket ticket) const noexcept;
  bool IsConfirmed(LiveTicket ticket) const noexcept;

  uint32_t capacity() const noexcept { return static_cast<uint32_t>(slots_.size()); }

 private:
  // `next_free` is a slot's index plus 1, and 0 at the end of the list.
  struct Slot {
    std::atomic<uint64_t> holder;  // A ticket, perhaps with kConfirmed; 0 if free.
    std::atomic<uint32_t> next_free;
  };

  Slot& SlotOf(LiveTicket ticket) const noexcept;

  MappedArray<Slot> slots_;
  std::atomic<uint64_t> serial_{0};
  std::atomic<uint32_t> never_used_{0};
  std::atomic<uint64_t> free_list_{0};  // A count of changes, against ABA, above the first link.
};

}  // namespace prof
