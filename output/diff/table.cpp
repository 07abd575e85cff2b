#include "output/diff/table.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "profile/idle_stacks.h"
#include "profile/profile.h"

namespace prof {
namespace {

constexpr size_t kFewestSlices = 4;
// Where the variation over time is unknown, it is taken to be this many times that of the counts.
// A blocked thread repeats its sample, so wall time gets more.
constexpr double kUnseenDispersion = 2;
constexpr double kUnseenWallDispersion = 10;
// If no stack has fewer, the counts are really nanoseconds or bytes, as under `total`.
constexpr double kImplausibleCount = 1000;

// A side's series, each with what its weight must be divided by to be for one process and second.
struct Gathered {
  std::vector<std::pair<const Side::Series*, double>> series;
  std::vector<Table::Slice> slices;
  double processes = 0;
  double dropped = 0;
  double seconds = 1;
  bool lacks_weights = false;
  bool lacks_duration = false;
};

Gathered GatherSnapshots(const Side& side, EventKind kind) {
  Gathered gathered;
  std::map<uint32_t, double> processes;
  for (const Side::Process& process : side.processes()) {
    processes[process.program] += process.snapshot.contains(kind) ? 1 : 0;
  }
  for (const Side::Process& process : side.processes()) {
    const auto event = process.snapshot.find(kind);
    if (event == process.snapshot.end()) continue;
    ++gathered.processes;
    gathered.lacks_weights |= event->second.lacks_weights;
    for (const Side::Series& series : event->second.series) {
      gathered.series.emplace_back(&series, processes[process.program]);
    }
  }
  return gathered;
}

Gathered Gather(const Side& side, EventKind kind) {
  if (IsSnapshotKind(kind)) return GatherSnapshots(side, kind);
  const Side::Event& event = side.event(kind);
  Gathered gathered{.dropped = event.dropped,
                    .lacks_weights = event.lacks_weights,
                    .lacks_duration = event.lacks_duration || event.cover.length() == 0};
  if (gathered.lacks_duration) {
    for (const Side::Series& series : event.series) gathered.series.emplace_back(&series, 1);
    return gathered;
  }

  // A program that is there for most of the time has gaps in its files; any other has not run.
  const auto covered = static_cast<double>(event.cover.length());
  std::map<uint32_t, double> seconds;
  Slices observed{};
  double all = 0;
  for (const auto& [program, exposure] : event.programs) {
    const double divisor = exposure.ns >= covered / 2 ? exposure.ns : covered;
    seconds[program] = divisor / kSecond;
    for (size_t slot = 0; slot < kMaxSlices; ++slot)
      observed[slot] += exposure.slices[slot] / divisor;
    all += exposure.ns / divisor;
    gathered.processes += exposure.ns / covered;
  }
  gathered.seconds = covered / kSecond * gathered.processes / all;
  for (const Side::Series& series : event.series) {
    const auto known = seconds.find(series.program);
    gathered.series.emplace_back(&series,
                                 known != seconds.end() ? known->second : gathered.seconds);
  }
  for (const size_t slot : side.SlotsInOrder()) {
    if (observed[slot] > 0) gathered.slices.push_back({slot, observed[slot] / all});
  }
  return gathered;
}

// What one observation adds to a count.
double CountUnit(const Gathered& side) {
  double least = HUGE_VAL;
  for (const auto& [series, divisor] : side.series) least = std::min(least, series->count);
  // A few round numbers are more likely made up than weights.
  const bool is_weight = least >= (side.series.size() < 10 ? 100 : 1) * kImplausibleCount;
  return side.lacks_weights && !side.series.empty() && is_weight ? least : 1;
}

struct Added {
  double count = 0;
  double raw = 0;  // Before any division.
};

Added AddRows(const Gathered& side, bool is_after, bool use_counts, const IdleStacks& idle,
              const Definitions& all, Table& table) {
  const auto amount_of = [&](const Side::Series& s) { return use_counts ? s.count : s.weight; };
  Added added;
  double sum = 0;
  for (const auto& [series, divisor] : side.series) sum += amount_of(*series) / divisor;
  const double unit = CountUnit(side);
  const double dispersion = !table.slices.before.empty()     ? 1
                            : table.kind == EventKind::kWall ? kUnseenWallDispersion
                                                             : kUnseenDispersion;
  const auto mine = is_after ? &BothSides<double>::after : &BothSides<double>::before;
  for (const auto& [series, divisor] : side.series) {
    const double scale = 1 / divisor / (table.basis == DiffBasis::kShare ? sum : 1);
    const std::span<const FrameId> stack = all.stacks[series->stack];
    Table::Row row{.stack = {stack.begin(), stack.end()},
                   .is_after = is_after,
                   .count = series->count / unit,
                   .slices = &series->slices};
    const double value = amount_of(*series) * scale;
    row.scale = value / series->weight;
    row.measure.value.*mine = value;
    row.measure.variance.*mine =
        (use_counts ? series->count * unit : series->squares) * scale * scale * dispersion;
    if (table.kind == EventKind::kWall) {
      // A text format does not say whether a thread was blocked, and may have been folded.
      const Profile::Key key{
          .kind = table.kind, .stack = series->stack, .state = ThreadState::kBlocked};
      row.is_idle = ((!series->is_running || use_counts) && idle.IsIdle(key)) ||
                    all.functions[stack.front()].name == kIdleFrame;
      row.measure.running.*mine = series->is_running ? value : 0;
    }
    table.total += row.measure;
    added.count += row.count;
    added.raw += amount_of(*series);
    table.rows.push_back(std::move(row));
  }
  return added;
}

}  // namespace

Measure& Measure::operator+=(const Measure& other) {
  for (const auto part : {&Measure::value, &Measure::variance, &Measure::running}) {
    (this->*part).before += (other.*part).before;
    (this->*part).after += (other.*part).after;
  }
  return *this;
}

Measure Measure::operator-(const Measure& other) const {
  // What rounding leaves of equal sums must not count as samples.
  const auto less = [](double a, double b) { return a - b > a * 1e-9 ? a - b : 0; };
  Measure rest;
  for (const auto part : {&Measure::value, &Measure::variance, &Measure::running}) {
    rest.*part = {less((this->*part).before, (other.*part).before),
                  less((this->*part).after, (other.*part).after)};
  }
  return rest;
}

std::optional<std::string> NameOfEvent(const Side& side, EventKind kind) {
  if (IsSnapshotKind(kind)) {
    for (const Side::Process& process : side.processes()) {
      if (process.snapshot.contains(kind)) return SpecOf(kind).name;
    }
    return std::nullopt;
  }
  const Side::Event& event = side.event(kind);
  // Where there were waits and yet no holders, none were looked for.
  if (!event.is_recorded || kind == EventKind::kNativeFree ||
      (IsHolder(kind) && event.series.empty() && !side.event(SpecOf(kind).engine).series.empty())) {
    return std::nullopt;
  }
  return event.is_off_cpu ? "offcpu" : SpecOf(kind).name;
}

Table MakeTable(EventKind kind, const Side& before, const Side& after, const Definitions& all) {
  const Gathered a = Gather(before, kind);
  const Gathered b = Gather(after, kind);
  const bool use_counts = a.lacks_weights || b.lacks_weights;
  Table table{.kind = kind, .name = *NameOfEvent(after, kind)};
  table.basis = use_counts || a.lacks_duration || b.lacks_duration ? DiffBasis::kShare
                : IsSnapshotKind(kind)                             ? DiffBasis::kLevel
                                                                   : DiffBasis::kRate;
  if (std::min(a.slices.size(), b.slices.size()) >= kFewestSlices) {
    table.slices = {a.slices, b.slices};
  }
  const IdleStacks idle(all);
  const Added from = AddRows(a, /*is_after=*/false, use_counts, idle, all, table);
  const Added to = AddRows(b, /*is_after=*/true, use_counts, idle, all, table);
  table.samples = {from.count, to.count};
  table.processes = {a.processes, b.processes};
  table.dropped = {a.dropped / std::max(1.0, a.dropped + from.count),
                   b.dropped / std::max(1.0, b.dropped + to.count)};

  const BothSides<double>& total = table.total.value;
  const bool has_both = total.before > 0 && total.after > 0;
  table.same_work_factor =
      has_both ? (total.after / to.raw) / (total.before / from.raw) : a.seconds / b.seconds;
  // The mean weight tells the sampling interval; but that of waits and calls is what may have
  // changed.
  table.sample_ratio = has_both && !IsTimed(kind)
                           ? (total.after / to.count) / (total.before / from.count)
                           : table.same_work_factor;
  return table;
}

}  // namespace prof
