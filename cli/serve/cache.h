// Keeps values up to a number of bytes, and forgets the least recently used.
// Context: allocates; never in a signal handler. Threads: one at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <memory>

namespace prof {

template <typename Value>
class Cache {
 public:
  explicit Cache(size_t limit) : limit_(limit) {}

  // Null unless it was kept with this very stamp.
  std::shared_ptr<const Value> Find(uint64_t id, uint64_t stamp) {
    const auto place = places_.find(id);
    if (place == places_.end() || place->second->stamp != stamp) return nullptr;
    entries_.splice(entries_.begin(), entries_, place->second);
    return entries_.front().value;
  }

  // Replaces the id's earlier value. One that is over the limit is returned but not kept.
  std::shared_ptr<const Value> Keep(uint64_t id, uint64_t stamp, Value value, size_t bytes) {
    auto shared = std::make_shared<const Value>(std::move(value));
    Forget(id);
    bytes += kBytesPerEntry;
    if (bytes > limit_) return shared;
    entries_.push_front({id, stamp, bytes, shared});
    places_[id] = entries_.begin();
    bytes_ += bytes;
    SetLimit(limit_);
    return shared;
  }

  void SetLimit(size_t limit) {
    limit_ = limit;
    while (bytes_ > limit_) Forget(entries_.back().id);
  }
  size_t limit() const { return limit_; }
  size_t bytes() const { return bytes_; }

 private:
  struct Entry {
    uint64_t id = 0;
    uint64_t stamp = 0;
    size_t bytes = 0;
    std::shared_ptr<const Value> value;
  };
  static constexpr size_t kBytesPerEntry = 256 + sizeof(Value);

  void Forget(uint64_t id) {
    const auto place = places_.find(id);
    if (place == places_.end()) return;
    bytes_ -= place->second->bytes;
    entries_.erase(place->second);
    places_.erase(place);
  }

  size_t limit_;
  size_t bytes_ = 0;
  std::list<Entry> entries_;  // The latest used first.
  std::map<uint64_t, typename std::list<Entry>::iterator> places_;
};

}  // namespace prof
