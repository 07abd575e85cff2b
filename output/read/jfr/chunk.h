// One self-contained part of a recording: its header, types and constants, and where events are.
// Context: allocates, and waits on the disk; never in a signal handler. Threads: one at a time.
// It holds the constants, which are the names and stacks, as they are in the file, but no sample.
// Of one of ours it holds only those of a section, which ends at a libprof.Restart event.
// After damage it goes on from the next checkpoint that the header leads to.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/strings/string_view.h>

#include <algorithm>
#include <cstdint>
#include <deque>
#include <initializer_list>
#include <string>
#include <vector>

#include "base/status.h"
#include "output/read/jfr/cursor.h"
#include "output/read/jfr/input.h"
#include "output/read/jfr/schema.h"
#include "profile/batch.h"

namespace prof::jfr_in {

inline constexpr absl::string_view kMagic("FLR\0", 4);
inline constexpr uint64_t kHeaderBytes = 68;

// So many bytes can be loaded from anywhere in a constant.
inline constexpr size_t kConstantPadding = 16;

// Offsets count from the start of the file. Times are since the epoch.
struct ChunkHeader {
  uint64_t begin = 0;
  uint64_t end = 0;  // No further than the file's.
  uint64_t last_checkpoint = 0;
  uint64_t metadata = 0;
  int64_t start_ns = 0;
  int64_t end_ns = 0;
  uint64_t start_ticks = 0;
  double nanos_per_tick = 1;
  bool is_cut = false;  // The file ends early, or its writer never stated a size.

  static StatusOr<ChunkHeader> Read(Input& input, uint64_t offset);

  // Always from 0 to 2^62, so that sums and differences of times do not overflow.
  int64_t TimeOf(uint64_t ticks) const {
    const auto since = static_cast<int64_t>(NanosOf(ticks - start_ticks));
    return std::clamp(since, -start_ns, kLatestTime - start_ns) + start_ns;
  }
  // Both are signed numbers, held as they are in the file.
  uint64_t NanosOf(uint64_t ticks) const {
    if (nanos_per_tick == 1) return ticks;
    const double nanos = static_cast<double>(static_cast<int64_t>(ticks)) * nanos_per_tick;
    constexpr auto kLongest = static_cast<double>(kLatestTime);
    return static_cast<int64_t>(std::clamp(nanos, -kLongest, kLongest));
  }
};

// What a file may still expand to. A few bytes can refer to a long name or a deep stack.
class Allowance {
 public:
  explicit Allowance(uint64_t file_bytes) : left_(kBaseBytes + kFactor * file_bytes) {}

  void Spend(uint64_t bytes) { left_ -= std::min(left_, bytes); }
  bool IsSpent() const { return left_ == 0; }

  static constexpr uint64_t kBaseBytes = uint64_t{16} << 20;
  static constexpr uint64_t kFactor = 64;

 private:
  uint64_t left_;
};

class Chunk {
 public:
  Chunk(Input& input, const ChunkHeader& header);

  // Fails if there is no metadata. For other faults see damage().
  Status Load();

  // Replaces the constants, but for threads, with those of the next section.
  void LoadNextSection();

  const ChunkHeader& header() const { return header_; }
  const Schema& schema() const { return schema_; }
  uint64_t CountOf(absl::string_view type) const { return schema_.Named(type).event_count; }

  // The first fault, or empty.
  const std::string& damage() const { return damage_; }
  void NoteDamage(absl::string_view cause);
  void NoteCorruptEvent(uint64_t offset);

  int64_t TimeOf(uint64_t ticks) const { return header_.TimeOf(ticks); }
  uint64_t NanosOf(uint64_t ticks) const { return header_.NanosOf(ticks); }

  struct Event {
    uint64_t offset = 0;
    uint64_t type = 0;
    uint64_t fields_offset = 0;
    uint64_t end = 0;
  };

  // In the file's order, until `visit` returns false.
  template <typename Visit>
  void ForEachEvent(Visit visit) {
    for (const auto& [begin, end] : whole_runs_) {
      Event event;
      for (uint64_t offset = begin; offset < end; offset = event.end) {
        // It was whole when it was loaded, but the file may have changed.
        if (!ReadEvent(offset, end, event)) return NoteCorruptEvent(offset);
        if (!visit(event)) return;
      }
    }
  }

  // Notes a failure as damage. Texts can be had only until the next event is read.
  bool Decode(const Event& event, Record& record) {
    Cursor in(input_.View(event.fields_offset,
                          std::min(event.end - event.fields_offset, kMaxEventBytes)));
    if (record.Read(in)) return true;
    NoteCorruptEvent(event.offset);
    return false;
  }

  // For the few events that describe the rest. Stops after the last of them.
  void ForEachRecord(std::initializer_list<absl::string_view> types,
                     absl::FunctionRef<bool(const Record&)> visit);

 private:
  static constexpr uint64_t kMaxEventBytes = uint64_t{16} << 20;

  [[gnu::always_inline]] bool ReadEvent(uint64_t offset, uint64_t limit, Event& event) {
    constexpr uint64_t kTwoVarints = 18;
    const absl::string_view start = input_.View(offset, std::min(kTwoVarints, limit - offset));
    Cursor in(start);
    const uint64_t size = in.Varint();
    event.offset = offset;
    event.type = in.Varint();
    event.fields_offset = offset + (start.size() - in.left());
    event.end = offset + size;
    return in.ok() && size <= limit - offset && event.fields_offset <= event.end;
  }

  Status LoadMetadata();
  Status LoadMetadataAt(uint64_t offset);
  uint64_t LoadRun(uint64_t offset);
  void LoadCheckpoint(const Event& event);
  std::vector<uint64_t> ChainedCheckpoints();

  Input& input_;
  const ChunkHeader header_;
  Schema schema_;
  std::deque<std::string> checkpoints_;
  uint64_t checkpoint_bytes_ = 0;
  std::vector<Type*> filled_types_;
  std::deque<std::string> threads_;
  // Their checkpoints, each section's after the event that starts it.
  std::deque<Event> later_sections_;
  std::vector<std::pair<uint64_t, uint64_t>> whole_runs_;  // Of events, from and to an offset.
  std::string damage_;
};

}  // namespace prof::jfr_in
