// What changed between two profiles, as plain data. Every text is printable and on one line.
// Context: allocates; never in a signal handler.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "profile/event.h"

namespace prof {

template <typename T>
struct BothSides {
  T before{};
  T after{};

  friend bool operator==(const BothSides&, const BothSides&) = default;
};

// What an event's amounts are.
enum class DiffBasis : uint8_t {
  kRate,   // The weight's unit for each second and process.
  kLevel,  // Bytes for each process, in its last snapshot.
  kShare,  // Fractions of the total, since a duration or the weights are unknown.
};

// What a change was measured against.
enum class DiffNoise : uint8_t {
  kSlices,  // The variation over time, and the sample counts.
  kCounts,  // The counts alone.
};

// One cause of a change. No sample belongs to two findings.
struct Finding {
  std::string function;
  bool is_own = false;  // The amounts leave out the program's other functions that it calls.
  // Where most of the change came from, nearest first. Ends where no one caller has most of it.
  std::vector<std::string> callers;
  std::string mostly_in;  // A callee that has most of the change, if any.
  // The deepest such callee that it has on one side alone: after if it grew, or else before.
  std::string new_or_gone;
  BothSides<double> amount;
  BothSides<double> share;  // Of the event's total, from 0 to 1.
  // amount.after, less what it would be had it moved with the rest. Positive if it grew.
  double excess = 0;
  double p_value = 1;  // Before the correction for the number of functions.
  double score = 0;    // Orders findings, also those of different events. Has no unit.
};

struct EventDiff {
  EventKind kind = EventKind::kCpu;
  std::string name;  // As --event takes it.
  DiffBasis basis = DiffBasis::kRate;
  DiffNoise noise = DiffNoise::kSlices;
  BothSides<uint64_t> samples;
  BothSides<double> total;
  bool total_changed = false;  // By more than noise.
  // The factor by which all outside the findings changed together, as with load. 1 within noise.
  double rest_factor = 1;
  bool too_little_data = false;  // Even a large change could have been missed.
  // The excess of the findings that grew, as a fraction of what the total would be without any.
  // Infinite if there was nothing before.
  double growth = 0;
  std::vector<Finding> findings;  // By falling score.
  // A function that differs much, but varies too much within a side to tell. May be empty.
  std::string unsteady;
};

struct OperationCost {
  EventKind kind = EventKind::kCpu;
  BothSides<double> each;  // In the weight's unit. Leaves out the spans within the operation.
  bool changed = false;
  std::string mostly_in;  // May be empty.
};

// The spans of one name.
struct OperationDiff {
  std::string name;
  BothSides<double> per_second;
  BothSides<double> length_ns;  // The mean.
  bool length_changed = false;
  std::vector<OperationCost> costs;
};

struct DiffCoverage {
  int64_t start_ns = 0;  // Since the epoch; both 0 if unknown.
  int64_t end_ns = 0;
  int64_t covered_ns = 0;  // Without the gaps.
  size_t processes = 0;
};

struct Diff {
  BothSides<DiffCoverage> coverage;
  // Those that both sides have, by the score of their first finding. So the first finding of the
  // first event is the first of all.
  std::vector<EventDiff> events;
  std::vector<OperationDiff> operations;
  std::vector<std::string> notes;  // Sentences on what else the reader must know.
};

}  // namespace prof
