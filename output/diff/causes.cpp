#include "output/diff/causes.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "output/diff/noise.h"

namespace prof {
namespace {

constexpr size_t kMostRounds = 200;
constexpr size_t kMostCallers = 16;
constexpr double kSmallestShare = 0.005;  // Of the event's total, for a change to matter.
// In threads. The total of wall time may be mostly that of threads which never do anything.
constexpr double kSmallestWallChange = 0.05 * kSecond;
constexpr double kMost = 0.6;
constexpr double kNearlyAll = 0.85;
constexpr double kNextToNothing = 0.03;
constexpr double kUnevenDeviance = 12;
constexpr double kUnevenRatio = 1.25;

// A function with all that it calls, or only its own rows: see OwnerOf.
struct Subject {
  FunctionId function = 0;
  bool is_own = false;

  friend auto operator<=>(const Subject&, const Subject&) = default;
};

// Over the rows that no cause has taken yet.
struct Verdict {
  Measure measure;
  double excess = 0;
  double evidence = 0;  // Largest for the rows that hold the most change and the least else.
  double p_value = 1;
  bool is_change = false;
  bool is_unsteady = false;  // The counts say that it changed, and the slices do not.
};

// A function, within the rows of another.
struct Part {
  Measure measure;
  double distance = 0;  // In calls, on average.
  uint32_t last_row = UINT32_MAX;
};
using Parts = std::map<FunctionId, Part>;

std::optional<FunctionId> Largest(const std::map<FunctionId, double>& parts, double least) {
  const auto top = std::max_element(parts.begin(), parts.end(),
                                    [](auto& a, auto& b) { return a.second < b.second; });
  return top != parts.end() && top->second >= least ? std::optional(top->first) : std::nullopt;
}

bool IsOneSided(const BothSides<double>& sides) {
  return std::min(sides.before, sides.after) <=
         kNextToNothing * std::max(sides.before, sides.after);
}

// Takes the strongest change, moves to the function that best names it, sets its rows aside, and
// starts again: so the ancestors and callees of a cause are left with nothing to show.
class Search {
 public:
  Search(const Table& table, std::span<const Traits> traits, const Circumstances& circumstances)
      : table_(table),
        traits_(traits),
        common_(circumstances.common),
        cpu_supply_(circumstances.cpu_supply),
        entries_(2 * traits.size()),
        is_taken_(table.rows.size()) {
    for (uint32_t index = 0; index < table.rows.size(); ++index) {
      const Table::Row& row = table.rows[index];
      if (row.is_idle) continue;
      busy_ += row.measure;
      for (const FunctionId function : row.stack) {
        std::vector<uint32_t>& rows = EntryOf({function}).rows;
        if (rows.empty() || rows.back() != index) rows.push_back(index);
      }
      EntryOf({OwnerOf(row, traits), true}).rows.push_back(index);
    }
    // Subjects with the same rows are one test.
    std::set<std::pair<uint32_t, double>> seen;
    for (size_t i = 0; i < entries_.size(); ++i) {
      if (entries_[i].rows.empty()) continue;
      subjects_.push_back({static_cast<FunctionId>(i / 2), i % 2 == 1});
      const double mass = SumOf(entries_[i].rows).mass();
      if (seen.emplace(entries_[i].rows.front(), mass).second) tested_mass_ += mass;
    }
  }

  Causes Run() {
    Causes found;
    for (size_t round = 0; round < kMostRounds; ++round) {
      const std::optional<Subject> strongest = Strongest(&Verdict::is_change);
      if (!strongest) break;
      if (const std::optional<Subject> named = Name(*strongest)) {
        found.causes.push_back(Take(*named));
      } else {
        EntryOf(*strongest).is_ruled_out = true;
      }
    }
    if (const std::optional<Subject> unsteady = Strongest(&Verdict::is_unsteady)) {
      const FunctionId named = MainOwnerOf(*unsteady, kMost).value_or(unsteady->function);
      if (!traits_[named].is_runtime) found.unsteady = named;
    }
    for (uint32_t index = 0; index < table_.rows.size(); ++index) {
      if (!is_taken_[index] && !table_.rows[index].is_idle) found.other_rows.push_back(index);
    }
    return found;
  }

 private:
  struct Entry {
    std::vector<uint32_t> rows;
    std::optional<Verdict> verdict;
    bool is_ruled_out = false;
  };

  Entry& EntryOf(Subject subject) {
    return entries_[2 * size_t{subject.function} + subject.is_own];
  }

  const std::vector<uint32_t>& RowsOf(Subject subject) {
    std::vector<uint32_t>& rows = EntryOf(subject).rows;
    std::erase_if(rows, [&](uint32_t row) { return is_taken_[row]; });
    return rows;
  }

  Measure SumOf(std::span<const uint32_t> rows) const {
    Measure sum;
    for (const uint32_t row : rows) sum += table_.rows[row].measure;
    return sum;
  }

  double Excess(const Measure& measure) const { return measure.Excess(common_.factor); }

  // What the common factor's own error adds to that of a ratio, in logarithms.
  double Doubt(const Measure& measure) const {
    constexpr double kDeviations = 3.5;
    const BothSides<double> counts = EffectiveCounts(measure);
    const double variance = 4 / std::max(1.0, counts.before + counts.after);
    return kDeviations * (std::sqrt(variance + common_.log_variance) - std::sqrt(variance));
  }

  // The furthest that circumstances alone could have moved it in one direction. A function may not
  // follow the load, so staying as it was is one such move.
  double InnocentFactor(const Measure& measure, bool grew) const {
    const auto& [before, after] = measure.value;
    const double common = common_.factor * std::exp(grew ? Doubt(measure) : -Doubt(measure));
    if (table_.basis == DiffBasis::kShare) return common;
    double supply = table_.kind == EventKind::kCpu ? cpu_supply_ : 1;
    if (before > 0) supply += measure.running.before / before * (1 / cpu_supply_ - 1);
    // Unless it has gained much of what all the others lost, or the reverse.
    const double displaced = (1 - common_.factor) * (busy_.value.before - before);
    if (common_.is_zero_sum && (displaced > 0) == grew && displaced != 0 &&
        (after - supply * before) / displaced > 0.25) {
      return common;
    }
    return grew ? std::max({1.0, common, supply}) : std::min({1.0, common, supply});
  }

  const Verdict& Judge(Subject subject) {
    std::optional<Verdict>& known = EntryOf(subject).verdict;
    if (known) return *known;
    Verdict& verdict = known.emplace();
    const std::vector<uint32_t>& rows = RowsOf(subject);
    const Measure& measure = verdict.measure = SumOf(rows);
    verdict.excess = Excess(measure);
    const bool grew = verdict.excess > 0;
    const double innocent = InnocentFactor(measure, grew);
    const double factor = grew ? innocent * (1 + kMargin) : innocent / (1 + kMargin);
    const double whole = std::max(busy_.value.before * common_.factor, busy_.value.after);
    double smallest = kSmallestShare * whole;
    if (table_.kind == EventKind::kWall) smallest = std::min(smallest, kSmallestWallChange);
    if (measure.Excess(factor) * verdict.excess <= 0 ||
        std::abs(measure.Excess(innocent)) < smallest) {
      return verdict;
    }

    // Each test gets the share of the false alarms that it has of the samples.
    const double allowed = kFalseAlarmRate * measure.mass() / tested_mass_;
    double deviance = Deviance(table_, measure, factor);
    if (PValue(deviance) > allowed) return verdict;
    if (!table_.slices.before.empty()) {
      deviance = std::min(deviance, SliceDeviance(table_, rows, factor));
    }
    verdict.p_value = PValue(deviance);
    verdict.is_change = verdict.p_value <= allowed;
    verdict.is_unsteady = !verdict.is_change && std::abs(verdict.excess) > whole / 10;
    verdict.evidence = Deviance(table_, measure, common_.factor);
    return verdict;
  }

  std::optional<Subject> Strongest(bool Verdict::* wanted) {
    std::optional<Subject> strongest;
    for (const Subject subject : subjects_) {
      if (EntryOf(subject).is_ruled_out || !(Judge(subject).*wanted)) continue;
      if (!strongest || Judge(subject).evidence > Judge(*strongest).evidence) strongest = subject;
    }
    return strongest;
  }

  bool ChangedLike(Subject subject, const Verdict& other) {
    const Verdict& verdict = Judge(subject);
    return verdict.is_change && verdict.excess * other.excess > 0;
  }

  // Under recursion, the outermost call.
  static size_t PlaceOf(FunctionId function, const Table::Row& row) {
    return row.stack.rend() - std::find(row.stack.rbegin(), row.stack.rend(), function) - 1;
  }

  Parts Neighbours(Subject subject, bool above) {
    Parts parts;
    for (const uint32_t index : RowsOf(subject)) {
      const Table::Row& row = table_.rows[index];
      const size_t place = PlaceOf(subject.function, row);
      for (size_t distance = 1; distance <= (above ? row.stack.size() - 1 - place : place);
           ++distance) {
        Part& part = parts[row.stack[above ? place + distance : place - distance]];
        if (std::exchange(part.last_row, index) == index) continue;
        part.measure += row.measure;
        part.distance += static_cast<double>(distance) * row.measure.mass();
      }
    }
    parts.erase(subject.function);
    for (auto& [function, part] : parts) part.distance /= part.measure.mass();
    return parts;
  }
  Parts Callees(FunctionId function) { return Neighbours({function}, /*above=*/false); }

  // The furthest part that has at least `excess`, with its sign.
  template <typename Wanted>
  std::optional<FunctionId> Deepest(const Parts& parts, double excess, Wanted wanted) const {
    std::optional<FunctionId> deepest;
    for (const auto& [function, part] : parts) {
      if (Excess(part.measure) / excess < 1 || !wanted(function)) continue;
      if (!deepest || part.distance > parts.at(*deepest).distance) deepest = function;
    }
    return deepest;
  }

  bool IsNearlyAll(const Measure& part, const Measure& whole) const {
    return part.value.before >= kNearlyAll * whole.value.before &&
           part.value.after >= kNearlyAll * whole.value.after;
  }

  // Or gone. Not where the whole event is, since then every frame is.
  bool IsNew(FunctionId function) {
    return !IsOneSided(busy_.value) && IsOneSided(Judge({function}).measure.value) &&
           IsOneSided(traits_[function].samples);
  }

  // Whether some callee changed clearly more or less than the others.
  bool IsUneven(const Measure& whole, const Parts& callees) const {
    return std::any_of(callees.begin(), callees.end(), [&](const auto& entry) {
      const Measure& part = entry.second.measure;
      const Measure others = whole - part;
      if (std::min(part.mass(), others.mass()) < whole.mass() / 20) return false;
      const double cross = part.value.after * others.value.before;
      const double back = part.value.before * others.value.after;
      const double factor = whole.value.after / whole.value.before;
      return std::max(cross, back) > kUnevenRatio * std::min(cross, back) &&
             Deviance(table_, part, factor) + Deviance(table_, others, factor) > kUnevenDeviance;
    });
  }

  // One step towards the leaves, if the change lies further down.
  std::optional<Subject> Narrow(FunctionId function, bool& is_spread) {
    const Verdict& verdict = Judge({function});
    const Parts callees = Callees(function);
    const double most = verdict.excess * kNearlyAll;
    if (const auto own = Deepest(callees, most, [&](FunctionId callee) {
          return !traits_[callee].is_runtime && ChangedLike({callee}, verdict);
        })) {
      return Subject{*own};
    }
    const Subject itself{function, true};
    if (Judge(itself).excess / most >= 1) {
      const bool is_distinct = !IsNearlyAll(Judge(itself).measure, verdict.measure);
      return is_distinct && ChangedLike(itself, verdict) ? std::optional(itself) : std::nullopt;
    }
    // One that nearly every sample passes through, as malloc, says nothing.
    if (const auto library = Deepest(callees, most, [&](FunctionId callee) {
          return ChangedLike({callee}, verdict) && !traits_[callee].is_detail &&
                 (table_.kind == EventKind::kCpu || !IsNearlyAll(Judge({callee}).measure, busy_));
        })) {
      return Subject{*library};
    }
    std::optional<Subject> best;
    if (ChangedLike(itself, verdict)) best = itself;
    for (const auto& [callee, part] : callees) {
      if (IsNearlyAll(part.measure, verdict.measure) || !ChangedLike({callee}, verdict)) continue;
      if (!best || Judge({callee}).evidence > Judge(*best).evidence) best = Subject{callee};
    }
    is_spread = !best || !IsUneven(verdict.measure, callees);
    return is_spread ? std::nullopt : best;
  }

  // The program's own function that has at least this part of the change.
  std::optional<FunctionId> MainOwnerOf(Subject subject, double part) {
    std::map<FunctionId, double> parts;
    const double excess = Judge(subject).excess;
    for (const uint32_t row : RowsOf(subject)) {
      const FunctionId owner = OwnerOf(table_.rows[row], traits_);
      if (!traits_[owner].is_runtime) parts[owner] += Excess(table_.rows[row].measure) / excess;
    }
    return Largest(parts, part);
  }

  // What names a runtime function's change better: a caller that has nearly all of it, and little
  // else.
  std::optional<Subject> OwnerOfChange(Subject subject) {
    const std::optional<FunctionId> owner = MainOwnerOf(subject, kNearlyAll);
    if (!owner) return std::nullopt;
    const Subject own{*owner, true};
    const Verdict& verdict = Judge(subject);
    if (!ChangedLike(own, verdict) || Judge(own).excess / verdict.excess > 1.5) return std::nullopt;
    return own;
  }

  // Whether a runtime function only took over from another, under a caller whose total holds.
  bool IsReplacement(Subject subject) {
    const std::optional<FunctionId> owner = MainOwnerOf(subject, kNearlyAll);
    if (!owner) return false;
    const Verdict& verdict = Judge(subject);
    const Verdict& own = Judge({*owner, true});
    return own.excess / verdict.excess < 0.5 && !own.is_change &&
           Deviance(table_, own.measure - verdict.measure, common_.factor) > kUnevenDeviance;
  }

  // Nothing if all of the event changed alike, or the program's own functions not at all.
  std::optional<Subject> Name(Subject subject) {
    bool is_spread = false;
    for (std::set<Subject> seen; seen.insert(subject).second;) {
      std::optional<Subject> next;
      if (traits_[subject.function].is_runtime) next = OwnerOfChange(subject);
      if (!next && !subject.is_own &&
          (traits_[subject.function].is_runtime || !IsNew(subject.function))) {
        next = Narrow(subject.function, is_spread);
      }
      subject = next.value_or(subject);
    }
    const Verdict& verdict = Judge(subject);
    if (traits_[subject.function].is_runtime && IsReplacement(subject)) return std::nullopt;
    // All that a new function calls is part of the same news.
    if (const auto entry = Deepest(Neighbours(subject, /*above=*/true), verdict.excess * kNearlyAll,
                                   [&](FunctionId caller) {
                                     return !traits_[caller].is_runtime && IsNew(caller) &&
                                            ChangedLike({caller}, verdict);
                                   })) {
      return Subject{*entry};
    }
    if (is_spread && IsNearlyAll(verdict.measure, busy_) && !IsNew(subject.function)) {
      return std::nullopt;
    }
    const Subject whole{subject.function};
    const bool is_whole =
        IsNew(subject.function) || IsNearlyAll(verdict.measure, Judge(whole).measure);
    return is_whole && ChangedLike(whole, verdict) ? whole : subject;
  }

  std::vector<FunctionId> CallersOf(Subject subject) {
    const double excess = Judge(subject).excess;
    std::vector<std::pair<const Table::Row*, size_t>> places;
    for (const uint32_t index : RowsOf(subject)) {
      places.emplace_back(&table_.rows[index], PlaceOf(subject.function, table_.rows[index]));
    }
    std::vector<FunctionId> callers;
    while (callers.size() < kMostCallers) {
      std::erase_if(places, [](auto& at) { return ++at.second == at.first->stack.size(); });
      std::map<FunctionId, double> parts;
      for (const auto& [row, place] : places) {
        parts[row->stack[place]] += Excess(row->measure) / excess;
      }
      const std::optional<FunctionId> caller = Largest(parts, kMost);
      if (!caller) break;
      if (!traits_[*caller].is_glue) callers.push_back(*caller);
      std::erase_if(places, [&](auto& at) { return at.first->stack[at.second] != *caller; });
    }
    return callers;
  }

  // The deepest function of the program's, or else the library function that it calls.
  std::optional<FunctionId> MostlyIn(Subject subject) {
    Parts callees = Neighbours(subject, /*above=*/false);
    const double most = Judge(subject).excess * kMost;
    const auto own = Deepest(callees, most, [&](FunctionId f) { return !traits_[f].is_runtime; });
    if (own) return own;
    for (auto& [function, part] : callees) part.distance = -part.distance;
    return Deepest(callees, most,
                   [&](FunctionId f) { return !traits_[f].is_glue && !traits_[f].is_detail; });
  }

  std::optional<FunctionId> NewOrGoneCallee(Subject subject) {
    if (IsOneSided(Judge(subject).measure.value)) return std::nullopt;
    const Parts callees = Neighbours(subject, /*above=*/false);
    return Deepest(callees, Judge(subject).excess * kMost, [&](FunctionId f) {
      const Traits& traits = traits_[f];
      return !traits.is_glue && !traits.is_detail && IsOneSided(callees.at(f).measure.value);
    });
  }

  Cause Take(Subject subject) {
    const Verdict verdict = Judge(subject);
    Cause cause{subject.function,   subject.is_own,    verdict.measure,         verdict.p_value,
                CallersOf(subject), MostlyIn(subject), NewOrGoneCallee(subject)};
    for (const uint32_t index : RowsOf(subject)) {
      is_taken_[index] = true;
      for (const FunctionId function : table_.rows[index].stack) {
        EntryOf({function, false}).verdict.reset();
        EntryOf({function, true}).verdict.reset();
      }
    }
    return cause;
  }

  const Table& table_;
  const std::span<const Traits> traits_;
  const CommonChange common_;
  const double cpu_supply_;
  std::vector<Entry> entries_;
  std::vector<Subject> subjects_;  // Those that have rows.
  std::vector<bool> is_taken_;
  Measure busy_;
  double tested_mass_ = 0;
};

}  // namespace

Causes FindCauses(const Table& table, std::span<const Traits> traits,
                  const Circumstances& circumstances) {
  return Search(table, traits, circumstances).Run();
}

}  // namespace prof
