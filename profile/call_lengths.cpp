#include "profile/call_lengths.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <utility>

namespace prof {
namespace {

constexpr size_t kFewestLengthCells = 256;

// The report's viewer has these two again, in call_totals.js.
uint32_t BucketOfLength(uint64_t length_ns) {
  const auto shift = static_cast<uint32_t>(std::bit_width(length_ns >> (kLengthBucketBits + 1)));
  return (shift << kLengthBucketBits) + static_cast<uint32_t>(length_ns >> shift);
}

uint64_t MiddleOfBucket(uint32_t index) {
  const uint32_t shift = std::max(index >> kLengthBucketBits, 1U) - 1;
  return (uint64_t{index - (shift << kLengthBucketBits)} << shift) + (uint64_t{1} << shift) / 2;
}

// Adds up the calls of neighbours in a sorted list that have the same place.
template <typename Item, typename PlaceOf>
void JoinAlike(std::vector<Item>& items, PlaceOf place_of) {
  size_t kept = 0;
  for (const Item& item : items) {
    if (kept > 0 && std::invoke(place_of, items[kept - 1]) == std::invoke(place_of, item)) {
      items[kept - 1].calls += item.calls;
    } else {
      items[kept++] = item;
    }
  }
  items.resize(kept);
}

}  // namespace

CallLengths& CallLengths::operator+=(const CallLengths& other) {
  timed += other.timed;
  longest_ns = std::max(longest_ns, other.longest_ns);
  is_pooled |= other.is_pooled;
  const auto added = buckets.insert(buckets.end(), other.buckets.begin(), other.buckets.end());
  std::ranges::inplace_merge(buckets, added, {}, &Bucket::index);
  JoinAlike(buckets, &Bucket::index);
  return *this;
}

std::optional<uint64_t> CallLengths::Percentile(uint32_t percent, uint64_t calls) const {
  uint64_t held = 0;
  for (const Bucket& bucket : buckets) held += bucket.calls;
  if (held != calls) return std::nullopt;
  const uint64_t rank = calls / 100 * percent + (calls % 100 * percent + 99) / 100;
  uint64_t seen = 0;
  for (const Bucket& bucket : buckets) {
    seen += bucket.calls;
    if (seen < rank) continue;
    return rank == calls ? longest_ns : std::min(MiddleOfBucket(bucket.index), longest_ns);
  }
  return std::nullopt;
}

CallLengthTable::CallLengthTable(size_t memory_limit)
    : most_cells_(std::clamp(memory_limit / sizeof(Cell), kFewestLengthCells, kMaxCells)) {}

void CallLengthTable::Introduce(uint32_t row, uint64_t method) {
  rows_[row].pool = pools_.try_emplace(method, row).first->second;
}

void CallLengthTable::Add(uint32_t row, uint64_t length_ns, uint64_t calls) {
  Row& own = rows_[row];
  own.timed += calls;
  own.longest_ns = std::max(own.longest_ns, length_ns);
  Put(row, BucketOfLength(length_ns), calls);
}

void CallLengthTable::Add(uint32_t row, const CallLengths& lengths) {
  Row& own = rows_[row];
  own.timed += lengths.timed;
  own.longest_ns = std::max(own.longest_ns, lengths.longest_ns);
  has_taken_pooled_ |= lengths.is_pooled;
  for (const CallLengths::Bucket& bucket : lengths.buckets) Put(row, bucket.index, bucket.calls);
}

CallLengths CallLengthTable::Of(uint32_t row) const {
  CallLengths lengths{.is_pooled = is_pooling_ || has_taken_pooled_};
  const auto own = rows_.find(row);
  if (own == rows_.end()) return lengths;
  lengths.timed = own->second.timed;
  lengths.longest_ns = own->second.longest_ns;
  Merge();
  for (const Cell& cell : std::ranges::equal_range(cells_, row, {}, &Cell::row)) {
    lengths.buckets.push_back({cell.bucket, cell.calls});
  }
  return lengths;
}

size_t CallLengthTable::bytes() const {
  return cells_.capacity() * sizeof(Cell) + BucketBytes(rows_) + BucketBytes(pools_);
}

void CallLengthTable::Put(uint32_t row, uint32_t bucket, uint64_t calls) {
  if (cells_.size() == cells_.capacity()) MakeRoom();
  if (is_pooling_) {
    row = rows_[row].pool;
    if (rows_[row].has_lost_buckets) return;
  }
  cells_.push_back({row, bucket, calls});
  is_merged_ = false;
}

void CallLengthTable::MakeRoom() {
  // Freeing a quarter keeps the sorting for each call small.
  const auto has_room = [&] {
    Merge();
    return cells_.size() < cells_.capacity() / 4 * 3;
  };
  if (has_room()) return;
  if (cells_.capacity() < most_cells_) {
    return cells_.reserve(std::clamp(2 * cells_.capacity(), kFewestLengthCells, most_cells_));
  }
  if (!std::exchange(is_pooling_, true)) {
    for (Cell& cell : cells_) cell.row = rows_[cell.row].pool;
    is_merged_ = false;
  }
  if (!has_room()) DropLargestPools();
}

void CallLengthTable::DropLargestPools() {
  std::vector<std::pair<size_t, uint32_t>> pools;  // Each one's cells, and its row.
  for (const Cell& cell : cells_) {
    if (pools.empty() || pools.back().second != cell.row) pools.emplace_back(0, cell.row);
    ++pools.back().first;
  }
  std::ranges::sort(pools);
  for (size_t left = cells_.size(); left >= cells_.capacity() / 4 * 3; pools.pop_back()) {
    left -= pools.back().first;
    rows_[pools.back().second].has_lost_buckets = true;
  }
  std::erase_if(cells_, [&](const Cell& cell) { return rows_[cell.row].has_lost_buckets; });
}

void CallLengthTable::Merge() const {
  if (std::exchange(is_merged_, true)) return;
  const auto place_of = [](const Cell& cell) { return uint64_t{cell.row} << 32 | cell.bucket; };
  std::ranges::sort(cells_, {}, place_of);
  JoinAlike(cells_, place_of);
}

}  // namespace prof
