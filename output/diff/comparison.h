// Compares two profiles, given as streams of batches. docs/diff.md has the method.
// Context: allocates; never in a signal handler. Threads: one at a time.
// Memory follows distinct stacks, not samples. When full, further stacks count under [overflow].
#pragma once

#include <cstddef>
#include <memory>

#include "output/diff/diff.h"
#include "output/settings.h"
#include "profile/batch.h"

namespace prof {

class Comparison {
 public:
  // The limit is on the names and stacks of both sides together.
  explicit Comparison(size_t memory_limit = size_t{1} << 30);
  ~Comparison();

  // A side may have several streams, one after another.
  void AddBefore(const Batch& batch);
  void AddAfter(const Batch& batch);

  // `style` says how to spell functions.
  Diff Result(const TextStyle& style = {}) const;

 private:
  struct Sides;
  std::unique_ptr<Sides> sides_;
};

}  // namespace prof
