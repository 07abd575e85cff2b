#include "output/jfr/placed_chunk.h"

#include <absl/hash/hash.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "output/jfr/chunk_header.h"
#include "output/jfr/encoder.h"
#include "output/jfr/metadata.h"
#include "output/jfr/metadata_tree.h"
#include "output/read/jfr/chunk.h"

namespace prof {
namespace {

// Above all of ours.
constexpr uint32_t kFirstPlacedType = 256;
// The highest that async-profiler's converter takes.
constexpr uint64_t kPlacedStackBit = uint64_t{1} << 30;

constexpr size_t kMostMetadataBytes = size_t{16} << 20;
constexpr int kMostPlacedNesting = 12;
// A pool that is larger goes on in another checkpoint. The converter wants small ones whole.
constexpr size_t kPoolPieceBytes = size_t{256} << 10;
constexpr size_t kMostMappedBytes = size_t{1} << 20;

// Of a checkpoint that only repeats the chunk's header, for those who stream it.
constexpr uint8_t kRepeatsHeader = 2;

struct RawEvent {
  uint64_t type;
  absl::string_view fields;
  size_t size;
};

std::optional<RawEvent> FirstEventOf(absl::string_view bytes) {
  jfr_in::Cursor in(bytes);
  const uint64_t size = in.Varint();
  const uint64_t type = in.Varint();
  const size_t start = bytes.size() - in.left();
  if (!in.ok() || size > bytes.size() || size < start) return std::nullopt;
  return RawEvent{type, bytes.substr(start, size - start), size};
}

// Our chunks have these two events too, and Mission Control renames one whose fields differ.
bool IsDropped(absl::string_view type, absl::string_view field) {
  constexpr absl::string_view kNotOurs[] = {"duration", "eventThread", "stackTrace", "disk",
                                            "flushInterval"};
  return (type == "jdk.ActiveSetting" || type == "jdk.ActiveRecording") &&
         std::ranges::count(kNotOurs, field) > 0;
}

size_t HashOfLayout(const jfr_in::Type& type) {
  size_t hash = absl::HashOf(type.name);
  for (const jfr_in::Field& field : type.fields)
    hash = absl::HashOf(hash, field.name, field.type->name, field.is_pooled, field.is_array);
  return hash;
}

}  // namespace

// A chunk's header and types.
struct PlacedChunk::Opened {
  // False unless it is whole enough to be rewritten.
  bool Open(absl::string_view bytes) {
    jfr_in::Input input(bytes);
    const StatusOr<jfr_in::ChunkHeader> read = jfr_in::ChunkHeader::Read(input, 0);
    if (!read.ok() || read->is_cut || read->metadata >= read->end) return false;
    header = *read;
    const std::optional<RawEvent> event = FirstEventOf(bytes.substr(header.metadata));
    if (!event || event->type != static_cast<uint64_t>(jfr::Type::kMetadata)) return false;
    metadata = event->fields;
    return metadata.size() <= kMostMetadataBytes && schema.Parse(metadata).ok();
  }

  jfr_in::ChunkHeader header;
  absl::string_view metadata;
  jfr_in::Schema schema;
};

class PlacedChunk::Rewriter {
 public:
  Rewriter(const PlacedChunk& placed, ByteSink sink)
      : placed_(placed), bytes_(placed.chunk_.bytes), sink_(sink) {}

  // From after the event's type, or nothing.
  std::string Metadata() {
    if (!chunk_.Open(bytes_)) return "";
    PlanTypes();
    PutMetadata();
    return std::string(FirstEventOf(out_.bytes()).value_or(RawEvent{}).fields);
  }

  // Writes all that follows the header, and returns that; or nothing.
  std::string Run() {
    if (Metadata().empty()) return "";
    const jfr_in::ChunkHeader& old = chunk_.header;
    absl::string_view rest = bytes_.substr(0, old.end).substr(jfr_in::kHeaderBytes);
    while (const std::optional<RawEvent> event = FirstEventOf(rest)) {
      event->type == static_cast<uint64_t>(jfr::Type::kCheckpoint) ? PutCheckpoint(event->fields)
                                                                   : PutEvent(*event);
      rest.remove_prefix(event->size);
      Advance(rest);
    }
    // Readers insist on one.
    if (checkpoint_ == 0) PutPools(old.start_ticks, /*count=*/0, {});
    Flush();
    GivePagesBack();
    return jfr::EncodeHeader(
        {.size = flushed_,
         .checkpoint = checkpoint_,
         .metadata = jfr::kChunkHeaderBytes,
         .start_ns = old.start_ns,
         .end_ns = old.end_ns,
         .start_ticks = TicksOf(old.start_ticks),
         .version = static_cast<uint32_t>(jfr_in::Cursor(bytes_.substr(4)).BigEndian(4))});
  }

 private:
  enum class Change : uint8_t { kNone, kTime, kSpan, kStackKey, kTypeId, kInside, kDropped };
  struct Plan {
    const jfr_in::Type* type = nullptr;
    uint32_t id = 0;
    bool is_left_out = false;
    std::vector<Change> changes;  // By field.
  };

  static bool IsStack(const jfr_in::Type& type) { return type.name == "jdk.types.StackTrace"; }

  static Change ChangeOfNumber(const jfr_in::Field& field) {
    if (field.encoding != jfr_in::Encoding::kVarint) return Change::kNone;
    if (field.is_pooled) return IsStack(*field.type) ? Change::kStackKey : Change::kNone;
    if (field.ticks == jfr_in::Ticks::kNone) return Change::kNone;
    return field.ticks == jfr_in::Ticks::kTime ? Change::kTime : Change::kSpan;
  }

  static Change ChangeOf(const jfr_in::Type& owner, const jfr_in::Field& field) {
    if (IsDropped(owner.name, field.name)) return Change::kDropped;
    if (field.encoding == jfr_in::Encoding::kStruct)
      return field.type->is_plain ? Change::kNone : Change::kInside;
    const bool is_type_id = owner.name == "jdk.ActiveSetting" && field.name == "id";
    return is_type_id && field.IsVarint() ? Change::kTypeId : ChangeOfNumber(field);
  }

  bool IsLeftOut(absl::string_view name) const {
    const std::vector<std::string>* const names = placed_.chunk_.left_out.get();
    return names != nullptr && std::ranges::count(*names, name) > 0;
  }

  void PlanTypes() {
    for (const auto& [old_id, id] : *placed_.type_ids_) {
      const jfr_in::Type& type = *chunk_.schema.Find(old_id);
      Plan& plan = plans_[old_id] = {&type, id, IsLeftOut(type.name)};
      for (const jfr_in::Field& field : type.fields) plan.changes.push_back(ChangeOf(type, field));
    }
  }

  const Plan* PlanOf(uint64_t old_id) const {
    const auto found = plans_.find(old_id);
    return found == plans_.end() ? nullptr : &found->second;
  }

  uint64_t TicksOf(uint64_t old_ticks) const {
    return static_cast<uint64_t>(chunk_.header.TimeOf(old_ticks)) - placed_.zero_ns_;
  }

  void PutMetadata() {
    jfr::MetadataTree tree(chunk_.metadata);
    std::erase_if(tree.classes(), [&](const auto& type) { return IsLeftOut(type["name"]); });
    for (jfr::MetadataTree::Element& type : tree.classes()) {
      std::erase_if(type.children, [&](const auto& part) {
        return part.name == "field" && IsDropped(type["name"], part["name"]);
      });
    }
    tree.Renumber([&](uint64_t old_id) {
      const Plan* const plan = PlanOf(old_id);
      return plan == nullptr ? std::nullopt : std::optional<uint64_t>(plan->id);
    });
    tree.PutEvent(out_, TicksOf(chunk_.header.start_ticks), placed_.metadata_id_);
  }

  void PutEvent(const RawEvent& event) {
    const Plan* const plan = PlanOf(event.type);
    if (plan == nullptr || plan->is_left_out) return;
    jfr_in::Cursor in(event.fields);
    const size_t start = out_.size();
    out_.Put(plan->id);
    CopyValue(*plan, in, out_, 0);
    in.ok() ? out_.CloseEvent(start) : out_.CutTo(start);
  }

  // Each pool gets a checkpoint of its own, so that none has to be held whole.
  void PutCheckpoint(absl::string_view fields) {
    jfr_in::Cursor in(fields);
    const uint64_t ticks = in.Varint();
    in.SkipVarints(2);
    if ((in.Byte() & kRepeatsHeader) != 0) return;
    for (size_t pools = in.Count(); pools > 0 && in.ok(); --pools) {
      const Plan* const plan = PlanOf(in.Varint());
      if (plan == nullptr) return;
      for (size_t left = in.Count(); left > 0 && in.ok();) {
        left -= PutPoolPiece(*plan, ticks, in, left);
        Advance(in.rest());
      }
    }
  }

  // Returns how many entries it took.
  size_t PutPoolPiece(const Plan& plan, uint64_t ticks, jfr_in::Cursor& in, size_t most) {
    jfr::Encoder entries;
    size_t count = 0;
    for (; count < most && entries.size() < kPoolPieceBytes; ++count) {
      const size_t start = entries.size();
      entries.Put(Changed(IsStack(*plan.type) ? Change::kStackKey : Change::kNone, in));
      CopyValue(plan, in, entries, 0);
      if (in.ok()) continue;
      entries.CutTo(start);
      break;
    }
    // The JDK refuses a file with an empty pool.
    if (count == 0) return 0;
    jfr::Encoder pool;
    pool.Put(plan.id, count);
    pool.PutRaw(entries.bytes());
    PutPools(ticks, /*count=*/1, pool.bytes());
    return count;
  }

  void PutPools(uint64_t old_ticks, size_t count, absl::string_view pools) {
    const size_t start = out_.size();
    const uint64_t offset = flushed_ + start;
    out_.Put(jfr::Type::kCheckpoint, TicksOf(old_ticks), /*duration=*/0,
             checkpoint_ == 0 ? 0 : checkpoint_ - offset, /*flush=*/false, count);
    out_.PutRaw(pools);
    out_.CloseEvent(start);
    checkpoint_ = offset;
  }

  void CopyValue(const Plan& plan, jfr_in::Cursor& in, jfr::Encoder& out, int depth) const {
    if (depth > kMostPlacedNesting) return in.Fail();
    absl::string_view unchanged = in.rest();
    const auto copy_unchanged = [&] {
      out.PutRaw(unchanged.substr(0, unchanged.size() - in.left()));
    };
    const jfr_in::Type& type = *plan.type;
    if (type.encoding != jfr_in::Encoding::kStruct) {
      SkipValue(type, in);
      return copy_unchanged();
    }
    for (size_t i = 0; i < type.fields.size() && in.ok(); ++i) {
      const jfr_in::Field& field = type.fields[i];
      const Change change = plan.changes[i];
      if (change == Change::kNone) {
        SkipValue(field, in);
        continue;
      }
      size_t count = change == Change::kDropped ? 0 : field.is_array ? in.Count() : 1;
      copy_unchanged();
      if (change == Change::kDropped) SkipValue(field, in);
      for (; count > 0 && in.ok(); --count) {
        change == Change::kInside ? CopyValue(*PlanOf(field.type->id), in, out, depth + 1)
                                  : out.Put(Changed(change, in));
      }
      unchanged = in.rest();
    }
    copy_unchanged();
  }

  uint64_t Changed(Change change, jfr_in::Cursor& in) const {
    const uint64_t value = in.Varint();
    if (change == Change::kStackKey) return value == 0 ? 0 : value | kPlacedStackBit;
    if (change == Change::kTypeId) {
      if (const Plan* const plan = PlanOf(value); plan != nullptr && !plan->is_left_out)
        return plan->id;
      in.Fail();
    }
    const bool is_unknown_or_forever =
        value == static_cast<uint64_t>(INT64_MIN) || value == INT64_MAX;
    if (change == Change::kNone || is_unknown_or_forever) return value;
    return change == Change::kTime ? TicksOf(value) : chunk_.header.NanosOf(value);
  }

  // `rest` begins with what has not been read yet.
  void Advance(absl::string_view rest) {
    if (out_.size() >= kSinkPieceBytes) Flush();
    const auto read = static_cast<size_t>(rest.data() - bytes_.data());
    if (read < given_back_ + kMostMappedBytes) return;
    given_back_ = read;
    GivePagesBack();
  }

  void GivePagesBack() const {
    if (!placed_.chunk_.is_mapped) return;
    const size_t before = reinterpret_cast<uintptr_t>(bytes_.data()) % getpagesize();
    madvise(const_cast<char*>(bytes_.data()) - before, before + bytes_.size(), MADV_DONTNEED);
  }

  void Flush() {
    sink_(out_.bytes());
    flushed_ += out_.size();
    out_.Clear();
  }

  const PlacedChunk& placed_;
  const absl::string_view bytes_;
  const ByteSink sink_;
  Opened chunk_;
  HashMap<uint64_t, Plan> plans_;  // By the old id.
  jfr::Encoder out_;
  uint64_t flushed_ = jfr::kChunkHeaderBytes;
  uint64_t checkpoint_ = 0;  // The offset of the last.
  size_t given_back_ = 0;
};

PlacedChunk::PlacedChunk(JvmChunk chunk, ChunkPlaces& places)
    : chunk_(std::move(chunk)),
      zero_ns_(places.zero_ns),
      metadata_id_(kPlacedMetadataId + places.count++) {
  auto ids = std::make_shared<HashMap<uint64_t, uint32_t>>();
  if (Opened opened; opened.Open(chunk_.bytes)) {
    HashMap<size_t, uint32_t> twins;  // Two class loaders may each define one event.
    for (const jfr_in::Type& type : opened.schema.types()) {
      const size_t layout = HashOfLayout(type);
      const uint32_t next = kFirstPlacedType + places.type_ids.size();
      const auto known = places.type_ids.try_emplace(absl::HashOf(layout, twins[layout]++), next);
      ids->try_emplace(type.id, known.first->second);
    }
  }
  type_ids_ = std::move(ids);
}

std::string PlacedChunk::Metadata() const {
  const auto discard = [](absl::string_view) {};
  return Rewriter(*this, discard).Metadata();
}

uint64_t PlacedChunk::Measure() {
  uint64_t size = 0;
  const auto count = [&](absl::string_view piece) { size += piece.size(); };
  header_ = Rewriter(*this, count).Run();
  return header_.size() + size;
}

// The header holds sizes and a sink cannot go back, so the first pass only measures.
void PlacedChunk::WriteTo(ByteSink sink) const {
  const auto discard = [](absl::string_view) {};
  const std::string header = header_.empty() ? Rewriter(*this, discard).Run() : header_;
  if (header.empty()) return;
  sink(header);
  Rewriter(*this, sink).Run();
}

}  // namespace prof
