// Turns the values of a pprof sample into counts and weights, by the names of its sample types.
// Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/status.h"
#include "profile/batch.h"

namespace prof {

struct NamedType {
  absl::string_view name;
  absl::string_view unit;
};

// The values that belong to one kind of event.
class KindValues {
 public:
  explicit KindValues(EventKind kind) : kind_(kind) {}

  EventKind kind() const { return kind_; }
  // In the unit of the weight; 0 if it is not known.
  uint64_t interval() const { return interval_; }

  // Appends no, one or two samples, with only their kind, count, weight and size.
  Status Read(std::span<const uint64_t> values, std::vector<Sample>& samples) const;

 private:
  friend struct ValueLayout;
  struct Column {
    size_t index;
    uint64_t scale;
  };

  uint64_t EstimateCount(uint64_t weight, uint64_t occurrences) const;

  EventKind kind_;
  std::array<std::optional<Column>, 3> columns_;  // By SampleMeasure.
  uint64_t interval_ = 0;
};

struct ValueLayout {
  // `engines` are those that the file declares: if only a native one fits a type, it is that one's.
  static ValueLayout Of(std::span<const NamedType> types, NamedType period_type, uint64_t period,
                        std::span<const EventKind> engines);

  std::vector<KindValues> kinds;
  std::string unknown_types;  // As "goroutine/count, cycles/count"; printable.
};

}  // namespace prof
