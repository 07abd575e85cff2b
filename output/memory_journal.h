// A window that has no file, as JFR in memory; and what stands in for that once it is too large.
// Context: allocates; never in a signal handler. Threads: one at a time.
// It has no limit of its own: its owner watches bytes(). It is one chunk, and then the JVM's.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "output/jfr/jfr_writer.h"
#include "output/window_writer.h"

namespace prof {

class MemoryJournal {
 public:
  explicit MemoryJournal(const JfrPlan& plan) : writer_(plan) {}

  void Add(const Batch& batch);
  // Shares the bytes.
  WindowCopy Copy() const;
  JfrWriter::Ending End() const { return writer_.End(); }
  void WriteTo(ByteSink sink, const JfrWriter::Ending& ending) const;
  size_t bytes() const;

 private:
  JfrWriter writer_;
  std::vector<std::shared_ptr<const std::string>> pieces_;
};

// Of a profile with one process.
Profile CopyOfTotals(const Profile& profile);

}  // namespace prof
