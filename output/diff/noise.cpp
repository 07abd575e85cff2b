#include "output/diff/noise.h"

#include <algorithm>
#include <cmath>

namespace prof {
namespace {

constexpr double kMostCorrelation = 0.8;
// Slow drift, as of a machine's speed, is taken to stay within this part of a function's rate.
constexpr double kMostDrift = 0.25;

double Square(double x) { return x * x; }

struct Mean {
  double value = 0;
  double variance = 0;
  double drift_variance = 0;  // What the likeness of neighbouring slices adds.
  double freedom = 1;
};

// A ratio estimate, since slices may be covered only in part.
Mean MeanOf(const Slices& amounts, const std::vector<Table::Slice>& slices) {
  Mean mean;
  for (const Table::Slice& slice : slices) mean.value += amounts[slice.slot];
  double squares = 0;
  double products = 0;
  double previous = 0;
  double concentration = 0;
  for (const Table::Slice& slice : slices) {
    const double residual = amounts[slice.slot] - mean.value * slice.fraction;
    squares += Square(residual);
    products += residual * previous;
    previous = residual;
    concentration += Square(slice.fraction);
  }
  mean.freedom = std::max(1.0, 1 / concentration - 1);
  mean.variance = squares / std::max(0.1, 1 - concentration);
  if (squares > 0) {
    // Adding 1/n undoes most of the estimate's bias.
    const double lag = std::clamp(products / squares + concentration, 0.0, kMostCorrelation);
    mean.drift_variance = mean.variance * 2 * lag / (1 - lag);
  }
  return mean;
}

}  // namespace

BothSides<double> EffectiveCounts(const Measure& measure) {
  const auto count = [](double value, double variance) {
    return variance > 0 ? Square(value) / variance : 0;
  };
  return {count(measure.value.before, measure.variance.before),
          count(measure.value.after, measure.variance.after)};
}

double Deviance(const Table& table, const Measure& measure, double factor) {
  const auto& [before, after] = measure.value;
  // The value of one sample. If nothing changed, each side could have had the other's heavy ones.
  const double unit_before =
      std::max(before > 0 ? measure.variance.before / before : 0,
               after > 0 ? measure.variance.after / after / table.sample_ratio : 0);
  if (unit_before <= 0) return 0;
  const double count_before = before / unit_before;
  const double count_after = after / (unit_before * table.sample_ratio);
  const double all = count_before + count_after;
  const double odds = factor / table.sample_ratio;
  const auto term = [](double seen, double expected) {
    return seen > 0 ? seen * std::log(seen / expected) : 0;
  };
  return std::max(
      0.0, 2 * (term(count_before, all / (1 + odds)) + term(count_after, all * odds / (1 + odds))));
}

double SliceDeviance(const Table& table, std::span<const uint32_t> rows, double factor) {
  BothSides<Slices> amounts;
  for (const uint32_t index : rows) {
    const Table::Row& row = table.rows[index];
    Slices& sum = row.is_after ? amounts.after : amounts.before;
    const double scale = row.scale * (row.is_after ? 1 : factor);
    for (size_t slot = 0; slot < kMaxSlices; ++slot) sum[slot] += (*row.slices)[slot] * scale;
  }
  const Mean a = MeanOf(amounts.before, table.slices.before);
  const Mean b = MeanOf(amounts.after, table.slices.after);
  if (a.value == b.value) return 0;
  const double spread = a.variance + b.variance;
  if (spread == 0) return HUGE_VAL;
  const double drift = std::min(a.drift_variance + b.drift_variance,
                                Square(kMostDrift * std::min(a.value, b.value)));
  // Welch's t, and Wallace's approximation of its tail.
  const double freedom =
      1 / (Square(a.variance / spread) / a.freedom + Square(b.variance / spread) / b.freedom);
  return (freedom - 0.5) * std::log1p(Square(b.value - a.value) / (spread + drift) / freedom);
}

double PValue(double deviance) { return std::erfc(std::sqrt(deviance / 2)); }

}  // namespace prof
