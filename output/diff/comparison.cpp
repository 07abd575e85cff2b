#include "output/diff/comparison.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <cmath>

#include "base/units.h"
#include "output/diff/causes.h"
#include "output/diff/inlining.h"
#include "output/diff/noise.h"
#include "output/frame_spelling.h"
#include "profile/idle_stacks.h"

namespace prof {
namespace {

// With fewer on a side, a function could double from a third of the total and go unnoticed.
constexpr double kFewSamples = 100;
// In ns a second. Every program has a few short waits, which come and go.
constexpr double kSmallestLockWait = kMillisecond;

// How findings of different events compare. Waits more often follow from a cause than are one.
struct Importance {
  double prior;
  double material_total;  // Below this, a large relative change is still a small one.
};
Importance ImportanceOf(EventKind kind) {
  constexpr double kMegabyte = 1 << 20;
  switch (kind) {
    case EventKind::kCpu:
      return {1, 0.05 * kSecond};
    case EventKind::kAlloc:
    case EventKind::kNativeAlloc:
      return {0.6, 20 * kMegabyte};
    case EventKind::kLive:
    case EventKind::kNativeLive:
      return {0.5, 50 * kMegabyte};
    case EventKind::kLock:
    case EventKind::kNativeLock:
    case EventKind::kTrace:
      return {0.5, 0.5 * kSecond};
    case EventKind::kCounter:
      return {0.8, 10};
    default:
      return {0.4, 0.5 * kSecond};
  }
}

std::string Percent(double fraction) { return WithDecimals(100 * fraction, 0) + "%"; }

// Whether the rows together changed by more than noise and the margin.
bool HasChanged(const Table& table, std::span<const uint32_t> rows, Measure& sum) {
  for (const uint32_t row : rows) sum += table.rows[row].measure;
  const double excess = sum.Excess(1);
  const double margin = 1 + kMargin + std::max(table.dropped.before, table.dropped.after);
  const double factor = excess > 0 ? margin : 1 / margin;
  if (table.basis == DiffBasis::kShare || sum.Excess(factor) * excess <= 0) return false;
  if (IsLock(table.kind) && std::abs(excess) < kSmallestLockWait) return false;
  return PValue(Deviance(table, sum, factor)) < kFalseAlarmRate &&
         (table.slices.before.empty() ||
          PValue(SliceDeviance(table, rows, factor)) < kFalseAlarmRate);
}

// What is common to all is taken for a change of load. For traced calls the load is known, so
// methods that all got slower together are findings.
CommonChange CommonChangeOf(const Table& table, std::span<const Traits> traits) {
  CommonChange change = FindCommonChange(table, traits);
  if (table.kind != EventKind::kTrace || table.basis != DiffBasis::kRate ||
      table.samples.before == 0) {
    return change;
  }
  const double load = table.samples.after / table.samples.before * table.same_work_factor;
  change.factor = std::clamp(change.factor, std::min(load, 1.0), std::max(load, 1.0));
  return change;
}

template <typename Wanted>
std::vector<uint32_t> RowsWhere(const Table& table, Wanted wanted) {
  std::vector<uint32_t> rows;
  for (uint32_t i = 0; i < table.rows.size(); ++i) {
    if (wanted(table.rows[i])) rows.push_back(i);
  }
  return rows;
}

class Analysis {
 public:
  Analysis(const StableStacks& stacks, const Side& before, const Side& after,
           const TextStyle& style)
      : stacks_(stacks), all_(stacks.all()), before_(before), after_(after), style_(style) {}

  Diff Run() {
    diff_.coverage = {before_.coverage(), after_.coverage()};
    MakeTables();
    DescribeFunctions();
    for (Table& table : tables_) MakeStacksComparable(table);
    const double cpu_supply = CpuSupply();
    for (Table& table : tables_) {
      UndoInlining(table, traits_, FindCommonChange(table, traits_).factor);
      EventDiff event = Compare(table, {CommonChangeOf(table, traits_), cpu_supply});
      if (!IsWorthShowing(event)) continue;
      diff_.events.push_back(std::move(event));
      NoteCircumstances(table);
    }
    diff_.operations = CompareOperations({&before_.operations(), &after_.operations()},
                                         diff_.coverage, all_, style_);
    if (stacks_.is_full()) Note("Not all stacks fit in memory; the others count as [overflow].");
    const auto top = [](const EventDiff& e) {
      return e.findings.empty() ? 0 : e.findings[0].score;
    };
    std::stable_sort(diff_.events.begin(), diff_.events.end(),
                     [&](const EventDiff& a, const EventDiff& b) { return top(a) > top(b); });
    return std::move(diff_);
  }

 private:
  void Note(std::string note) {
    if (std::count(diff_.notes.begin(), diff_.notes.end(), note) == 0) {
      diff_.notes.push_back(std::move(note));
    }
  }

  std::string Spell(FunctionId id) const {
    const Function& function = all_.functions[id];
    return absl::StrCat(SpellFunction(function, style_),
                        function.kind == FunctionKind::kKernel ? "_[k]" : "");
  }

  void MakeTables() {
    for (size_t i = 0; i < kEventKindCount; ++i) {
      const auto kind = static_cast<EventKind>(i);
      const std::optional<std::string> before = NameOfEvent(before_, kind);
      const std::optional<std::string> after = NameOfEvent(after_, kind);
      if (before && before == after) {
        tables_.push_back(MakeTable(kind, before_, after_, all_));
      } else if (before && after) {
        Note(absl::StrCat("One profile has ", *before, " and the other ", *after,
                          ", so those are not compared."));
      } else if ((before || after) && !IsHolder(kind)) {
        Note(absl::StrCat("Only the profile ", before ? "before" : "after", " has ",
                          before ? *before : *after, ", so that is not compared."));
      }
    }
  }

  // Holders' time is the waiters' again, and a selection may have left an event nothing.
  bool IsWorthShowing(const EventDiff& event) const {
    const bool is_empty = event.samples.before + event.samples.after == 0;
    const bool has_sibling = std::any_of(tables_.begin(), tables_.end(), [&](const Table& other) {
      return other.kind != event.kind && SpecOf(other.kind).engine == SpecOf(event.kind).engine &&
             !other.rows.empty();
    });
    if (!IsHolder(event.kind)) return !is_empty || !has_sibling;
    return !event.findings.empty() || (!is_empty && (style_.holders || !has_sibling));
  }

  void DescribeFunctions() {
    stand_ins_.resize(all_.functions.size());
    for (FunctionId id = 0; id < all_.functions.size(); ++id) {
      const Function& function = all_.functions[id];
      const auto before = before_.build_ids().find(function.owner);
      const auto after = after_.build_ids().find(function.owner);
      const bool has_ids = before != before_.build_ids().end() && after != after_.build_ids().end();
      const bool is_same_build = has_ids && before->second == after->second;
      // Offsets mean nothing in another build.
      stand_ins_[id] = has_ids && !is_same_build ? stacks_.LibraryOf(id) : id;
      const bool is_code =
          function.kind == FunctionKind::kJava || function.kind == FunctionKind::kNative;
      traits_.push_back(
          {.is_runtime = IsRuntime(function),
           .is_glue = IsGlue(function),
           .is_tier_entry = IsTierEntry(function),
           .is_detail = !is_code || stacks_.LibraryOf(id) != id,
           .may_be_inlined = function.kind == FunctionKind::kNative && !is_same_build});
    }
  }

  void MakeStacksComparable(Table& table) {
    const auto is_kernel = [&](FunctionId id) {
      return all_.functions[id].kind == FunctionKind::kKernel;
    };
    BothSides<bool> has_kernel;
    for (const Table::Row& row : table.rows) {
      (row.is_after ? has_kernel.after : has_kernel.before) |= is_kernel(row.stack.front());
    }
    for (Table::Row& row : table.rows) {
      // Whether there are any depends on the engine.
      if (has_kernel.before != has_kernel.after) {
        row.stack.erase(row.stack.begin(),
                        std::find_if_not(row.stack.begin(), row.stack.end() - 1, is_kernel));
      }
      row.stack.erase(std::remove_if(row.stack.begin(), row.stack.end() - 1,
                                     [&](FunctionId id) { return traits_[id].is_tier_entry; }),
                      row.stack.end() - 1);
      for (FunctionId& id : row.stack) id = stand_ins_[id];
      row.stack.erase(std::unique(row.stack.begin(), row.stack.end()), row.stack.end());
      for (const FunctionId id : row.stack) {
        (row.is_after ? traits_[id].samples.after : traits_[id].samples.before) += row.count;
      }
    }
  }

  const Table* RatesOf(EventKind kind) const {
    for (const Table& table : tables_) {
      if (table.kind == kind && table.basis == DiffBasis::kRate) return &table;
    }
    return nullptr;
  }

  // Wall time counts a thread as running while it queues for a CPU, and CPU time does not.
  double CpuSupply() {
    const Table* cpu = RatesOf(EventKind::kCpu);
    const Table* wall = RatesOf(EventKind::kWall);
    if (cpu == nullptr || wall == nullptr) return 1;
    const BothSides<double>& asked = wall->total.running;
    // Not every format tells running threads from blocked ones.
    if (std::min(cpu->samples.before, cpu->samples.after) < kFewSamples ||
        asked.before * asked.after == 0 || asked.before == wall->total.value.before ||
        asked.after == wall->total.value.after) {
      return 1;
    }
    const double before = std::min(1.0, cpu->total.value.before / asked.before);
    const double after = std::min(1.0, cpu->total.value.after / asked.after);
    if (std::max(before, after) > 1.3 * std::min(before, after)) {
      Note(absl::StrCat("Threads that were ready to run had a CPU ", Percent(before),
                        " of the time before and ", Percent(after),
                        " after. What that explains is not put down to any function."));
    }
    return after / before;
  }

  void NoteCircumstances(const Table& table) {
    const auto& [before, after] = table.processes;
    if (table.basis != DiffBasis::kShare && std::abs(std::log(after / before)) > 0.1) {
      Note(absl::StrCat("Processes at a time: ", WithDecimals(before, 1), " before and ",
                        WithDecimals(after, 1),
                        " after. Amounts are for one process of each program."));
    }
    if (std::max(table.dropped.before, table.dropped.after) > 0.01) {
      Note(absl::StrCat("Of the ", table.name, " samples, ", Percent(table.dropped.before),
                        " were dropped before and ", Percent(table.dropped.after), " after."));
    }
    if (table.kind == EventKind::kTrace) NoteTracing(table);
  }

  void NoteTracing(const Table& table) {
    if (before_.event(table.kind).thresholds != after_.event(table.kind).thresholds) {
      Note("The thresholds of trace differ, so the two profiles do not hold the same calls.");
    }
    std::vector<bool> is_traced(all_.functions.size());
    for (const Table::Row& row : table.rows) is_traced[row.stack.front()] = true;
    const auto is_nested = [&](const Table::Row& row) {
      return std::any_of(row.stack.begin() + 1, row.stack.end(),
                         [&](FunctionId caller) -> bool { return is_traced[caller]; });
    };
    if (std::ranges::any_of(table.rows, is_nested)) {
      Note("Some traced calls run inside others, so their time and its changes count in both.");
    }
  }

  static Finding Rate(const Table& table, const Measure& measure, double factor, double whole) {
    const auto& [before, after] = table.total.value;
    Finding finding{.amount = measure.value,
                    .share = {before > 0 ? measure.value.before / before : 0,
                              after > 0 ? measure.value.after / after : 0},
                    .excess = measure.Excess(factor)};
    const Importance importance = ImportanceOf(table.kind);
    if (table.basis != DiffBasis::kShare) whole = std::max(whole, importance.material_total);
    // What shrinks has often only made way for what grew, and then it has lost about as much.
    const double lost = measure.value.before - measure.value.after;
    const double size = finding.excess > 0 ? finding.excess
                        : lost > 0         ? std::min(lost, -finding.excess) / 2
                                           : -finding.excess / 2;
    finding.score = importance.prior * size / whole;
    return finding;
  }

  EventDiff Compare(const Table& table, const Circumstances& circumstances) const {
    EventDiff event{.kind = table.kind,
                    .name = table.name,
                    .basis = table.basis,
                    .noise = table.slices.before.empty() ? DiffNoise::kCounts : DiffNoise::kSlices,
                    .samples = {static_cast<uint64_t>(std::min(table.samples.before, 1e18)),
                                static_cast<uint64_t>(std::min(table.samples.after, 1e18))},
                    .total = table.total.value};
    Measure total;
    event.total_changed = HasChanged(table, RowsWhere(table, [](auto&) { return true; }), total);

    const double factor = circumstances.common.factor;
    const double whole = std::max(total.value.before * factor, total.value.after);
    const Causes causes = FindCauses(table, traits_, circumstances);
    for (const Cause& cause : causes.causes) {
      Finding finding = Rate(table, cause.measure, factor, whole);
      if (IsLock(table.kind) && table.basis == DiffBasis::kRate &&
          std::abs(finding.excess) < kSmallestLockWait) {
        continue;
      }
      // [unknown holder] says how well the profiler saw, and nothing of the program.
      if (IsHolder(table.kind) && all_.functions[cause.function].kind == FunctionKind::kSynthetic)
        continue;
      finding.function = Spell(cause.function);
      finding.is_own = cause.is_own;
      finding.p_value = cause.p_value;
      for (const FunctionId caller : cause.callers) finding.callers.push_back(Spell(caller));
      if (cause.mostly_in) finding.mostly_in = Spell(*cause.mostly_in);
      if (cause.new_or_gone) finding.new_or_gone = Spell(*cause.new_or_gone);
      event.findings.push_back(std::move(finding));
    }
    // Idle time mirrors all else, so it is news only where threads came or went.
    const std::vector<uint32_t> idle_rows = RowsWhere(table, [](auto& row) { return row.is_idle; });
    if (Measure idle; event.total_changed && HasChanged(table, idle_rows, idle) &&
                      idle.Excess(1) / total.Excess(1) > 0.5) {
      Finding& finding = event.findings.emplace_back(Rate(table, idle, 1, whole));
      finding.function = kIdleFrame;
      finding.p_value = PValue(Deviance(table, idle, 1));
      finding.score /= 4;
    }
    std::stable_sort(event.findings.begin(), event.findings.end(),
                     [](const Finding& a, const Finding& b) { return a.score > b.score; });

    for (const Finding& finding : event.findings) {
      if (finding.excess > 0) event.growth += finding.excess;
    }
    if (event.growth > 0) {
      event.growth =
          total.value.before > 0 ? event.growth / (total.value.before * factor) : HUGE_VAL;
    }
    if (Measure rest; HasChanged(table, causes.other_rows, rest) && rest.value.before > 0) {
      event.rest_factor = rest.value.after / rest.value.before;
    }
    if (causes.unsteady) event.unsteady = Spell(*causes.unsteady);
    event.too_little_data = event.findings.empty() && !event.total_changed &&
                            std::min(table.samples.before, table.samples.after) < kFewSamples;
    return event;
  }

  const StableStacks& stacks_;
  const Definitions& all_;
  const Side& before_;
  const Side& after_;
  const TextStyle& style_;
  std::vector<Table> tables_;
  std::vector<Traits> traits_;         // By FunctionId.
  std::vector<FunctionId> stand_ins_;  // By FunctionId.
  Diff diff_;
};

}  // namespace

struct Comparison::Sides {
  StableStacks stacks;
  Side before{stacks};
  Side after{stacks};
};

Comparison::Comparison(size_t memory_limit) : sides_(new Sides{StableStacks(memory_limit)}) {}
Comparison::~Comparison() = default;

void Comparison::AddBefore(const Batch& batch) { sides_->before.Add(batch); }
void Comparison::AddAfter(const Batch& batch) { sides_->after.Add(batch); }

Diff Comparison::Result(const TextStyle& style) const {
  return Analysis(sides_->stacks, sides_->before, sides_->after, style).Run();
}

}  // namespace prof
