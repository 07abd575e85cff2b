// A map from the keys of a JFR file, which is an array as far as they count up.
// Context: allocates; never in a signal handler. Threads: one at a time.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/hash_map.h"

namespace prof::jfr_in {

template <typename Value>
class KeyMap {
 public:
  bool empty() const { return sets_ == 0; }

  // Null if there is none. Valid until the next Set.
  const Value* Find(uint64_t key) const {
    if (const uint64_t index = key - first_; index < dense_.size()) {
      if (const std::optional<Value>& value = dense_[index]) return &*value;
    }
    return sparse_.empty() ? nullptr : FindSparse(key);
  }

  Value Set(uint64_t key, Value value) {
    if (sets_++ == 0 && key >= kLeastDense) first_ = key - kLeastDense / 2;
    const uint64_t index = key - first_;
    if (index >= dense_.size() && index < kLeastDense + kMostGap * sets_)
      dense_.resize(2 * index + 1);
    if (index < dense_.size()) {
      dense_[index] = value;
    } else {
      sparse_[key] = value;
    }
    return value;
  }

  // In no order. A key that was set twice may come twice, its last value last.
  template <typename Visit>
  void ForEach(Visit visit) const {
    for (const auto& [key, value] : sparse_) visit(key, value);
    for (size_t i = 0; i < dense_.size(); ++i) {
      if (const std::optional<Value>& value = dense_[i]) visit(first_ + i, *value);
    }
  }

 private:
  // These keep the array's size in proportion to the entries.
  static constexpr uint64_t kLeastDense = 64;
  static constexpr uint64_t kMostGap = 2;

  const Value* FindSparse(uint64_t key) const {
    const auto found = sparse_.find(key);
    return found == sparse_.end() ? nullptr : &found->second;
  }

  std::vector<std::optional<Value>> dense_;
  HashMap<uint64_t, Value> sparse_;
  uint64_t first_ = 0;  // The key of the array's start.
  uint64_t sets_ = 0;
};

}  // namespace prof::jfr_in
