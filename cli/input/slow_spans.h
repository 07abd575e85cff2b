// The stretches of each thread's time that lie within slow spans, for --slower-than.
// Context: allocates; never in a signal handler. It holds 16 bytes for each such span.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "cli/input/times.h"
#include "profile/batch.h"

namespace prof {

class SlowSpans {
 public:
  explicit SlowSpans(int64_t least_ns) : least_ns_(least_ns) {}

  // Every batch of every input, each in order; then Finish().
  void Add(const Batch& batch);
  void Finish();

  bool has_seen_spans() const { return has_seen_spans_; }
  // In order, and apart.
  std::span<const TimeRange> Of(const Source& source, const Thread& thread) const;

 private:
  using Key = std::tuple<std::string, uint32_t, int64_t>;
  static Key KeyOf(const Source& source, const Thread& thread);

  const int64_t least_ns_;
  bool has_seen_spans_ = false;
  std::vector<Thread> threads_;
  std::map<Key, std::vector<TimeRange>> ranges_;
};

}  // namespace prof
