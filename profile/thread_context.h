// What a thread says that it is working on, and where samplers find that.
// Context: safe in a signal handler; nothing waits or allocates.
// Threads: a slot has one writer, its owner, and any number of readers, who never see half a
// change. When full: a thread gets no slot, and so has no labels.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <optional>

#include "base/mapped_array.h"
#include "profile/label_table.h"

namespace prof {

struct ThreadContext {
  static constexpr size_t kMaxLabels = 8;

  // The place of the label with that one's key, or else a free place. Null if there is neither.
  LabelId* PlaceFor(LabelId label) noexcept {
    LabelId* free = nullptr;
    for (LabelId& place : labels) {
      if (LabelTable::KeyIndexOf(place) == LabelTable::KeyIndexOf(label)) return &place;
      if (place == 0 && free == nullptr) free = &place;
    }
    return free;
  }

  friend bool operator==(const ThreadContext&, const ThreadContext&) = default;

  std::array<LabelId, kMaxLabels> labels{};
  std::array<uint64_t, 3> ids{};  // The trace's, high and low, and the span's.
};

class ContextSlot {
 public:
  // Empty if the owner keeps changing it.
  ThreadContext Read() const noexcept {
    for (int attempt = 0; attempt < 8; ++attempt) {
      const uint32_t version = version_.load(std::memory_order_acquire);
      const ThreadContext context = Copy(version);
      if (version_.load(std::memory_order_relaxed) == version) return context;
    }
    return {};
  }

  // The rest is for the owner. The copy that is not current is written, so that a signal handler
  // which interrupts this still reads a whole one.
  ThreadContext ReadOwn() const noexcept { return Copy(version_.load(std::memory_order_relaxed)); }
  void Write(const ThreadContext& context) noexcept {
    const uint32_t version = version_.load(std::memory_order_relaxed) + 1;
    const auto words = std::bit_cast<Words>(context);
    for (size_t i = 0; i < words.size(); ++i)
      copies_[version & 1][i].store(words[i], std::memory_order_release);
    version_.store(version, std::memory_order_release);
  }

  // Puts `label`, which may be 0, where ThreadContext::PlaceFor(like) says, and returns what was
  // there. That changes one word, so the current copy stays whole.
  std::optional<LabelId> Replace(LabelId like, LabelId label) noexcept {
    const uint32_t version = version_.load(std::memory_order_relaxed);
    LabelId earlier = 0;
    const auto replace = [&](size_t index, size_t key) __attribute__((always_inline)) {
      std::atomic<uint64_t>& place = copies_[version & 1][index];
      const uint64_t word = place.load(std::memory_order_relaxed);
      const int shift = LabelTable::FindKeyAmongFour(word, key);
      if (shift < 0) return false;
      earlier = static_cast<LabelId>(word >> shift);
      place.store(word ^ uint64_t{static_cast<LabelId>(earlier ^ label)} << shift,
                  std::memory_order_release);
      return true;
    };
    static_assert(ThreadContext::kMaxLabels == 2 * 4);
    const size_t key = LabelTable::KeyIndexOf(like);
    if (!replace(0, key) && !replace(1, key) && !replace(0, 0) && !replace(1, 0))
      return std::nullopt;
    version_.store(version + 2, std::memory_order_release);
    return earlier;
  }

  bool IsEmpty() const noexcept {
    uint64_t bits = 0;
    for (const std::atomic<uint64_t>& word : copies_[version_.load(std::memory_order_relaxed) & 1])
      bits |= word.load(std::memory_order_relaxed);
    return bits == 0;
  }

 private:
  using Words = std::array<uint64_t, sizeof(ThreadContext) / sizeof(uint64_t)>;

  ThreadContext Copy(uint32_t version) const noexcept {
    Words words;
    for (size_t i = 0; i < words.size(); ++i)
      words[i] = copies_[version & 1][i].load(std::memory_order_acquire);
    return std::bit_cast<ThreadContext>(words);
  }

  std::atomic<uint32_t> version_;
  std::array<std::array<std::atomic<uint64_t>, std::tuple_size_v<Words>>, 2> copies_;
};

// A platform thread goes by its tid, and a virtual one by VirtualOwner().
constexpr uint64_t VirtualOwner(int64_t java_id) { return uint64_t{1} << 63 | java_id; }

class ContextDirectory {
 public:
  static constexpr size_t kCapacity = size_t{1} << 16;

  ThreadContext ContextOf(uint64_t owner) const noexcept {
    const size_t index = IndexOf(owner);
    if (index == kCapacity) return {};
    const ThreadContext context = entries_[index].slot.Read();
    return owners_[index].load() == owner ? context : ThreadContext{};
  }

  // The rest is for the owner. Null if it has none, or there is no room.
  ContextSlot* Find(uint64_t owner) const noexcept {
    const size_t index = IndexOf(owner);
    return index == kCapacity ? nullptr : &entries_[index].slot;
  }
  ContextSlot* Claim(uint64_t owner) noexcept {
    if (ContextSlot* const known = Find(owner)) return known;
    for (size_t step = 0; step < kReach; ++step) {
      const size_t index = PlaceOf(owner, step);
      uint64_t none = 0;
      if (owners_[index].load(std::memory_order_relaxed) == 0 &&
          owners_[index].compare_exchange_strong(none, owner))
        return &entries_[index].slot;
    }
    return nullptr;
  }
  // The slot must be empty by then.
  void Release(const ContextSlot& slot) noexcept {
    owners_[reinterpret_cast<const Entry*>(&slot) - entries_.data()].store(
        0, std::memory_order_release);
  }

 private:
  static constexpr size_t kReach = 16;
  // Threads must not share a cache line.
  struct alignas(64) Entry {
    ContextSlot slot;
  };

  // Ids come in runs, which would otherwise fill all the places within reach.
  static size_t PlaceOf(uint64_t owner, size_t step) noexcept {
    return ((owner * 0x9e3779b97f4a7c15 >> 48) + step) % kCapacity;
  }

  size_t IndexOf(uint64_t owner) const noexcept {
    for (size_t step = 0; step < kReach; ++step) {
      const size_t index = PlaceOf(owner, step);
      if (owners_[index].load(std::memory_order_acquire) == owner) return index;
    }
    return kCapacity;
  }

  MappedArray<std::atomic<uint64_t>> owners_{kCapacity};
  MappedArray<Entry> entries_{kCapacity};
};

}  // namespace prof
