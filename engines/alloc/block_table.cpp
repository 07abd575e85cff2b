#include "engines/alloc/block_table.h"

namespace prof {

BlockTable::BlockTable(size_t capacity, BlockFilter& filter)
    : homes_(2 * capacity),
      filter_(filter),
      addresses_(homes_ + kReach),
      tickets_(homes_ + kReach) {}

BlockTable::~BlockTable() {
  for (std::atomic<uint8_t>& count : filter_.counts_) {
    // Looking first leaves untouched pages without memory.
    if (count.load(std::memory_order_relaxed) != 0) count.store(0);
  }
}

size_t BlockTable::HomeOf(uintptr_t address) const noexcept {
  return BlockFilter::CellOf(address) * homes_ >> BlockFilter::kBits;
}

bool BlockTable::Add(uintptr_t address, LiveTicket ticket) noexcept {
  const size_t home = HomeOf(address);
  for (size_t slot = home; slot < home + kReach; ++slot) {
    uintptr_t empty = 0;
    if (addresses_[slot].load() == 0 && addresses_[slot].compare_exchange_strong(empty, address)) {
      tickets_[slot].store(ticket);
      filter_.counts_[BlockFilter::CellOf(address)].fetch_add(1);
      return true;
    }
  }
  return false;
}

std::optional<size_t> BlockTable::Find(uintptr_t address) const noexcept {
  if (address == 0 || !filter_.MayHold(address)) return std::nullopt;
  const size_t home = HomeOf(address);
  for (size_t slot = home; slot < home + kReach; ++slot) {
    if (addresses_[slot].load() == address) return slot;
  }
  return std::nullopt;
}

std::optional<LiveTicket> BlockTable::Remove(uintptr_t address) noexcept {
  const std::optional<size_t> slot = Find(address);
  if (!slot) return std::nullopt;
  const LiveTicket ticket = tickets_[*slot].load();
  // Fails only if the host frees the block on two threads at once.
  if (uintptr_t held = address; !addresses_[*slot].compare_exchange_strong(held, 0)) {
    return std::nullopt;
  }
  filter_.counts_[BlockFilter::CellOf(address)].fetch_sub(1);
  return ticket;
}

}  // namespace prof
