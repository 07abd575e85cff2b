// Remembers the unwind rules of recent pcs. Context: Find() and Add() are safe in a signal handler.
// Threads: any number at once; nobody waits. When full: a new rule replaces an old one.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>

#include "base/mapped_array.h"
#include "binary/unwind_rule.h"

namespace prof {

class RuleCache {
 public:
  // `module_id` is part of the key, and never 0.
  bool Find(uintptr_t pc, uint32_t module_id, CompactRule& rule) const noexcept {
    for (const Entry& entry : SetOf(pc)) {
      const uint32_t version = entry.version.load();
      if (entry.pc.load() != pc || entry.module_id.load() != module_id) continue;
      rule = std::bit_cast<CompactRule>(Words{entry.rule[0].load(), entry.rule[1].load()});
      return version % 2 == 0 && entry.version.load() == version;
    }
    return false;
  }

  void Add(uintptr_t pc, uint32_t module_id, const CompactRule& rule) noexcept {
    Set& set = SetOf(pc);
    // The two entries take turns.
    Entry& entry = set[set[0].version.load() == set[1].version.load() ? 0 : 1];
    uint32_t version = entry.version.load();
    if (version % 2 != 0 || !entry.version.compare_exchange_strong(version, version + 1)) return;
    const auto words = std::bit_cast<Words>(rule);
    entry.pc.store(pc, std::memory_order_release);
    entry.module_id.store(module_id, std::memory_order_release);
    entry.rule[0].store(words[0], std::memory_order_release);
    entry.rule[1].store(words[1], std::memory_order_release);
    entry.version.store(version + 2, std::memory_order_release);
  }

 private:
  using Words = std::array<uint64_t, 2>;
  struct Entry {
    std::atomic<uint32_t> version;  // Odd while the entry is being written.
    std::atomic<uint32_t> module_id;
    std::atomic<uintptr_t> pc;
    std::array<std::atomic<uint64_t>, 2> rule;
  };
  using Set = std::array<Entry, 2>;  // One cache line.
  static constexpr int kSetBits = 13;

  Set& SetOf(uintptr_t pc) const noexcept {
    return sets_[pc * 0x9e3779b97f4a7c15 >> (64 - kSetBits)];
  }

  MappedArray<Set> sets_{size_t{1} << kSetBits};
};

}  // namespace prof
