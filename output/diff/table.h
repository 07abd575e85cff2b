// One event of both sides, in comparable units: a row for each stack and side.
// Context: allocates; never in a signal handler.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "output/diff/diff.h"
#include "output/diff/side.h"

namespace prof {

// Some rows, added up.
struct Measure {
  BothSides<double> value;
  BothSides<double> variance;  // From the counts alone.
  BothSides<double> running;   // For wall time, the part of the value that was not blocked.

  Measure& operator+=(const Measure& other);
  Measure operator-(const Measure& other) const;
  double mass() const { return value.before + value.after; }
  double Excess(double factor) const { return value.after - factor * value.before; }
};

struct Table {
  struct Row {
    std::vector<FunctionId> stack;  // Leaf first; never empty.
    Measure measure;                // Of one side only.
    bool is_after = false;
    bool is_idle = false;
    double count = 0;
    const Slices* slices = nullptr;  // In the Side. Times `scale`, they add up to the value.
    double scale = 0;
  };
  struct Slice {
    size_t slot;
    double fraction;  // Of the side's observed time.
  };

  EventKind kind = EventKind::kCpu;
  std::string name;
  DiffBasis basis = DiffBasis::kRate;
  std::vector<Row> rows;
  Measure total;
  BothSides<double> samples;
  BothSides<std::vector<Slice>> slices;  // In order of time. Both empty if either has too few.
  // The value of a sample after, over that of a like one before.
  double sample_ratio = 1;
  // What the ratio of after to before is for a function with the same raw total on both sides.
  double same_work_factor = 1;
  BothSides<double> processes;  // At a time, on average.
  BothSides<double> dropped;    // As a fraction of all samples.
};

// Nothing if the side has not recorded it.
std::optional<std::string> NameOfEvent(const Side& side, EventKind kind);

// Both sides must have the event, and outlive the table.
Table MakeTable(EventKind kind, const Side& before, const Side& after, const Definitions& all);

}  // namespace prof
