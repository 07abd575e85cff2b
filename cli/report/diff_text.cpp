// PrintDiff, which cli/diff_command.h declares.

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/clock.h"
#include "base/units.h"
#include "cli/diff_command.h"
#include "cli/input/times.h"

namespace prof {
namespace {

constexpr size_t kCallersShown = 4;

std::string ThreeDigits(double value) {
  if (value == 0) return "0";
  return absl::StrFormat("%.*f",
                         value >= 99.95   ? 0
                         : value >= 9.995 ? 1
                         : value >= 1     ? 2
                                          : 3,
                         value);
}

std::string Percent(double fraction) { return absl::StrFormat("%.1f%%", 100 * fraction); }

// "+25%", "x3.10"
std::string Relative(double factor) {
  return factor >= 3 ? "x" + ThreeDigits(factor) : absl::StrFormat("%+.0f%%", 100 * (factor - 1));
}

// In one unit for all of an event's times.
std::string Amount(const EventDiff& event, double value) {
  if (event.basis == DiffBasis::kShare) return Percent(value);
  if (value == 0) return "0";
  if (SpecOf(event.kind).unit == WeightUnit::kBytes) {
    return ReadableSize(value) + (event.basis == DiffBasis::kRate ? "/s" : "");
  }
  if (SpecOf(event.kind).unit == WeightUnit::kEvents) return ReadableCount(value) + "/s";
  if (std::max(event.total.before, event.total.after) < 0.1 * kSecond) {
    return ThreeDigits(value / kMillisecond) + " ms/s";
  }
  // Nested calls overlap, so their time is no number of threads.
  if (event.kind == EventKind::kTrace) return ThreeDigits(value / kSecond) + " s/s";
  return ThreeDigits(value / kSecond) + (event.kind == EventKind::kCpu ? " cores" : " threads");
}

std::string Change(const EventDiff& event, double change) {
  return (change < 0 ? "-" : "+") + Amount(event, std::abs(change));
}

std::string Describe(const DiffCoverage& side, absl::TimeZone zone) {
  if (side.covered_ns == 0) return "time unknown";
  const std::string length = ReadableDuration(static_cast<double>(side.covered_ns));
  if (side.start_ns == 0) return length + ", date unknown";
  const bool has_gaps = side.end_ns - side.start_ns - side.covered_ns > side.covered_ns / 100;
  return absl::StrCat(DescribeTimeRange({side.start_ns, side.end_ns}, zone), ", ", length,
                      has_gaps ? " without the gaps" : "",
                      side.processes > 1 ? absl::StrCat(", ", side.processes, " processes") : "");
}

class Printer {
 public:
  Printer(size_t limit, Terminal& terminal) : limit_(limit), terminal_(terminal) {}

  void Line(absl::string_view text) { terminal_.Out(absl::StrCat(text, "\n")); }

  // Wraps on a terminal.
  void Remark(size_t indent, absl::string_view text) {
    std::string line;
    const auto flush = [&] {
      Line(std::string(indent, ' ') + terminal_.Paint(Style::kDim, std::exchange(line, "")));
    };
    for (const absl::string_view word : absl::StrSplit(text, ' ')) {
      if (!line.empty() && !Fits(indent + line.size() + 1 + word.size())) flush();
      absl::StrAppend(&line, line.empty() ? "" : " ", word);
    }
    flush();
  }

  void Operations(const std::vector<OperationDiff>& operations) {
    if (operations.empty()) return;
    Line("\n" + terminal_.Paint(Style::kBold, "For each operation"));
    for (const OperationDiff& one :
         std::span(operations).first(std::min(limit_, operations.size()))) {
      Line(absl::StrCat("  ", one.name, ": ", ThreeDigits(one.per_second.before), " -> ",
                        ThreeDigits(one.per_second.after), " a second"));
      Cost("time", WeightUnit::kNanoseconds, one.length_ns, one.length_changed, "");
      for (const OperationCost& cost : one.costs)
        Cost(SpecOf(cost.kind).name, SpecOf(cost.kind).unit, cost.each, cost.changed,
             cost.mostly_in);
    }
  }

  void Cost(absl::string_view name, WeightUnit unit, BothSides<double> each, bool changed,
            const std::string& mostly_in) {
    const auto readable = unit == WeightUnit::kNanoseconds ? ReadableDuration
                          : unit == WeightUnit::kBytes     ? ReadableSize
                                                           : ReadableCount;
    const std::string verdict =
        !changed ? ""
                 : terminal_.Paint(
                       each.after > each.before ? Style::kWorse : Style::kBetter,
                       each.before > 0 ? "  " + Relative(each.after / each.before) : "  new");
    Line(absl::StrFormat("    %-10s %9s -> %9s%s%s%s", name, readable(each.before),
                         readable(each.after), verdict, mostly_in.empty() ? "" : ", mostly in ",
                         mostly_in));
  }

  void Event(const EventDiff& event) {
    Line("");
    Line(absl::StrCat(terminal_.Paint(Style::kBold, event.name), ": ", Headline(event)));
    if (!event.findings.empty()) Findings(event);
    if (event.rest_factor != 1) {
      Remark(2, event.findings.empty()
                    ? "No function stands out: they changed together, as they do with load or with "
                      "the machine's speed."
                    : absl::StrCat("All the rest together: ", Relative(event.rest_factor), "."));
    }
    if (!event.unsteady.empty()) {
      Remark(2,
             absl::StrCat(event.unsteady, " differs, but varies too much within a side to tell."));
    }
    if (event.too_little_data) return;
    if (event.basis == DiffBasis::kShare) {
      Remark(2, "Shares only, since a duration or the samples' weights are unknown.");
    }
    if (event.noise == DiffNoise::kCounts) {
      Remark(2,
             event.basis == DiffBasis::kLevel
                 ? "From each side's last snapshot; noise is judged by the sample counts alone."
                 : "Noise is judged by the sample counts alone, so a burst may pass for a change.");
    }
  }

 private:
  bool Fits(size_t columns) const { return terminal_.width() == 0 || columns <= terminal_.width(); }

  std::string Headline(const EventDiff& event) const {
    const std::string samples =
        absl::StrCat(event.samples.before, " and ", event.samples.after, " samples");
    if (event.samples.before + event.samples.after == 0) return "no samples";
    if (event.too_little_data) return absl::StrCat("too little data to tell (", samples, ")");
    if (event.basis == DiffBasis::kShare) {
      return event.findings.empty() ? absl::StrCat("no clear change (", samples, ")") : samples;
    }
    const auto& [before, after] = event.total;
    const std::string totals = absl::StrCat(Amount(event, before), " -> ", Amount(event, after));
    if (!event.total_changed) {
      return event.findings.empty() ? absl::StrCat("no clear change (", totals, ")")
                                    : absl::StrCat(totals, " (no clear change in the total)");
    }
    return absl::StrCat(totals, " (",
                        terminal_.Paint(after > before ? Style::kWorse : Style::kBetter,
                                        before > 0 ? Relative(after / before) : "new"),
                        ")");
  }

  void Findings(const EventDiff& event) {
    using Cells = std::array<std::string, 4>;
    const bool has_shares = event.basis != DiffBasis::kShare;
    std::vector<Cells> rows = {{"change", "before", "after", has_shares ? "share" : ""}};
    const size_t shown = std::min(limit_, event.findings.size());
    for (size_t i = 0; i < shown; ++i) {
      const Finding& finding = event.findings[i];
      const auto& [before, after] = finding.amount;
      rows.push_back({Change(event, after - before), Amount(event, before), Amount(event, after),
                      has_shares ? absl::StrCat(Percent(finding.share.before), " -> ",
                                                Percent(finding.share.after))
                                 : ""});
    }
    std::array<size_t, 4> widths{};
    for (const Cells& row : rows) {
      for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
    }
    for (Cells& row : rows) {
      for (size_t i = 0; i < row.size(); ++i) {
        if (widths[i] > 0) row[i].insert(0, widths[i] + 2 - row[i].size(), ' ');
      }
    }
    const std::string heading = absl::StrCat(rows[0][0], rows[0][1], rows[0][2], rows[0][3], "  ");
    Line(terminal_.Paint(Style::kDim, heading + "function"));
    for (size_t i = 0; i < shown; ++i) {
      const Finding& finding = event.findings[i];
      const Cells& row = rows[i + 1];
      const std::string name = finding.function + (finding.is_own ? " (own)" : "");
      // A name is never cut; one that is too long gets a line to itself.
      Line(
          absl::StrCat(terminal_.Paint(finding.excess > 0 ? Style::kWorse : Style::kBetter, row[0]),
                       row[1], row[2], row[3], Fits(heading.size() + name.size()) ? "  " : "\n    ",
                       terminal_.Paint(Style::kBold, name)));
      Context(event, finding);
    }
    if (shown < event.findings.size()) {
      Remark(2, absl::StrCat(event.findings.size() - shown, " more; --limit 0 shows all."));
    }
  }

  void Context(const EventDiff& event, const Finding& finding) {
    constexpr size_t kIndent = 6;
    std::string path;
    for (size_t i = 0; i < std::min(kCallersShown, finding.callers.size()); ++i) {
      absl::StrAppend(&path, i == 0 ? "called from " : " < ", finding.callers[i]);
    }
    if (!path.empty()) Remark(kIndent, path);
    if (!finding.mostly_in.empty() && finding.mostly_in != finding.new_or_gone)
      Remark(kIndent, "mostly in " + finding.mostly_in);
    if (!finding.new_or_gone.empty())
      Remark(kIndent,
             finding.new_or_gone + (finding.excess > 0 ? " is new here" : " is gone from here"));
    const double change = finding.amount.after - finding.amount.before;
    if (finding.amount.after > 0 &&
        std::abs(finding.excess - change) > std::abs(finding.excess) / 4) {
      Remark(kIndent,
             Change(event, finding.excess) + " beyond what moving with the rest would give");
    }
  }

  size_t limit_;
  Terminal& terminal_;
};

}  // namespace

void PrintDiff(const Diff& diff, size_t limit, absl::TimeZone zone, Terminal& terminal) {
  Printer printer(limit, terminal);
  printer.Line("before: " + Describe(diff.coverage.before, zone));
  printer.Line("after:  " + Describe(diff.coverage.after, zone));
  printer.Operations(diff.operations);
  for (const EventDiff& event : diff.events) printer.Event(event);
  if (!diff.notes.empty()) printer.Line("");
  for (const std::string& note : diff.notes) printer.Remark(0, note);
}

}  // namespace prof
