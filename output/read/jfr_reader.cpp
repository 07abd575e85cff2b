#include "output/read/jfr_reader.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <memory>

#include "output/jfr/placed_chunk.h"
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

// Whether it is one of the JVM's that we put beside our own. At a file's start it stands alone.
bool IsPlaced(jfr_in::Input& input, const ChunkHeader& header) {
  constexpr size_t kFiveVarints = 45;
  if (header.begin == 0 || header.metadata != header.begin + jfr_in::kHeaderBytes) return false;
  const std::string start = input.Copy(header.metadata, kFiveVarints);
  jfr_in::Cursor in(start);
  in.SkipVarints(4);  // The size, the type, the time and the duration.
  return in.Varint() >> 32 == kPlacedMetadataId >> 32;
}

Status PassOnPlaced(jfr_in::Input& input, const ChunkHeader& header, jfr_in::Stream& stream,
                    JvmEvents jvm_events) {
  constexpr uint64_t kMostBytes = uint64_t{1} << 30;
  if (header.is_cut)
    return Failure(absl::StrCat("it is truncated or unfinished at byte ", header.end));
  if (jvm_events == JvmEvents::kSkipped || stream.source == nullptr) return OkStatus();
  if (header.end - header.begin > kMostBytes)
    return Failure("a chunk of the JVM's events is over 1 GiB, the limit");
  const auto bytes =
      std::make_shared<std::string>(input.Copy(header.begin, header.end - header.begin));
  Batch carrier{.source = stream.source,
                .start_ns = stream.end_ns,
                .end_ns = stream.end_ns,
                .restarts_ids = true,
                .jvm_chunks = std::make_shared<JvmChunks>(JvmChunks{{{*bytes, bytes}}})};
  stream.sink(carrier);
  return OkStatus();
}

}  // namespace

bool LooksLikeJfr(absl::string_view bytes) { return absl::StartsWith(bytes, jfr_in::kMagic); }

Status ReadJfr(jfr_in::Input& input, BatchSink sink, Log& log, JvmEvents jvm_events) {
  jfr_in::Stream stream{sink, Allowance(input.size())};
  Status fault;
  for (uint64_t offset = 0; offset == 0 || offset < input.size();) {
    const StatusOr<ChunkHeader> header = ChunkHeader::Read(input, offset);
    fault.Update(header.status());
    if (!header.ok()) break;
    fault.Update(IsPlaced(input, *header) ? PassOnPlaced(input, *header, stream, jvm_events)
                                          : ReadChunk(input, *header, stream));
    if (stream.allowance.IsSpent()) break;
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
    offset = header->end;
    if (IsPlaced(input, *header)) continue;
    // Only reading it would tell.
    const bool has_no_end = header->is_cut && header->end_ns == header->start_ns;
    if (header->start_ns == 0 || has_no_end) return std::nullopt;
    if (!range) range.emplace(header->start_ns, header->end_ns);
    range->first = std::min(range->first, header->start_ns);
    range->second = std::max(range->second, header->end_ns);
  }
  return range;
}

void ReadJfrSettings(jfr_in::Input& input,
                     absl::FunctionRef<void(const std::string&, const std::string&)> visit) {
  for (uint64_t offset = 0; offset < input.size();) {
    const StatusOr<ChunkHeader> header = ChunkHeader::Read(input, offset);
    if (!header.ok()) return;
    offset = header->end;
    jfr_in::Chunk chunk(input, *header);
    if (IsPlaced(input, *header) || !chunk.Load().ok()) continue;
    chunk.ForEachRecord({"jdk.ActiveSetting"}, [&](const jfr_in::Record& setting) {
      visit(setting.Text("name"), setting.Text("value"));
      return true;
    });
  }
}

}  // namespace prof
