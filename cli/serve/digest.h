// The stacks of some files added up, in a form that is small and can be added to again.
// Context: allocates; never in a signal handler. Threads: one at a time.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "cli/input/times.h"
#include "profile/call_lengths.h"
#include "profile/profile.h"

namespace prof {

using ProcessKey = std::tuple<std::string, uint32_t, std::string>;
inline ProcessKey ProcessKeyOf(const Source& source) {
  return {source.host, source.pid, source.program};
}

struct Digest {
  // Whether a selection of this time would leave its files' samples as they are.
  bool IsWithin(const TimeRange& range) const {
    return range.is_everything() ||
           (reach.start_ns > range.start_ns && reach.end_ns < range.end_ns);
  }

  std::vector<Batch> batches;                     // One stream, with a batch for each process.
  std::vector<std::vector<CallLengths>> lengths;  // Of each batch's traced calls.
  std::vector<std::shared_ptr<const Batch>> snapshots;
  TimeRange reach;  // Of the samples: a wait may begin long before its file does.
  size_t bytes = 0;
};

// Of each process's snapshots it keeps the latest, in whatever order they come.
class Sum {
 public:
  explicit Sum(size_t memory_limit) : profile_(memory_limit) {}

  void Add(const Batch& batch);
  void Add(const Digest& digest);

  Digest ToDigest() const;
  Profile ToProfile() &&;

 private:
  void KeepIfLatest(std::shared_ptr<const Batch> snapshot);

  Profile profile_;
  std::map<ProcessKey, std::shared_ptr<const Batch>> snapshots_;
  TimeRange reach_;
};

// Roughly.
size_t BytesOf(const Source& source);

}  // namespace prof
