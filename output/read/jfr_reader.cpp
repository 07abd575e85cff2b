#include "output/read/jfr_reader.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include <algorithm>

#include "output/read/jfr/chunk.h"
#include "output/read/jfr/events.h"

namespace prof {
namespace {

using jfr_in::Allowance;
using jfr_in::ChunkHeader;

Status ReadChunk(jfr_in::Input& input, const ChunkHeader& header, jfr_in::Stream& stream) {
  jfr_in::Chunk chunk(input, header);
  Status status = chunk.Load();
  if (status.ok()) status = ReadEvents(chunk, stream);
  return status.ok() && !chunk.damage().empty() ? Failure(chunk.damage()) : status;
}

}  // namespace

bool LooksLikeJfr(absl::string_view bytes) { return absl::StartsWith(bytes, jfr_in::kMagic); }

Status ReadJfr(jfr_in::Input& input, BatchSink sink, Log& log) {
  jfr_in::Stream stream{sink, Allowance(input.size())};
  Status fault;
  for (uint64_t offset = 0; offset == 0 || offset < input.size();) {
    const StatusOr<ChunkHeader> header = ChunkHeader::Read(input, offset);
    fault.Update(header.ok() ? ReadChunk(input, *header, stream) : header.status());
    if (!header.ok() || stream.allowance.IsSpent()) break;
    offset = header->end;
  }
  if (input.error() != 0) fault = ErrnoToStatus(input.error(), "cannot read it");
  if (stream.allowance.IsSpent()) {
    fault = Failure(absl::StrCat("its names and stacks expand to over ", Allowance::kFactor,
                                 " times its size, the limit"));
  }
  if (stream.nameless_samples > 0) fault.Update(Failure("it is corrupt"));
  if (fault.ok()) return fault;

  const uint64_t lost = stream.nameless_samples;
  if (stream.batches == 0) {
    return lost == 0 ? fault : Failure(absl::StrCat(fault.message(), ", and its stacks are lost"));
  }
  log.Warn(absl::StrCat(
      fault.message(), "; using the ", stream.samples, " whole samples",
      lost == 0 ? "" : absl::StrCat(", without ", lost, " that lost their stacks or threads")));
  return OkStatus();
}

std::optional<std::pair<int64_t, int64_t>> JfrTimeRange(jfr_in::Input& input) {
  std::optional<std::pair<int64_t, int64_t>> range;
  for (uint64_t offset = 0; offset < input.size();) {
    const StatusOr<ChunkHeader> header = ChunkHeader::Read(input, offset);
    if (!header.ok()) break;
    // Only reading it would tell.
    const bool has_no_end = header->is_cut && header->end_ns == header->start_ns;
    if (header->start_ns == 0 || has_no_end) return std::nullopt;
    if (!range) range.emplace(header->start_ns, header->end_ns);
    range->first = std::min(range->first, header->start_ns);
    range->second = std::max(range->second, header->end_ns);
    offset = header->end;
  }
  return range;
}

void ReadJfrSettings(jfr_in::Input& input,
                     absl::FunctionRef<void(const std::string&, const std::string&)> visit) {
  const StatusOr<ChunkHeader> header = ChunkHeader::Read(input, 0);
  if (!header.ok()) return;
  jfr_in::Chunk chunk(input, *header);
  if (!chunk.Load().ok()) return;
  chunk.ForEachRecord({"jdk.ActiveSetting"}, [&](const jfr_in::Record& setting) {
    visit(setting.Text("name"), setting.Text("value"));
    return true;
  });
}

}  // namespace prof
