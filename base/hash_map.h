// The project's hash tables. Context: they allocate; never in a signal handler.
// Not Abseil's: Debian builds its static archive for those in a way that cannot link into a shared
// library. To change a value through an iterator, use `it.value()`.
#pragma once

#include <absl/hash/hash.h>
#include <tsl/robin_map.h>
#include <tsl/robin_set.h>

#include <functional>

namespace prof {

template <typename Key, typename Value, typename Hash = absl::Hash<Key>>
using HashMap = tsl::robin_map<Key, Value, Hash>;

template <typename Key, typename Hash = absl::Hash<Key>, typename Equal = std::equal_to<Key>>
using HashSet = tsl::robin_set<Key, Hash, Equal>;

// The memory that a table's buckets take.
template <typename Table>
size_t BucketBytes(const Table& table) {
  using Entry = typename Table::value_type;
  return table.bucket_count() * (sizeof(Entry) + alignof(Entry));
}

}  // namespace prof
