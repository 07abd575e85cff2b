#include "cli/report/merged_jfr.h"

#include <utility>

#include "cli/input/context_cut.h"
#include "cli/input/selector.h"
#include "cli/report/add_up.h"
#include "control/parse_options.h"

namespace prof {
namespace {

JfrPlan PlanFor(const Batch& first, const JfrOptions& asked) {
  const JfrOptions usual;
  JfrOptions options = ParseOptions(first.source->options).config.jfr;
  if (asked.chunk_bytes != usual.chunk_bytes) options.chunk_bytes = asked.chunk_bytes;
  if (asked.chunk_ns != usual.chunk_ns) options.chunk_ns = asked.chunk_ns;
  if (asked.clock != usual.clock) options.clock = asked.clock;
  options.no_batch |= asked.no_batch;
  return {first.start_ns, first.monotonic_zero_ns, options};
}

}  // namespace

MergedJfr::MergedJfr(Descriptor scratch_file, JfrOptions options)
    : body_("a temporary file", "(no name)", std::move(scratch_file)),
      options_(std::move(options)),
      totals_(std::in_place, kMostProfileBytes) {}

void MergedJfr::Add(const Batch& batch) {
  if (!status().ok()) return;
  if ((!batch.samples.empty() && !IsAggregated(batch)) || HasContext(batch) || batch.jvm_chunks)
    totals_.reset();
  if (totals_) totals_->Add(batch);
  if (!writer_) writer_.emplace(PlanFor(batch, options_));
  const auto append = [&](absl::string_view piece) { body_.Append(piece); };
  for (const PlacedChunk& chunk : writer_->EndChunkBefore(batch)) chunk.WriteTo(append);
  writer_->Add(batch, append);
}

Status MergedJfr::WriteTo(ByteSink sink) const {
  if (totals_) {
    WriteJfr(*totals_, {}, sink);
    return OkStatus();
  }
  return writer_->End().WriteFile(
      [&](ByteSink body) { return body_.CopyTo(body, 0, body_.size()); }, sink);
}

}  // namespace prof
