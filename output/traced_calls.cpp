#include "output/traced_calls.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "base/units.h"
#include "control/option_syntax.h"
#include "output/frame_spelling.h"
#include "output/spelled_stacks.h"
#include "profile/call_lengths.h"

namespace prof {
namespace {

std::string CallsText(uint64_t calls) {
  return absl::StrCat(calls, calls == 1 ? " call" : " calls");
}

std::string InColumns(std::initializer_list<std::string> cells) {
  constexpr size_t kWidth = 9;
  std::string text;
  for (const std::string& cell : cells) {
    absl::StrAppend(&text, std::string(kWidth - std::min(kWidth, cell.size()), ' '), cell, " ");
  }
  return text + " ";
}

class CallAdder {
 public:
  CallAdder(const Profile& profile, const TextStyle& style)
      : profile_(profile), all_(profile.definitions()), style_(style) {}

  TracedCalls Run() {
    TracedCalls traced{.dropped_calls = profile_.TallyOf(EventKind::kTrace).dropped,
                       .threshold_ns = LowestThreshold(profile_),
                       .has_threshold = HasThreshold(profile_)};
    for (const Profile::Row& row : profile_.Rows()) {
      if (row.key.kind == EventKind::kTrace) SumOf(row).unfiltered_calls += row.count;
    }
    std::map<uint32_t, bool> process_has_weights;
    ForEachKeptRow(profile_, style_, [&](const Profile::Row& row, bool) {
      MethodSum& sum = SumOf(row);
      sum.calls += row.count;
      sum.total_ns += row.weight;
      sum.lengths += profile_.LengthsOf(row);
      traced.calls += row.count;
      if (IsNested(row)) traced.nested_calls += row.count;
      process_has_weights[row.key.process] |= row.weight > 0;
    });
    traced.has_total =
        std::ranges::all_of(process_has_weights, [](const auto& one) { return one.second; });
    for (const auto& [name, sum] : by_name_) {
      if (sum.calls > 0) Conclude(name, sum, traced);
    }
    std::ranges::stable_sort(traced.methods, std::greater(), [&](const auto& method) {
      return std::tuple(traced.has_total ? method.total_ns : 0, method.calls);
    });
    return traced;
  }

 private:
  struct MethodSum {
    uint64_t unfiltered_calls = 0;
    uint64_t calls = 0;
    uint64_t total_ns = 0;
    CallLengths lengths;
  };

  MethodSum& SumOf(const Profile::Row& row) {
    const std::span<const FrameId> stack = all_.stacks[row.key.stack];
    if (stack.empty()) return by_name_[kNoStackFrame];
    const FunctionId method = all_.frames[stack.front()].function;
    MethodSum*& sum = by_function_[method];
    if (sum == nullptr) sum = &by_name_[SpellFunction(all_.functions[method], style_)];
    return *sum;
  }

  bool IsNested(const Profile::Row& row) const {
    const std::span<const FrameId> stack = all_.stacks[row.key.stack];
    return !stack.empty() && std::ranges::any_of(stack.subspan(1), [&](FrameId caller) {
      return by_function_[all_.frames[caller].function] != nullptr;
    });
  }

  static void Conclude(const std::string& name, const MethodSum& sum, TracedCalls& traced) {
    TracedCalls::Method& method =
        traced.methods.emplace_back(TracedCalls::Method{name, sum.calls, sum.total_ns});
    if (sum.lengths.timed != sum.calls) {
      traced.lacks_lengths = true;
      return;
    }
    method.max_ns = sum.lengths.longest_ns;
    if (!sum.lengths.is_pooled || sum.calls == sum.unfiltered_calls) {
      method.p50_ns = sum.lengths.Percentile(50, sum.calls);
      method.p99_ns = sum.lengths.Percentile(99, sum.calls);
    }
    traced.lacks_buckets |= !method.p50_ns;
  }

  const Profile& profile_;
  const Definitions& all_;
  const TextStyle& style_;
  std::map<std::string, MethodSum> by_name_;
  std::vector<MethodSum*> by_function_ = std::vector<MethodSum*>(all_.functions.size());
};

}  // namespace

uint64_t LowestThreshold(const Profile& profile) {
  std::optional<uint64_t> lowest;
  for (const Profile::Process& process : profile.processes()) {
    for (const EngineInfo& engine : process.source->engines) {
      if (engine.kind != EventKind::kTrace || engine.name.empty()) continue;
      lowest = std::min(lowest.value_or(UINT64_MAX), engine.interval);
    }
  }
  return lowest.value_or(0);
}

bool HasThreshold(const Profile& profile) {
  for (const Profile::Process& process : profile.processes()) {
    for (const EngineInfo& engine : process.source->engines) {
      if (engine.kind == EventKind::kTrace && engine.interval > 0) return true;
    }
    for (const OptionItem& item : SplitOptions(process.source->options)) {
      if (item.name == "trace" && absl::StrContains(item.value.value_or(""), ':')) return true;
    }
  }
  return false;
}

TracedCalls TracedCallsOf(const Profile& profile, const TextStyle& style) {
  TextStyle of_calls = style;
  of_calls.event = EventKind::kTrace;
  return CallAdder(profile, of_calls).Run();
}

std::string SummarizeCalls(const TracedCalls& traced) {
  const size_t methods = traced.methods.size();
  std::string text = CallsText(traced.calls);
  if (methods > 0) absl::StrAppend(&text, " of ", methods, methods == 1 ? " method" : " methods");
  if (traced.threshold_ns > 0) {
    absl::StrAppend(&text, ", recorded from ",
                    ReadableDuration(static_cast<double>(traced.threshold_ns)));
  }
  if (traced.dropped_calls > 0) absl::StrAppend(&text, ", ", traced.dropped_calls, " dropped");
  return text;
}

std::vector<std::string> CaveatsOf(const TracedCalls& traced, bool shows_percentiles) {
  std::vector<std::string> caveats;
  if (traced.nested_calls > 0 && traced.has_total) {
    caveats.push_back(absl::StrCat(CallsText(traced.nested_calls),
                                   " ran inside traced methods, so sums count that time again."));
  }
  if (!shows_percentiles) return caveats;
  if (traced.has_threshold) {
    caveats.emplace_back("Calls under their method's threshold are in none of these figures.");
  }
  if (traced.dropped_calls > 0) {
    caveats.emplace_back("Dropped calls are in no method's figures, and may be the longest.");
  }
  if (traced.lacks_lengths) {
    caveats.emplace_back("Percentiles and max need single calls, and some input has only totals.");
  }
  if (traced.lacks_buckets) caveats.emplace_back("Some percentiles did not fit in memory.");
  if (std::ranges::any_of(traced.methods, [](const auto& one) { return one.p50_ns.has_value(); })) {
    caveats.push_back(
        absl::StrCat("Percentiles are within ", WithDecimals(100 * kPercentileError, 1), "%."));
  }
  return caveats;
}

std::string CallColumnTitles() { return InColumns({"Calls", "Total", "p50", "p99", "Max"}); }

std::string CallColumnsOf(const TracedCalls& traced, const TracedCalls::Method& method) {
  const auto length = [](std::optional<uint64_t> ns) {
    return ns ? ReadableDuration(static_cast<double>(*ns)) : "-";
  };
  return InColumns({absl::StrCat(method.calls), traced.has_total ? length(method.total_ns) : "-",
                    length(method.p50_ns), length(method.p99_ns), length(method.max_ns)});
}

}  // namespace prof
