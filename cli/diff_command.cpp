#include "cli/diff_command.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/common_flags.h"
#include "cli/inputs.h"
#include "cli/page_flags.h"
#include "cli/report/add_up.h"
#include "cli/report/diff_page.h"
#include "output/diff/comparison.h"

namespace prof {
namespace {

constexpr int64_t kDefaultWindow = 300 * kSecond;
constexpr int64_t kLongestWindow = 3650 * 24 * 3600 * kSecond;

struct Request {
  size_t limit = 10;
  std::optional<int64_t> window_ns;
  std::optional<double> most_growth;
};

StatusOr<Request> ParseRequest(const Arguments& arguments) {
  const bool has_at = arguments.Has("at");
  if (has_at ? arguments.operands.empty() : arguments.operands.size() != 2) {
    return Failure("name two profiles, before and after; or a folder, and a time with --at");
  }
  if (std::count(arguments.operands.begin(), arguments.operands.end(), "-") > 1) {
    return Failure("only one side can come from stdin");
  }
  Request request;
  if (const std::optional<std::string> text = arguments.Last("limit")) {
    if (!absl::SimpleAtoi(*text, &request.limit)) {
      return Failure(absl::StrCat("--limit ", Excerpt(*text), ": write a number, or 0 for all"));
    }
    if (request.limit == 0) request.limit = SIZE_MAX;
  }
  if (const std::optional<std::string> text = arguments.Last("window")) {
    if (!has_at) return Failure("--window needs --at; use --from and --to to cut two profiles");
    const StatusOr<int64_t> window = ParseDuration(*text, kSecond);
    if (!window.ok() || *window == 0) {
      return Failure(absl::StrCat("--window ", Excerpt(*text), ": write a duration such as 10m"));
    }
    request.window_ns = std::min(*window, kLongestWindow);
  }
  if (const std::optional<std::string> text = arguments.Last("fail-above")) {
    // Without the sign, 0.05 could mean either.
    absl::string_view number = *text;
    double percent = 0;
    if (!(absl::ConsumeSuffix(&number, "%") || number == "0") ||
        !absl::SimpleAtod(number, &percent) || !std::isfinite(percent) || percent < 0) {
      return Failure(
          absl::StrCat("--fail-above ", Excerpt(*text), ": write a percentage such as 5%"));
    }
    request.most_growth = percent / 100;
  }
  return request;
}

// Where each side's batches come from. They can be read more than once.
struct Sides {
  std::vector<Inputs> inputs;  // One for both sides, or one each.
  BothSides<Selection> selections;
};

// --from and --to bound the sides; where one is given, only an explicit --window cuts further.
Status CutAt(absl::string_view time, std::optional<int64_t> window_ns, Sides& sides) {
  const absl::TimeZone zone = absl::LocalTimeZone();
  const TimeRange covered = sides.inputs.front().time();
  const auto fail = [&](absl::string_view why) {
    return Failure(absl::StrCat("--at ", Excerpt(time), ": ", why));
  };
  const StatusOr<int64_t> at = sides.inputs.front().ParseTime(time, zone);
  if (!at.ok()) return fail(at.status().message());
  TimeRange& before = sides.selections.before.time;
  TimeRange& after = sides.selections.after.time;
  if (*at <= covered.start_ns || *at >= covered.end_ns || *at < 0 ||
      *at > INT64_MAX - kLongestWindow) {
    return fail(absl::StrCat("that is not within the inputs, which cover ",
                             DescribeTimeRange(covered, zone)));
  }
  if (*at <= before.start_ns || *at >= after.end_ns) {
    return fail("that is not between --from and --to");
  }
  const int64_t window = window_ns.value_or(kDefaultWindow);
  if (window_ns || before.start_ns == INT64_MIN) {
    before.start_ns = std::max(before.start_ns, *at - window);
  }
  if (window_ns || after.end_ns == INT64_MAX) after.end_ns = std::min(after.end_ns, *at + window);
  before.end_ns = after.start_ns = *at;
  return {};
}

ExitCode FindSides(const Arguments& arguments, const Request& request, Sides& sides,
                   Terminal& terminal) {
  const std::optional<std::string> at = arguments.Last("at");
  using Paths = std::vector<std::string>;
  const Paths& operands = arguments.operands;
  for (const Paths& paths :
       at ? std::vector<Paths>{operands} : std::vector<Paths>{{operands[0]}, {operands[1]}}) {
    StatusOr<Inputs> inputs = Inputs::Find(paths, terminal);
    if (!inputs.ok()) return Fail(terminal, ExitCode::kNoInput, inputs.status().message());
    const StatusOr<Selection> selection = inputs->Select(arguments, absl::LocalTimeZone());
    if (!selection.ok()) return Fail(terminal, ExitCode::kUsage, selection.status().message());
    if (sides.inputs.empty()) sides.selections.before = *selection;
    sides.selections.after = *selection;
    sides.inputs.push_back(std::move(*inputs));
  }
  const Status cut = at ? CutAt(*at, request.window_ns, sides) : Status();
  return cut.ok() ? ExitCode::kOk : Fail(terminal, ExitCode::kUsage, cut.message());
}

// Keeps a side's complaint that it has no samples until it is known to matter.
class SideLog final : public Log {
 public:
  explicit SideLog(Log& log) : log_(log) {}

  void Write(LogLevel level, absl::string_view message) override {
    if (level < LogLevel::kError) return log_.Write(level, message);
    error_ = std::string(message);
  }
  const std::string& error() const { return error_; }

 private:
  Log& log_;
  std::string error_;
};

// One side may have no samples, as before a lock was contended, if it was being recorded.
ExitCode ReadSides(Sides& sides, BothSides<BatchSink> sinks, Terminal& terminal) {
  bool has_empty_side = false;
  for (const bool is_after : {false, true}) {
    SideLog log(terminal);
    Inputs& inputs = is_after ? sides.inputs.back() : sides.inputs.front();
    const Selection& selection = is_after ? sides.selections.after : sides.selections.before;
    bool was_recorded = false;
    const ExitCode code =
        ReadWithProgress([&](BatchSink sink) { return inputs.Read(selection, sink, log); },
                         [&](Batch& batch) {
                           was_recorded |= batch.end_ns > batch.start_ns;
                           (is_after ? sinks.after : sinks.before)(batch);
                         },
                         terminal);
    if (code == ExitCode::kOk) continue;
    if (code != ExitCode::kNoSamples || !was_recorded || std::exchange(has_empty_side, true)) {
      return Fail(terminal, code, absl::StrCat(is_after ? "after: " : "before: ", log.error()));
    }
  }
  return ExitCode::kOk;
}

ExitCode Judge(const Diff& diff, double most_growth, Terminal& terminal) {
  ExitCode code = ExitCode::kOk;
  for (const OperationDiff& operation : diff.operations) {
    const double growth = operation.length_ns.after / operation.length_ns.before - 1;
    if (!operation.length_changed || growth <= most_growth) continue;
    code = Fail(terminal, ExitCode::kRegression,
                absl::StrFormat("%s takes %.1f%% longer, which is above %g%%", operation.name,
                                100 * growth, 100 * most_growth));
  }
  for (const EventDiff& event : diff.events) {
    if (event.growth > most_growth) {
      const std::string growth = std::isinf(event.growth)
                                     ? "from nothing"
                                     : absl::StrFormat("by %.1f%%", 100 * event.growth);
      code = Fail(terminal, ExitCode::kRegression,
                  absl::StrFormat("%s grew %s, which is above %g%%", event.name, growth,
                                  100 * most_growth));
    } else if (event.too_little_data && event.samples.before + event.samples.after > 0) {
      terminal.Warn(absl::StrCat(event.name, " has too few samples for --fail-above to judge"));
    }
  }
  return code;
}

ExitCode RunDiff(const Arguments& arguments, Terminal& terminal) {
  const StatusOr<Request> request = ParseRequest(arguments);
  if (!request.ok()) return Fail(terminal, ExitCode::kUsage, request.status().message());
  DiffPage page;
  ExitCode code = page.Prepare(arguments, terminal);
  Sides sides;
  if (code == ExitCode::kOk) code = FindSides(arguments, *request, sides, terminal);
  if (code != ExitCode::kOk) return code;

  Comparison comparison(kMostProfileBytes);
  code = ReadSides(sides,
                   {[&](Batch& batch) {
                      comparison.AddBefore(batch);
                      page.AddBefore(batch);
                    },
                    [&](Batch& batch) {
                      comparison.AddAfter(batch);
                      page.AddAfter(batch);
                    }},
                   terminal);
  if (code != ExitCode::kOk) return code;
  const Diff diff = comparison.Result(sides.selections.after.style);
  if (diff.events.empty()) {
    std::string message = "the two sides have no event in common";
    for (const std::string& note : diff.notes) absl::StrAppend(&message, "\n", note);
    return Fail(terminal, ExitCode::kNoSamples, message);
  }

  if (arguments.Has("json")) {
    terminal.Out(DiffAsJson(diff, request->limit));
  } else {
    PrintDiff(diff, request->limit, absl::LocalTimeZone(), terminal);
  }
  if (code = page.Save(diff, terminal); code != ExitCode::kOk) return code;
  return request->most_growth ? Judge(diff, *request->most_growth, terminal) : ExitCode::kOk;
}

constexpr Flag kDiffFlags[] = {
    {"at", 0, "TIME", "Compare the time before this with the time after"},
    {"window", 0, "DURATION", "How much time to take on each side of --at: 5m by default"},
    {"fail-above", 0, "PERCENT", "Exit with 7 if what grew adds more than this to an event"},
    {"limit", 0, "N", "Show this many changes for each event: 10 by default, 0 for all"},
    {"json", 0, "", "Print JSON"},
    {"file", 'f', "FILE", "Also write a differential flame graph, to FILE.html", "file"},
};

constexpr FlagGroup kGroups[] = {
    {"Comparison", kDiffFlags},
    {"The page", kPageFlags},
    {"Selection, for both sides", kSelectionFlags},
    {"Stacks and names", kStyleFlags},
};

constexpr Example kExamples[] = {
    {"prof diff profiles/ --at 14:05", "What changed at 14:05?"},
    {"prof diff old.jfr new.jfr -f diff.html", "See the changes in a flame graph"},
    {"prof diff old.jfr new.jfr -e cpu --fail-above 5%", "Fail a build that got slower"},
    {"prof diff monday/ tuesday/ --from 14:00 --to 15:00", "The same hour of two days"},
};

}  // namespace

constexpr Command kDiffCommand{
    .name = "diff",
    .operands = "BEFORE AFTER | INPUT... --at TIME",
    .summary = "List what changed between two recordings, or at some time",
    .description =
        "Each side is a JFR, pprof or collapsed file, or a folder of them. For every event it "
        "lists what grew and what shrank, with one function for each cause and the likeliest "
        "cause first.\n\n"
        "Changes within sampling noise are left out. So are those that only follow the load, and "
        "differences in inlining or in generated names.",
    .groups = kGroups,
    .examples = kExamples,
    .run = RunDiff};

}  // namespace prof
