#include "output/read/jfr/chunk.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include <utility>

#include "base/clock.h"

namespace prof::jfr_in {
namespace {

constexpr uint64_t kMetadataType = 0;
constexpr uint64_t kCheckpointType = 1;

constexpr uint64_t kMaxConstantBytes = uint64_t{2} << 30;

}  // namespace

StatusOr<ChunkHeader> ChunkHeader::Read(Input& input, uint64_t offset) {
  const std::string bytes = input.Copy(offset, kHeaderBytes);
  if (!absl::StartsWith(bytes, kMagic)) {
    return Failure(absl::StrCat("what follows byte ", offset, " is unfinished, or is not JFR"));
  }
  if (bytes.size() < kHeaderBytes) return Failure("it is truncated, inside a JFR header");
  Cursor in(absl::string_view(bytes).substr(kMagic.size()));
  const uint64_t major = in.BigEndian(2);
  const uint64_t minor = in.BigEndian(2);
  if (major != 1 && major != 2) {
    return Failure(absl::StrCat("it is JFR ", major, ".", minor,
                                ", and only versions 1 and 2, of OpenJDK 8u262 on, can be read"));
  }
  ChunkHeader header{.begin = offset};
  const uint64_t size = in.BigEndian(8);
  header.is_cut = size < kHeaderBytes || size > input.size() - offset;
  header.end = header.is_cut ? input.size() : offset + size;
  header.last_checkpoint = offset + in.BigEndian(8);
  header.metadata = offset + in.BigEndian(8);
  const uint64_t start = in.BigEndian(8);
  const uint64_t duration = in.BigEndian(8);
  header.start_ticks = in.BigEndian(8);
  const uint64_t ticks_per_second = in.BigEndian(8);
  if (!EndsByLatestTime(start, duration) || ticks_per_second == 0) {
    return Failure(size == 0 ? "its writer never finished it" : "its JFR header is corrupt");
  }
  header.nanos_per_tick = kSecond / static_cast<double>(ticks_per_second);
  header.start_ns = static_cast<int64_t>(start);
  header.end_ns = static_cast<int64_t>(start + duration);
  return header;
}

Chunk::Chunk(Input& input, const ChunkHeader& header) : input_(input), header_(header) {
  if (header.is_cut) NoteDamage(absl::StrCat("it is truncated or unfinished at byte ", header.end));
}

void Chunk::NoteDamage(absl::string_view cause) {
  if (damage_.empty()) damage_ = std::string(cause);
}

void Chunk::NoteCorruptEvent(uint64_t offset) {
  if (damage_.empty()) damage_ = absl::StrCat("it is corrupt at byte ", offset);
}

Status Chunk::Load() {
  if (Status status = LoadMetadata(); !status.ok()) {
    return damage_.empty() ? status : Failure(damage_);
  }
  uint64_t reached = LoadRun(header_.begin + kHeaderBytes);
  if (reached == header_.end) return OkStatus();
  NoteCorruptEvent(reached);
  for (const uint64_t checkpoint : ChainedCheckpoints()) {
    if (checkpoint > reached) reached = LoadRun(checkpoint);
  }
  return OkStatus();
}

Status Chunk::LoadMetadata() {
  Status stated = LoadMetadataAt(header_.metadata);
  if (stated.ok()) return stated;
  // The JDK repeats it as the chunk grows.
  uint64_t last = 0;
  Event event;
  for (uint64_t offset = header_.begin + kHeaderBytes;
       offset < header_.end && ReadEvent(offset, header_.end, event); offset = event.end) {
    if (event.type == kMetadataType) last = offset;
  }
  return LoadMetadataAt(last).ok() ? OkStatus() : stated;
}

Status Chunk::LoadMetadataAt(uint64_t offset) {
  Event event;
  if (offset < header_.begin + kHeaderBytes || offset >= header_.end ||
      !ReadEvent(offset, header_.end, event) || event.type != kMetadataType) {
    return Failure("its metadata is missing");
  }
  if (event.end - offset > kMaxEventBytes) return Failure("its metadata is over 16 MiB, the limit");
  return schema_.Parse(input_.View(event.fields_offset, event.end - event.fields_offset));
}

// Returns where the whole events end.
uint64_t Chunk::LoadRun(uint64_t offset) {
  // The JDK may write an event whose type it no longer declares. We never do.
  const bool declares_all = schema_.Has("libprof.Format");
  const Type* const restart = declares_all ? &schema_.Named("libprof.Restart") : nullptr;
  const uint64_t begin = offset;
  Event event;
  for (; offset < header_.end && ReadEvent(offset, header_.end, event); offset = event.end) {
    if (event.type == kCheckpointType) {
      later_sections_.empty() ? LoadCheckpoint(event) : later_sections_.push_back(event);
    } else if (Type* type = schema_.Find(event.type)) {
      ++type->event_count;
      if (type == restart) later_sections_.push_back(event);
    } else if (declares_all && event.type != kMetadataType) {
      break;
    }
  }
  whole_runs_.emplace_back(begin, offset);
  return offset;
}

void Chunk::LoadNextSection() {
  if (later_sections_.empty()) return;
  for (Type* type : std::exchange(filled_types_, {})) type->pool = {};
  checkpoints_.clear();
  checkpoint_bytes_ = 0;
  later_sections_.pop_front();
  for (; !later_sections_.empty() && later_sections_.front().type == kCheckpointType;
       later_sections_.pop_front()) {
    LoadCheckpoint(later_sections_.front());
  }
}

void Chunk::LoadCheckpoint(const Event& event) {
  const uint64_t size = event.end - event.fields_offset;
  checkpoint_bytes_ += size;
  if (checkpoint_bytes_ > kMaxConstantBytes) {
    return NoteDamage("a chunk has over 2 GiB of names and stacks, the limit");
  }
  const std::string& bytes =
      checkpoints_.emplace_back(input_.Copy(event.fields_offset, size, kConstantPadding));
  Cursor in({bytes.data(), bytes.size() - kConstantPadding});
  in.SkipVarints(3);  // The time, the duration, and the way to the one before.
  in.Byte();
  for (size_t pools = in.Count(); pools > 0 && in.ok(); --pools) {
    Type* const type = schema_.Find(in.Varint());
    if (type == nullptr) return NoteCorruptEvent(event.offset);
    const bool is_thread = type->name == "java.lang.Thread";
    if (type->pool.empty() && !is_thread) filled_types_.push_back(type);
    for (size_t count = in.Count(); count > 0 && in.ok(); --count) {
      const uint64_t key = in.Varint();
      absl::string_view value = in.rest();
      SkipValue(*type, in);
      if (!in.ok()) break;
      value.remove_suffix(in.left());
      type->pool.Set(key, is_thread ? absl::string_view(threads_.emplace_back(value)) : value);
    }
  }
  if (!in.ok()) NoteCorruptEvent(event.offset);
}

// In the file's order. Each leads back to the one before.
std::vector<uint64_t> Chunk::ChainedCheckpoints() {
  constexpr size_t kThreeVarints = 27;
  std::vector<uint64_t> offsets;
  Event event;
  for (uint64_t offset = header_.last_checkpoint, limit = header_.end;
       offset > header_.begin && offset < limit && ReadEvent(offset, limit, event) &&
       event.type == kCheckpointType;) {
    offsets.push_back(offset);
    Cursor in(input_.View(event.fields_offset, kThreeVarints));
    in.SkipVarints(2);
    limit = offset;
    offset += in.Varint();
  }
  std::ranges::reverse(offsets);
  return offsets;
}

void Chunk::ForEachRecord(std::initializer_list<absl::string_view> types,
                          absl::FunctionRef<bool(const Record&)> visit) {
  std::vector<Record> records;
  uint64_t left = 0;
  for (const absl::string_view name : types) {
    if (CountOf(name) == 0) continue;
    records.emplace_back(schema_.Named(name));
    left += CountOf(name);
  }
  if (left == 0) return;
  ForEachEvent([&](const Event& event) {
    for (Record& record : records) {
      if (record.type().id == event.type) {
        return (!Decode(event, record) || visit(record)) && --left > 0;
      }
    }
    return true;
  });
}

}  // namespace prof::jfr_in
