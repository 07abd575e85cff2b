// PrintRankings, which cli/report/ranking.h declares.

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "cli/input/coverage.h"
#include "cli/input/times.h"
#include "cli/report/context_summary.h"
#include "cli/report/ranking.h"

namespace prof {
namespace {

constexpr size_t kMostProcessesNamed = 3;
constexpr size_t kLeastNameColumns = 16;

bool ContinuesCharacter(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) == 0x80; }

// Keeps the end, where a function's own name is. From U+3000 on, characters are mostly two wide.
std::string CutName(const std::string& name, size_t columns) {
  constexpr absl::string_view kDots = "...";
  size_t used = 0;
  size_t start = name.size();
  for (size_t at = name.size(); at-- > 0;) {
    if (ContinuesCharacter(name[at])) continue;
    used += static_cast<unsigned char>(name[at]) >= 0xe3 ? 2 : 1;
    if (used + kDots.size() <= columns) start = at;
    if (used > columns) return absl::StrCat(kDots, name.substr(start));
  }
  return name;
}

std::string CountOf(uint64_t count, absl::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

std::string Header(const Profile& profile, absl::TimeZone zone) {
  std::vector<std::string> names;
  for (const Source* source : SampledProcesses(profile)) {
    if (std::string name = DescribeProcess(*source); !name.empty())
      names.push_back(std::move(name));
  }
  if (names.size() > kMostProcessesNamed) {
    const size_t more = names.size() - kMostProcessesNamed;
    names.resize(kMostProcessesNamed);
    absl::StrAppend(&names.back(), " and ", more, " more");
  }
  std::string text = names.empty() ? "" : absl::StrCat(absl::StrJoin(names, ", "), "\n");
  if (profile.start_ns() == 0) return text;
  const std::string context = ContextLine(SummarizeContext(profile));
  return absl::StrCat(text, DescribeTimeRange({profile.start_ns(), profile.end_ns()}, zone), " (",
                      ReadableDuration(static_cast<double>(profile.end_ns() - profile.start_ns())),
                      ")\n", context, context.empty() ? "" : "\n");
}

std::string Summary(const Ranking& ranking) {
  const FunctionTotals::Amount& all = ranking.totals.all;
  std::string text = CountOf(all.count, "sample");
  if (ranking.has_weights) {
    text = absl::StrCat(ReadableWeight(ranking.kind, static_cast<double>(all.weight)),
                        IsSnapshotKind(ranking.kind) ? " still allocated," : "", " in ", text);
  }
  if (ranking.tally.dropped > 0) absl::StrAppend(&text, ", ", ranking.tally.dropped, " dropped");
  if (ranking.traced) text = SummarizeCalls(*ranking.traced);
  if (ranking.tally.broken > 0) {
    absl::StrAppend(&text, ", ", ranking.tally.broken, " with a broken stack");
  }
  return text;
}

std::string Cell(const Ranking& ranking, const FunctionTotals::Amount& amount) {
  if (amount.count == 0) return absl::StrFormat("%9s %6s  ", "-", "");
  return absl::StrFormat("%9s %5.1f%%  ",
                         ranking.is_by_weight
                             ? ReadableWeight(ranking.kind, static_cast<double>(amount.weight))
                             : absl::StrCat(amount.count),
                         100 * ranking.ShareOf(amount));
}

void PrintRow(const std::string& cells, const std::string& name, Terminal& terminal) {
  const size_t room = std::max(terminal.width(), cells.size() + kLeastNameColumns) - cells.size();
  terminal.Out(absl::StrCat(cells, terminal.width() == 0 ? name : CutName(name, room), "\n"));
}

void PrintLeftOut(size_t rows, size_t indent, Terminal& terminal) {
  if (rows == 0) return;
  terminal.Out(absl::StrCat(std::string(indent, ' '),
                            terminal.Paint(Style::kDim, absl::StrCat("and ", rows, " more")),
                            "\n"));
}

void PrintShares(const Ranking& ranking, Grouping by, Terminal& terminal) {
  const bool has_self = by == Grouping::kFunction;
  std::string noun(kGroupingNames[static_cast<size_t>(by)]);
  noun.front() = absl::ascii_toupper(noun.front());
  const std::string titles = absl::StrCat(has_self ? absl::StrFormat("%16s  ", "Self") : "",
                                          absl::StrFormat("%16s  ", "Total"));
  terminal.Out(terminal.Paint(Style::kDim, titles + noun) + "\n");
  for (const FunctionTotals::Row& row : ranking.totals.rows) {
    PrintRow(absl::StrCat(has_self ? Cell(ranking, row.self) : "", Cell(ranking, row.total)),
             row.name, terminal);
  }
  PrintLeftOut(ranking.rows_left_out, titles.size(), terminal);
}

// Self and total would mislead: a call's time includes the traced calls that it makes.
void PrintMethods(const TracedCalls& traced, const RankingOptions& options, Terminal& terminal) {
  const std::string titles = CallColumnTitles();
  terminal.Out(terminal.Paint(Style::kDim, titles + "Method") + "\n");
  const size_t shown = options.RowsShownOf(traced.methods.size());
  for (const TracedCalls::Method& method : std::span(traced.methods).first(shown)) {
    PrintRow(CallColumnsOf(traced, method), method.name, terminal);
  }
  PrintLeftOut(traced.methods.size() - shown, titles.size(), terminal);
}

void PrintTable(const Ranking& ranking, const RankingOptions& options, Terminal& terminal) {
  terminal.Out(
      absl::StrCat(terminal.Paint(Style::kBold, ranking.event), ": ", Summary(ranking), "\n"));
  if (!ranking.traced) return PrintShares(ranking, options.by, terminal);
  const bool is_by_method = options.by == Grouping::kFunction;
  if (is_by_method) {
    PrintMethods(*ranking.traced, options, terminal);
  } else {
    PrintShares(ranking, options.by, terminal);
  }
  for (const std::string& caveat : CaveatsOf(*ranking.traced, is_by_method)) {
    terminal.Out(terminal.Paint(Style::kDim, caveat) + "\n");
  }
}

}  // namespace

void PrintRankings(const Profile& profile, const RankingOptions& options, absl::TimeZone zone,
                   Terminal& terminal) {
  const std::string header = Header(profile, zone);
  terminal.Out(header);
  absl::string_view gap = header.empty() ? "" : "\n";
  const std::vector<Ranking> rankings = Rank(profile, options);
  for (const Ranking& ranking : rankings) {
    terminal.Out(std::exchange(gap, "\n"));
    PrintTable(ranking, options, terminal);
  }
  for (const EngineInfo& engine : profile.engines()) {
    const auto is_its_own = [&](const Ranking& ranking) {
      return SpecOf(ranking.kind).engine == SpecOf(engine.kind).engine;
    };
    if (std::any_of(rankings.begin(), rankings.end(), is_its_own)) continue;
    terminal.Out(absl::StrCat(
        std::exchange(gap, ""), terminal.Paint(Style::kBold, SpecOf(engine.kind).name), ": ",
        engine.name.empty() ? "not recorded: " + ToPrintable(engine.note) : "no samples", "\n"));
  }
}

}  // namespace prof
