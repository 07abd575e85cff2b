// How long the traced calls of a Profile's rows took: a histogram and an exact maximum for each.
// Context: allocates; never in a signal handler. Threads: one at a time.
// When full: each method's rows pool their buckets, and then the methods with the most lose them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/hash_map.h"

namespace prof {

// Each doubling of the length has 64 buckets, so a bucket's middle is within 1/128 of all in it.
inline constexpr uint32_t kLengthBucketBits = 6;
inline constexpr double kPercentileError = 1.0 / (2 << kLengthBucketBits);

struct CallLengths {
  struct Bucket {
    uint32_t index = 0;
    uint64_t calls = 0;
  };

  CallLengths& operator+=(const CallLengths& other);
  // The length that `percent` of the calls do not exceed, if the buckets hold exactly `calls`.
  std::optional<uint64_t> Percentile(uint32_t percent, uint64_t calls) const;

  uint64_t timed = 0;  // The calls whose own lengths were known.
  uint64_t longest_ns = 0;
  // If set, the buckets mean something only when all of a method's rows are added up.
  bool is_pooled = false;
  std::vector<Bucket> buckets;  // In order of index.
};

class CallLengthTable {
 public:
  // However much memory there is. This bounds the size of a page.
  static constexpr size_t kMaxCells = size_t{1} << 20;

  // The limit is for the buckets. Each row takes a little besides.
  explicit CallLengthTable(size_t memory_limit);

  bool Has(uint32_t row) const { return rows_.contains(row); }
  // Before anything is added to `row`. `method` is the same for all rows of one method.
  void Introduce(uint32_t row, uint64_t method);
  void Add(uint32_t row, uint64_t length_ns, uint64_t calls);
  void Add(uint32_t row, const CallLengths& lengths);

  CallLengths Of(uint32_t row) const;
  size_t bytes() const;

 private:
  struct Row {
    uint64_t timed = 0;
    uint64_t longest_ns = 0;
    uint32_t pool = 0;  // The first row of its method.
    bool has_lost_buckets = false;
  };
  struct Cell {
    uint32_t row = 0;
    uint32_t bucket = 0;
    uint64_t calls = 0;
  };

  void Put(uint32_t row, uint32_t bucket, uint64_t calls);
  void MakeRoom();
  void DropLargestPools();
  void Merge() const;

  size_t most_cells_;
  HashMap<uint32_t, Row> rows_;
  HashMap<uint64_t, uint32_t> pools_;  // By method.
  bool is_pooling_ = false;
  bool has_taken_pooled_ = false;
  // Merged only when they are read or room is short.
  mutable std::vector<Cell> cells_;
  mutable bool is_merged_ = true;
};

}  // namespace prof
