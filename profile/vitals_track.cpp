#include "profile/vitals_track.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace prof {
namespace {

constexpr size_t kFewestRecords = 64;
constexpr size_t kLongestCondition = 64;
constexpr uint32_t kFinestSlotBits = 20;  // About a millisecond.
constexpr uint32_t kWidestSlotBits = 63;

// Times and amounts may come from any file.
int64_t InRange(int64_t value) { return std::clamp<int64_t>(value, 0, kLatestTime); }

VitalsRecord RecordOf(const Vitals& vitals, uint32_t process) {
  VitalsRecord record{.process = process,
                      .start_ns = InRange(vitals.start_ns),
                      .end_ns = InRange(std::max(vitals.start_ns, vitals.end_ns)),
                      .resident_bytes = vitals.resident_bytes,
                      .heap_used_bytes = vitals.heap_used_bytes,
                      .heap_committed_bytes = vitals.heap_committed_bytes};
  const int64_t length_ns = record.end_ns - record.start_ns;
  if (vitals.user_ns >= 0) {
    record.cores.Add(InRange(vitals.user_ns) + InRange(vitals.system_ns), length_ns);
  }
  record.capacity.Add(vitals.capacity_ns, length_ns);
  record.machine.Add(vitals.machine_busy_ns, vitals.machine_capacity_ns);
  record.throttled.Add(vitals.throttled_ns, length_ns);
  return record;
}

EpisodesRecord RecordOf(const Episode& episode, uint32_t process) {
  const int64_t end_ns = InRange(episode.end_ns);
  const int64_t length_ns = std::min(InRange(episode.length_ns), end_ns);
  return {.process = process,
          .start_ns = end_ns - length_ns,
          .end_ns = end_ns,
          .count = 1,
          .total_ns = static_cast<double>(length_ns),
          .longest_ns = length_ns,
          .condition = ToValidUtf8(episode.condition, kLongestCondition)};
}

// The records must be in order of process and start.
template <typename Record>
void MergeWithinSlots(std::vector<Record>& records, uint32_t slot_bits) {
  size_t kept = 0;
  for (Record& record : records) {
    if (kept > 0 && records[kept - 1].process == record.process &&
        records[kept - 1].start_ns >> slot_bits == record.start_ns >> slot_bits) {
      records[kept - 1] += record;
    } else {
      std::swap(records[kept++], record);
    }
  }
  records.resize(kept);
}

}  // namespace

void KnownRatio::Add(int64_t more_part, int64_t more_whole) {
  if (more_part < 0 || more_whole <= 0) return;
  *this += {static_cast<double>(more_part), static_cast<double>(more_whole)};
}

KnownRatio& KnownRatio::operator+=(const KnownRatio& other) {
  part += other.part;
  whole += other.whole;
  return *this;
}

std::optional<double> KnownRatio::value() const {
  return whole > 0 ? std::optional(part / whole) : std::nullopt;
}

VitalsRecord& VitalsRecord::operator+=(const VitalsRecord& other) {
  start_ns = std::min(start_ns, other.start_ns);
  end_ns = std::max(end_ns, other.end_ns);
  cores += other.cores;
  capacity += other.capacity;
  machine += other.machine;
  throttled += other.throttled;
  resident_bytes = std::max(resident_bytes, other.resident_bytes);
  heap_used_bytes = std::max(heap_used_bytes, other.heap_used_bytes);
  heap_committed_bytes = std::max(heap_committed_bytes, other.heap_committed_bytes);
  return *this;
}

EpisodesRecord& EpisodesRecord::operator+=(const EpisodesRecord& other) {
  if (condition != other.condition) condition = count == 0 ? other.condition : "";
  start_ns = std::min(start_ns, other.start_ns);
  end_ns = std::max(end_ns, other.end_ns);
  count += other.count;
  total_ns += other.total_ns;
  longest_ns = std::max(longest_ns, other.longest_ns);
  return *this;
}

VitalsTrack::VitalsTrack(size_t most_records)
    : most_records_(std::clamp(most_records, kFewestRecords, kMaxRecords)) {}

template <typename Record>
void VitalsTrack::Put(List<Record>& list, Record record) {
  std::vector<Record>& records = list.records;
  if (records.size() >= std::max(most_records_, list.after_merging / 3 * 4)) {
    std::ranges::sort(records, {},
                      [](const Record& one) { return std::pair(one.process, one.start_ns); });
    // Freeing a quarter keeps the sorting for each record small.
    for (list.slot_bits = std::max(list.slot_bits, kFinestSlotBits);; ++list.slot_bits) {
      MergeWithinSlots(records, list.slot_bits);
      if (records.size() <= most_records_ / 4 * 3 || list.slot_bits == kWidestSlotBits) break;
    }
    list.after_merging = records.size();
  }
  records.push_back(std::move(record));
}

void VitalsTrack::Add(const Batch& batch, uint32_t process) {
  for (const Vitals& vitals : batch.vitals) Put(vitals_, RecordOf(vitals, process));
  for (const Episode& episode : batch.episodes) {
    Put(episodes_[static_cast<size_t>(episode.kind)], RecordOf(episode, process));
  }
}

void VitalsTrack::Add(const VitalsTrack& other, std::span<const uint32_t> processes) {
  const auto take = [&](auto& list, const auto& from) {
    for (auto record : from.records) {
      record.process = processes[record.process];
      Put(list, std::move(record));
    }
  };
  take(vitals_, other.vitals_);
  for (size_t kind = 0; kind < episodes_.size(); ++kind) {
    take(episodes_[kind], other.episodes_[kind]);
  }
}

size_t VitalsTrack::bytes() const {
  size_t bytes = vitals_.records.capacity() * sizeof(VitalsRecord);
  for (const auto& list : episodes_) bytes += list.records.capacity() * sizeof(EpisodesRecord);
  return bytes;
}

}  // namespace prof
