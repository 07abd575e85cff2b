#include "output/text_report.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "base/text.h"
#include "base/units.h"
#include "output/cost_text.h"
#include "output/event_views.h"
#include "output/function_totals.h"
#include "output/spelled_stacks.h"
#include "output/traced_calls.h"

namespace prof {
namespace {

using Amount = FunctionTotals::Amount;

constexpr uint32_t kUsualRows = 200;

std::string Padded(absl::string_view text, size_t width) {
  return absl::StrCat(std::string(width - std::min(width, text.size()), ' '), text);
}

std::string Counted(uint64_t count, absl::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

std::string ShownOf(size_t shown, size_t all) {
  return shown == all ? absl::StrCat("all ", all) : absl::StrCat("the top ", shown, " of ", all);
}

// `given` is the style's `flat` or its `traces`.
uint32_t RowsOf(const TextStyle& style, std::optional<uint32_t> given) {
  return given.value_or(style.flat || style.traces ? 0 : kUsualRows);
}

// One event's part of the report. Shares are of the weight, if the input had any.
class Section {
 public:
  Section(const Profile& profile, const TextStyle& style, ByteSink sink)
      : profile_(profile), style_(style), sink_(sink), totals_(TotalsByFunction(profile, style)) {
    if (style.event == EventKind::kTrace) traced_ = TracedCallsOf(profile, style);
  }

  void WriteHeading() const {
    const EngineInfo& engine =
        *std::ranges::find(profile_.engines(), SpecOf(style_.event).engine, &EngineInfo::kind);
    const bool is_usual_view = engine.kind == style_.event && !engine.event.empty();
    std::string line =
        absl::StrCat("== ", is_usual_view ? ToPrintable(engine.event) : SpecOf(style_.event).name,
                     ": ", traced_ ? SummarizeCalls(*traced_) : Describe(totals_.all));
    if (!traced_ && !engine.name.empty() && engine.interval != 0) {
      const bool is_lock = engine.kind == EventKind::kLock || engine.kind == EventKind::kNativeLock;
      absl::StrAppend(&line, is_lock ? ", every wait from " : ", one every ",
                      Weight(engine.interval), " (", ToPrintable(engine.name), ")");
    }
    if (const uint64_t dropped = profile_.TallyOf(style_.event).dropped; dropped > 0 && !traced_) {
      absl::StrAppend(&line, "; ", dropped, " dropped");
    }
    if (!engine.note.empty()) absl::StrAppend(&line, "\n", ToPrintable(engine.note));
    if (traced_ && traced_->calls > 0) {
      for (const std::string& caveat : CaveatsOf(*traced_, RowsOf(style_, style_.flat) > 0)) {
        absl::StrAppend(&line, "\n", caveat);
      }
    }
    sink_(absl::StrCat(line, "\n"));
  }

  void WriteTraces(size_t most) const {
    if (totals_.all.count == 0 || most == 0) return;
    // Only the leaders so far are kept as text. Of equals, the earlier name wins.
    std::map<std::tuple<uint64_t, uint64_t, int64_t>, std::string, std::greater<>> leaders;
    int64_t stacks = 0;
    ForEachSpelledStack(profile_, style_, [&](const SpelledStack& stack) {
      const std::tuple rank(stack.weight, stack.count, -++stacks);
      if (leaders.size() == most) {
        if (rank < leaders.rbegin()->first) return;
        leaders.erase(std::prev(leaders.end()));
      }
      const Amount amount{stack.count, stack.weight};
      std::string text = absl::StrCat("\n--- ", Share(amount), ": ", Describe(amount), "\n");
      for (size_t depth = 0; depth < stack.frames.size(); ++depth) {
        absl::StrAppend(&text, "  [", Padded(absl::StrCat(depth), 2), "] ",
                        stack.frames[stack.frames.size() - 1 - depth], "\n");
      }
      leaders.emplace(rank, std::move(text));
    });
    sink_(absl::StrCat("\nStacks, leaf first: ", ShownOf(leaders.size(), stacks), "\n"));
    for (const auto& leader : leaders) sink_(leader.second);
  }

  void WriteFlat(size_t most) const {
    if (totals_.all.count == 0 || most == 0) return;
    if (traced_) return WriteMethods(*traced_, most);
    const size_t shown = std::min(most, totals_.rows.size());
    sink_(absl::StrCat("\nFunctions, by what they account for themselves: ",
                       ShownOf(shown, totals_.rows.size()), "\n\n"));
    WriteRow("self", "self%", "total", "total%", "samples", "function");
    for (const FunctionTotals::Row& row : std::span(totals_.rows).first(shown)) {
      WriteRow(Size(row.self), Share(row.self), Size(row.total), Share(row.total),
               absl::StrCat(row.self.count), row.name);
    }
  }

 private:
  // Self and total would mislead: a call's time includes the traced calls that it makes.
  void WriteMethods(const TracedCalls& traced, size_t most) const {
    const size_t shown = std::min(most, traced.methods.size());
    sink_(absl::StrCat("\nTraced methods: ", ShownOf(shown, traced.methods.size()), "\n\n",
                       CallColumnTitles(), "Method\n"));
    for (const TracedCalls::Method& method : std::span(traced.methods).first(shown)) {
      sink_(absl::StrCat(CallColumnsOf(traced, method), method.name, "\n"));
    }
  }

  bool has_weights() const { return totals_.all.weight > 0; }

  std::string Weight(uint64_t weight) const {
    return ReadableWeight(style_.event, static_cast<double>(weight));
  }

  std::string Size(const Amount& amount) const {
    return has_weights() ? Weight(amount.weight) : absl::StrCat(amount.count);
  }

  std::string Describe(const Amount& amount) const {
    return absl::StrCat(has_weights() ? absl::StrCat(Weight(amount.weight), " in ") : "",
                        Counted(amount.count, traced_ ? "call" : "sample"));
  }

  std::string Share(const Amount& amount) const {
    const auto field = has_weights() ? &Amount::weight : &Amount::count;
    return WithDecimals(
               100 * static_cast<double>(amount.*field) / static_cast<double>(totals_.all.*field),
               2) +
           "%";
  }

  void WriteRow(absl::string_view self, absl::string_view self_share, absl::string_view total,
                absl::string_view total_share, absl::string_view samples,
                absl::string_view name) const {
    sink_(absl::StrCat(Padded(self, 10), Padded(self_share, 9), " ", Padded(total, 10),
                       Padded(total_share, 9), " ", Padded(samples, 9), "  ", name, "\n"));
  }

  const Profile& profile_;
  const TextStyle& style_;
  ByteSink sink_;
  const FunctionTotals totals_;
  std::optional<TracedCalls> traced_;
};

// "shop, pid 77 on web-1; 30.0 s". Empty if none of that is known.
std::string DescribeOrigin(const Profile& profile) {
  std::string text;
  if (profile.processes().size() > 1) {
    text = absl::StrCat(profile.processes().size(), " processes");
  } else {
    const Source& source = *profile.processes().front().source;
    text = ToPrintable(source.program);
    if (source.pid != 0) absl::StrAppend(&text, text.empty() ? "" : ", ", "pid ", source.pid);
    if (!source.host.empty()) absl::StrAppend(&text, " on ", ToPrintable(source.host));
  }
  if (profile.start_ns() > 0 && profile.end_ns() > profile.start_ns()) {
    absl::StrAppend(&text, text.empty() ? "" : "; ",
                    ReadableDuration(static_cast<double>(profile.end_ns() - profile.start_ns())));
  }
  return text;
}

}  // namespace

void WriteTextReport(const Profile& profile, const TextStyle& style, ByteSink sink) {
  if (profile.engines().empty()) return sink("No samples\n");
  // Lines are short, and a file's sink makes a system call for each piece.
  std::string text = DescribeOrigin(profile);
  if (!text.empty()) text = absl::StrCat("Profile: ", text, "\n");
  if (const Cost cost = profile.TotalCost(); cost.is_known())
    absl::StrAppend(&text, "Cost: ", DescribeCost(cost), "\n");
  const auto gather = [&](absl::string_view piece) {
    absl::StrAppend(&text, piece);
    if (text.size() >= kSinkPieceBytes) sink(std::exchange(text, {}));
  };
  bool is_first = text.empty();
  for (const EventView& view : ViewsOfEachEvent(profile, style)) {
    if (!std::exchange(is_first, false)) gather("\n");
    const Section section(profile, view.style, gather);
    section.WriteHeading();
    section.WriteTraces(RowsOf(style, style.traces));
    section.WriteFlat(RowsOf(style, style.flat));
  }
  sink(text);
}

}  // namespace prof
