// kTopCommand, which cli/convert.h declares.

#include <absl/strings/str_cat.h>

#include <algorithm>

#include "base/text.h"
#include "cli/common_flags.h"
#include "cli/convert.h"
#include "cli/inputs.h"
#include "cli/report/add_up.h"
#include "cli/report/ranking.h"
#include "control/option_values.h"

namespace prof {
namespace {

StatusOr<size_t> Choose(absl::string_view flag, absl::string_view word,
                        std::span<const absl::string_view> choices) {
  const auto found = std::find(choices.begin(), choices.end(), word);
  if (found != choices.end()) return static_cast<size_t>(found - choices.begin());
  return Failure(absl::StrCat(flag, " ", Excerpt(word), ": ", SuggestWord(word, choices)));
}

StatusOr<RankingOptions> ParseRankingOptions(const Arguments& arguments) {
  RankingOptions options{.counts_samples = arguments.Has("samples")};
  if (const std::optional<std::string> limit = arguments.Last("limit")) {
    const StatusOr<uint32_t> rows = ParseCount(*limit, 0, UINT32_MAX);
    if (!rows.ok()) {
      return Failure(absl::StrCat("--limit ", Excerpt(*limit), ": write a number, or 0 for all"));
    }
    options.limit = *rows;
  }
  constexpr absl::string_view kOrders[] = {"self", "total"};
  const StatusOr<size_t> order = Choose("--sort", arguments.Last("sort").value_or("self"), kOrders);
  if (!order.ok()) return order.status();
  options.sorts_by_total = kOrders[*order] == "total";

  std::string by = arguments.Last("by").value_or(arguments.Has("threads") ? "thread" : "function");
  if (constexpr absl::string_view kPrefix = "label="; by.starts_with(kPrefix.data())) {
    options.label_key = std::exchange(by, "label").substr(kPrefix.size());
  }
  const StatusOr<size_t> grouping = Choose("--by", by, kGroupingNames);
  if (!grouping.ok()) return grouping.status();
  options.by = static_cast<Grouping>(*grouping);
  return options;
}

ExitCode Top(const Arguments& arguments, Terminal& terminal) {
  if (arguments.operands.empty()) {
    return Fail(terminal, ExitCode::kUsage, "name the files or folders to read, or - for stdin");
  }
  StatusOr<RankingOptions> options = ParseRankingOptions(arguments);
  if (!options.ok()) return Fail(terminal, ExitCode::kUsage, options.status().message());
  StatusOr<Inputs> inputs = Inputs::Find(arguments.operands, terminal);
  if (!inputs.ok()) return Fail(terminal, ExitCode::kNoInput, inputs.status().message());
  const StatusOr<Selection> selection = inputs->Select(arguments, absl::LocalTimeZone());
  if (!selection.ok()) return Fail(terminal, ExitCode::kUsage, selection.status().message());
  options->style = selection->style;

  Profile profile(kMostProfileBytes);
  const auto read = [&](BatchSink sink) { return inputs->Read(*selection, sink, terminal); };
  const ExitCode code = AddUp(
      [&](BatchSink sink) { return ReadWithProgress(read, sink, terminal); }, profile, terminal);
  if (code != ExitCode::kOk) return code;
  if (arguments.Has("json")) {
    terminal.Out(RankingsAsJson(profile, *options));
  } else {
    PrintRankings(profile, *options, selection->zone, terminal);
  }
  return ExitCode::kOk;
}

constexpr Flag kTableFlags[] = {
    {"limit", 0, "N", "Show this many rows for each event: 20 by default, 0 for all"},
    {"sort", 0, "self|total", "Rank by a function's own part, the default, or with all it calls"},
    {"by", 0, "function|thread|process|label", "What a row is; label=KEY goes by one label alone"},
    {"json", 0, "", "Print JSON"},
};

constexpr FlagGroup kGroups[] = {
    {"Table", kTableFlags},
    {"Selection", kSelectionFlags},
    {"Stacks and names", kStyleFlags},
};

constexpr Example kExamples[] = {
    {"prof top profiles/ --from -10m", "The hottest functions of the last ten minutes recorded"},
    {"prof top app.jfr -e alloc --sort total", "What allocates the most, with all that it calls"},
    {"prof top profiles/ -e cpu --by thread", "The busiest threads"},
};

}  // namespace

constexpr Command kTopCommand{
    .name = "top",
    .operands = "INPUT...",
    .summary = "List the functions that take the most in recordings",
    .description =
        "An INPUT is a JFR, pprof or collapsed file, a folder of them, or - for stdin. They are "
        "merged, and each event gets a table.\n\n"
        "Self is what a function took by itself, and total includes what it called. For Java's "
        "allocations and locks, self belongs to the class that was allocated or locked. "
        "Traced methods get their calls, p50, p99 and max instead.",
    .groups = kGroups,
    .examples = kExamples,
    .run = Top};

}  // namespace prof
