// A window that has no file, as JFR in memory; and what stands in for that once it is too large.
// Context: allocates; never in a signal handler. Threads: one at a time.
// It has no limit of its own: its owner watches bytes().
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "output/jfr/jfr_writer.h"
#include "output/window_writer.h"

namespace prof {

class MemoryJournal {
 public:
  explicit MemoryJournal(int64_t start_ns) : writer_(start_ns) {}

  void Add(const Batch& batch);
  // Shares the bytes.
  WindowCopy Copy() const;
  void WriteTo(ByteSink sink) const;
  size_t bytes() const;

 private:
  JfrWriter writer_;
  std::vector<std::shared_ptr<const std::string>> pieces_;
};

// Of a profile with one process.
Profile CopyOfTotals(const Profile& profile);

}  // namespace prof
