// Gathers batches of any number of inputs into one JFR file, with their times.
// Context: allocates, and waits on the disk; never in a signal handler.
// It grows in a scratch file, so that an interrupted run leaves nothing to be taken for an input.
#pragma once

#include <optional>
#include <string>

#include "base/status.h"
#include "output/jfr/jfr_writer.h"
#include "output/output_file.h"
#include "profile/profile.h"

namespace prof {

class MergedJfr {
 public:
  // What `options` leaves at its default is as the first batch was recorded with.
  explicit MergedJfr(Descriptor scratch_file, JfrOptions options = {});

  void Add(const Batch& batch);
  // Whether every batch so far could be added.
  const Status& status() const { return body_.status(); }
  // As JfrWriter's.
  uint64_t uncounted() const { return writer_ ? writer_->uncounted() : 0; }
  Status WriteTo(ByteSink sink) const;

 private:
  OutputFile body_;
  const JfrOptions options_;
  std::optional<JfrWriter> writer_;
  // Kept until anything has a time of its own: a file without any must say that it is aggregated.
  std::optional<Profile> totals_;
};

}  // namespace prof
