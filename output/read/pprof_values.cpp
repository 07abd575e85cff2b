#include "output/read/pprof_values.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/clock.h"
#include "base/text.h"
#include "output/proto/sample_types.h"

namespace prof {
namespace {

constexpr size_t kMostUnknownNamed = 8;

// What other profilers call our types.
constexpr std::pair<absl::string_view, absl::string_view> kAliases[] = {
    {"sample", "samples"},
    {"cpu-time", "cpu"},
    {"wall-time", "wall"},
    {"wallclock", "wall"},
    {"time", "wall"},
    {"objects", "inuse_objects"},
    {"space", "inuse_space"},
    {"alloc-size", "alloc_space"},
    {"alloc-samples", "alloc_objects"},
};

absl::string_view OwnNameFor(absl::string_view name) {
  for (const auto& [alias, own] : kAliases) {
    if (name == alias) return own;
  }
  return name;
}

// 0 if it is not a unit of the kind's weight.
uint64_t ScaleOf(absl::string_view unit, EventKind kind) {
  if (SpecOf(kind).unit == WeightUnit::kBytes) {
    return unit == "bytes" ? 1 : unit == "kilobytes" ? 1024 : 0;
  }
  if (SpecOf(kind).unit == WeightUnit::kEvents) return unit == "count" ? 1 : 0;
  constexpr std::pair<absl::string_view, int64_t> kUnits[] = {{"nanoseconds", 1},
                                                              {"microseconds", kMicrosecond},
                                                              {"milliseconds", kMillisecond},
                                                              {"seconds", kSecond}};
  for (const auto& [name, scale] : kUnits) {
    if (unit == name) return scale;
  }
  return 0;
}

std::optional<uint64_t> Product(uint64_t value, uint64_t scale) {
  int64_t product = 0;
  if (__builtin_mul_overflow(value, scale, &product)) return {};
  return product;
}

struct Meaning {
  EventKind kind;
  SampleMeasure measure;
};

std::optional<Meaning> MeaningOf(absl::string_view name, std::span<const EventKind> engines) {
  const auto is_declared = [&](EventKind kind) {
    return std::ranges::count(engines, SpecOf(kind).engine) > 0;
  };
  const bool has_prefix = absl::ConsumePrefix(&name, kNativeTypePrefix);
  name = OwnNameFor(name);
  for (const KindTypes& types : kKindTypes) {
    const bool is_native =
        has_prefix || (is_declared(types.native_kind) && !is_declared(types.kind));
    for (const SampleMeasure measure : kMeasures) {
      if (!name.empty() && types.names[static_cast<size_t>(measure)] == name) {
        return Meaning{is_native ? types.native_kind : types.kind, measure};
      }
    }
  }
  return {};
}

}  // namespace

ValueLayout ValueLayout::Of(std::span<const NamedType> types, NamedType period_type,
                            uint64_t period, std::span<const EventKind> engines) {
  const auto has = [&](absl::string_view name) {
    return std::ranges::any_of(types,
                               [&](NamedType type) { return OwnNameFor(type.name) == name; });
  };
  const bool samples_are_wall = !has("cpu") && !has("wall_samples") &&
                                (has("wall") || OwnNameFor(period_type.name) == "wall");

  ValueLayout layout;
  const auto add = [&](size_t index) {
    std::optional<Meaning> meaning = MeaningOf(types[index].name, engines);
    if (!meaning) return false;
    if (meaning->kind == EventKind::kCpu && samples_are_wall) meaning->kind = EventKind::kWall;
    const uint64_t scale =
        meaning->measure == SampleMeasure::kWeight ? ScaleOf(types[index].unit, meaning->kind) : 1;
    if (scale == 0) return false;
    auto values = std::ranges::find(layout.kinds, meaning->kind, &KindValues::kind);
    if (values == layout.kinds.end()) values = layout.kinds.emplace(values, meaning->kind);
    auto& column = values->columns_[static_cast<size_t>(meaning->measure)];
    if (column) return false;
    column = {index, scale};
    return true;
  };
  size_t unknown = 0;
  for (size_t index = 0; index < types.size(); ++index) {
    if (add(index) || ++unknown > kMostUnknownNamed) continue;
    absl::StrAppend(&layout.unknown_types, unknown == 1 ? "" : ", ", Excerpt(types[index].name),
                    "/", Excerpt(types[index].unit));
  }
  if (unknown > kMostUnknownNamed) layout.unknown_types += " and more";

  const std::optional<Meaning> timed = MeaningOf(period_type.name, {});
  for (KindValues& values : layout.kinds) {
    // A period of CPU time says nothing of the wall samples beside it.
    const bool applies =
        SpecOf(values.kind_).unit == WeightUnit::kBytes || (timed && timed->kind == values.kind_);
    if (!applies) continue;
    values.interval_ = Product(period, ScaleOf(period_type.unit, values.kind_)).value_or(0);
  }
  return layout;
}

// How many samples were taken, where a file has only what they were scaled to.
uint64_t KindValues::EstimateCount(uint64_t weight, uint64_t occurrences) const {
  if (interval_ == 0 || weight == 0) return std::max<uint64_t>(occurrences, 1);
  const double intervals = static_cast<double>(weight) / static_cast<double>(interval_);
  const auto objects = static_cast<double>(occurrences);
  // An object is sampled with a chance of 1 - exp(-size / interval).
  const double count = occurrences == 0 ? intervals : -objects * std::expm1(-intervals / objects);
  return std::llround(std::clamp(count, 1.0, 0x1p62));
}

Status KindValues::Read(std::span<const uint64_t> values, std::vector<Sample>& samples) const {
  std::array<uint64_t, 3> amounts{};
  for (size_t i = 0; i < amounts.size(); ++i) {
    if (!columns_[i]) continue;
    const uint64_t value = values[columns_[i]->index];
    if (value > INT64_MAX)
      return Failure("it has a negative value, as in a difference of profiles");
    const std::optional<uint64_t> scaled = Product(value, columns_[i]->scale);
    if (!scaled) return Failure("a value is over 2^63");
    amounts[i] = *scaled;
  }
  auto [count, occurrences, weight] = amounts;
  if (count == 0 && occurrences == 0 && weight == 0) return OkStatus();
  if (count == 0) count = EstimateCount(weight, occurrences);
  if (!columns_[static_cast<size_t>(SampleMeasure::kWeight)]) {
    weight = Product(count, interval_).value_or(0);
  }

  // A sample has a whole size, not a number of occurrences. Two neighbouring sizes make up both the
  // weight and that number exactly.
  Sample sample{.weight = weight, .count = count, .kind = kind_};
  if (occurrences != 0 && weight >= occurrences) {
    sample.size = weight / occurrences;
    const uint64_t larger_ones = weight % occurrences;
    if (larger_ones != 0 && count > 1) {
      const auto share = static_cast<uint64_t>(__uint128_t{count} * larger_ones / occurrences);
      const Sample larger{.weight = larger_ones * (sample.size + 1),
                          .count = std::max<uint64_t>(share, 1),
                          .size = sample.size + 1,
                          .kind = kind_};
      samples.push_back(larger);
      sample.weight -= larger.weight;
      sample.count -= larger.count;
    } else if (larger_ones > occurrences / 2) {
      ++sample.size;
    }
  }
  samples.push_back(sample);
  return OkStatus();
}

}  // namespace prof
