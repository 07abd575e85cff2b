#include "cli/report/merged_jfr.h"

#include <utility>

#include "cli/input/context_cut.h"
#include "cli/input/selector.h"
#include "cli/report/add_up.h"

namespace prof {

MergedJfr::MergedJfr(Descriptor scratch_file)
    : body_("a temporary file", "(no name)", std::move(scratch_file)),
      totals_(std::in_place, kMostProfileBytes) {}

void MergedJfr::Add(const Batch& batch) {
  if (!status().ok()) return;
  if ((!batch.samples.empty() && !IsAggregated(batch)) || HasContext(batch)) totals_.reset();
  if (totals_) totals_->Add(batch);
  if (!writer_) writer_.emplace(batch.start_ns);
  writer_->Add(batch, [&](absl::string_view piece) { body_.Append(piece); });
}

Status MergedJfr::WriteTo(ByteSink sink) const {
  if (totals_) {
    WriteJfr(*totals_, {}, sink);
    return OkStatus();
  }
  const JfrWriter::Ending ending = writer_->End();
  sink(ending.header);
  Status copied = body_.CopyTo(sink, 0, body_.size());
  sink(ending.last_bytes);
  return copied;
}

}  // namespace prof
