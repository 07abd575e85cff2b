// Cuts the batches of one input down to a selection.
// Context: allocates; never in a signal handler. It holds the input's definitions, and no samples.
#pragma once

#include <memory>
#include <optional>

#include "base/log.h"
#include "cli/input/selection.h"
#include "profile/batch.h"

namespace prof {

// Whether a file of this time need be read for `wanted`. It may be a later one: a wait is recorded
// when it ends.
bool MayHold(const TimeRange& file, const TimeRange& wanted);

// Whether its samples have no times of their own, as in a format that holds only totals.
bool IsAggregated(const Batch& batch);

class Selector {
 public:
  // Warns of samples that cannot be placed in time. Both arguments must outlive it.
  Selector(const Selection& selection, Log& log);
  ~Selector();

  // Leaves in `batch` what is selected, and only the definitions that this needs. False if nothing
  // is, not even its time: such a batch must not be passed on.
  bool Apply(Batch& batch);

 private:
  class Stream;

  void Meet(const std::shared_ptr<const Source>& source);
  // The part of the batch's time that is selected, from 0 to 1, or nothing if no sample can be.
  std::optional<double> CutTime(Batch& batch, bool is_aggregated);
  bool CutTime(Sample& sample, const TimeRange& range) const;
  // Appends the parts of the sample that lie within slow spans.
  void CutToSlowSpans(const Sample& sample, std::vector<Sample>& parts) const;
  void CutSamples(Batch& batch, bool cuts_time, double time_share);

  const Selection& selection_;
  Log& log_;
  std::unique_ptr<Stream> stream_;  // Null if everything is selected.
  std::shared_ptr<const Source> source_;
  std::shared_ptr<const Source> narrowed_source_;  // Null if none of it is selected.
  std::optional<EventChoice> events_;
  int64_t wall_interval_ns_ = 0;
};

}  // namespace prof
