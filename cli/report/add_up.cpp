#include "cli/report/add_up.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <map>

#include "base/clock.h"
#include "base/units.h"
#include "cli/report/batch_worker.h"

namespace prof {
namespace {

uint64_t Overflowed(const Tallies& tallies) {
  uint64_t sum = 0;
  for (const Tally& tally : tallies) sum += tally.overflowed;
  return sum;
}

}  // namespace

ExitCode ReadDated(BatchSource read, BatchSink sink) {
  int64_t first_ns = 0;
  return read([&](Batch& batch) {
    if (first_ns == 0) first_ns = batch.start_ns;
    if (batch.start_ns == 0 && first_ns != 0) {
      batch.start_ns = batch.end_ns = first_ns;
      for (Sample& sample : batch.samples) sample.time_ns = first_ns;
    }
    sink(batch);
  });
}

ExitCode AddUp(BatchSource read, Profile& profile, Log& log) {
  uint64_t overflowed_before = 0;  // When they were recorded.
  const auto add = [&](Batch& batch) { profile.Add(batch); };
  BatchWorker worker(add);
  const ExitCode code = ReadDated(read, [&](Batch& batch) {
    overflowed_before += Overflowed(batch.tallies);
    worker.Take(batch);
  });
  worker.Finish();
  uint64_t overflowed = 0;
  for (const Profile::Process& process : profile.processes()) {
    overflowed += Overflowed(process.tallies);
  }
  if (overflowed > overflowed_before) {
    log.Warn(absl::StrCat("the distinct stacks fill ", ReadableSize(kMostProfileBytes),
                          ", so further ones count as [overflow]; select less"));
  }
  return code;
}

bool HasWeights(const Profile& profile, EventKind kind) {
  std::map<uint32_t, bool> process_has_weights;
  for (const Profile::Row& row : profile.Rows()) {
    if (row.key.kind == kind) process_has_weights[row.key.process] |= row.weight > 0;
  }
  return std::all_of(process_has_weights.begin(), process_has_weights.end(),
                     [](const auto& process) { return process.second; });
}

ExitCode ReadWithProgress(BatchSource read, BatchSink sink, Terminal& terminal) {
  constexpr int64_t kPeriod = 250 * kMillisecond;
  int64_t next_ns = MonotonicNanos() + kPeriod;
  uint64_t samples = 0;
  return read([&](Batch& batch) {
    samples += batch.samples.size();
    if (const int64_t now_ns = MonotonicNanos(); now_ns >= next_ns) {
      terminal.Progress(absl::StrCat("Reading: ", samples, " samples so far"));
      next_ns = now_ns + kPeriod;
    }
    sink(batch);
  });
}

}  // namespace prof
