// Remembers which heap blocks were sampled, so that their frees can be told from all the others.
// Context: all but the constructor and destructor is safe in a hook.
// Threads: any, without locks; but one at a time for any one address, as a block has one owner.
// When full: Add() fails.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/mapped_array.h"
#include "profile/live_tickets.h"

namespace prof {

// Rules out most addresses with one load. It is apart from the table so that it can be static, and
// be asked while tables come and go.
class BlockFilter {
 public:
  bool MayHold(uintptr_t address) const noexcept {
    return counts_[CellOf(address)].load(std::memory_order_relaxed) != 0;
  }

 private:
  friend class BlockTable;
  static constexpr int kBits = 17;

  static size_t CellOf(uintptr_t address) noexcept {
    return address * 0x9e3779b97f4a7c15 >> (64 - kBits);
  }

  std::array<std::atomic<uint8_t>, size_t{1} << kBits> counts_{};
};

class BlockTable {
 public:
  // Has room for about `capacity` blocks. `filter` serves one table at a time.
  BlockTable(size_t capacity, BlockFilter& filter);
  BlockTable(const BlockTable&) = delete;
  BlockTable& operator=(const BlockTable&) = delete;
  ~BlockTable();

  // `address` is not 0, and not in the table.
  bool Add(uintptr_t address, LiveTicket ticket) noexcept;
  bool Holds(uintptr_t address) const noexcept { return Find(address).has_value(); }
  std::optional<LiveTicket> Remove(uintptr_t address) noexcept;

 private:
  // A block lies within this many slots of its home, so removal needs no tombstones. The blocks of
  // one filter cell share a home, so the cell's count cannot overflow.
  static constexpr size_t kReach = 32;

  size_t HomeOf(uintptr_t address) const noexcept;
  std::optional<size_t> Find(uintptr_t address) const noexcept;

  const size_t homes_;
  BlockFilter& filter_;
  MappedArray<std::atomic<uintptr_t>> addresses_;
  MappedArray<std::atomic<LiveTicket>> tickets_;
};

}  // namespace prof
