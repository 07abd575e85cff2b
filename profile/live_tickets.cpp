#include "profile/live_tickets.h"

#include <algorithm>

namespace prof {
namespace {

// A ticket is a serial number above its slot's index.
constexpr int kIndexBits = 22;
constexpr uint64_t kConfirmed = uint64_t{1} << 63;

uint32_t IndexOf(LiveTicket ticket) { return ticket & ((1U << kIndexBits) - 1); }

uint64_t Relink(uint64_t list, uint32_t first) { return ((list >> 32) + 1) << 32 | first; }

}  // namespace

LiveTickets::Slot& LiveTickets::SlotOf(LiveTicket ticket) const noexcept {
  return slots_[IndexOf(ticket) % slots_.size()];
}

LiveTicket LiveTickets::Take(bool confirmed) noexcept {
  uint64_t list = free_list_.load();
  while (static_cast<uint32_t>(list) != 0 &&
         !free_list_.compare_exchange_weak(
             list, Relink(list, slots_[static_cast<uint32_t>(list) - 1].next_free.load()))) {
  }
  uint32_t index = static_cast<uint32_t>(list) - 1;
  if (static_cast<uint32_t>(list) == 0) {
    index = never_used_.load();
    do {
      if (index >= std::min(capacity(), 1U << kIndexBits)) return kNoTicket;
    } while (!never_used_.compare_exchange_weak(index, index + 1));
  }
  const LiveTicket ticket = ((serial_.fetch_add(1) + 1) << kIndexBits | index) & ~kConfirmed;
  slots_[index].holder.store(confirmed ? ticket | kConfirmed : ticket);
  return ticket;
}

void LiveTickets::Confirm(LiveTicket ticket) noexcept {
  if (ticket != kNoTicket)
    SlotOf(ticket).holder.compare_exchange_strong(ticket, ticket | kConfirmed);
}

void LiveTickets::Return(LiveTicket ticket) noexcept {
  if (ticket == kNoTicket) return;
  Slot& slot = SlotOf(ticket);
  uint64_t holder = slot.holder.load();
  do {
    if ((holder & ~kConfirmed) != ticket) return;
  } while (!slot.holder.compare_exchange_weak(holder, 0));

  uint64_t list = free_list_.load();
  do {
    slot.next_free.store(static_cast<uint32_t>(list));
  } while (!free_list_.compare_exchange_weak(list, Relink(list, IndexOf(ticket) + 1)));
}

bool LiveTickets::IsHeld(LiveTicket ticket) const noexcept {
  return ticket != kNoTicket && (SlotOf(ticket).holder.load() & ~kConfirmed) == ticket;
}

bool LiveTickets::IsConfirmed(LiveTicket ticket) const noexcept {
  return SlotOf(ticket).holder.load() == (ticket | kConfirmed);
}

}  // namespace prof
