#include "cli/convert.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include "base/text.h"
#include "cli/common_flags.h"
#include "cli/inputs.h"
#include "cli/report/add_up.h"
#include "cli/save_profile.h"

namespace prof {
namespace {

std::string AskForDestination(const std::vector<std::string>& operands) {
  if (operands.size() > 1 && !IdentityOf(operands.back())) {
    return absl::StrCat("say where to write; did you mean -f ", Excerpt(operands.back()), "?");
  }
  return "say where to write, as in -f profile.html, or what to print, as in -o collapsed";
}

ExitCode Convert(const Arguments& arguments, Terminal& terminal) {
  if (arguments.operands.empty()) {
    return Fail(terminal, ExitCode::kUsage, "name the files or folders to convert, or - for stdin");
  }
  StatusOr<OutputSettings> output = OutputSettingsFrom(arguments);
  if (!output.ok()) return Fail(terminal, ExitCode::kUsage, output.status().message());
  if (output->file.empty() && output->format.empty()) {
    return Fail(terminal, ExitCode::kUsage, AskForDestination(arguments.operands));
  }
  StatusOr<Inputs> inputs = Inputs::Find(arguments.operands, terminal);
  if (!inputs.ok()) return Fail(terminal, ExitCode::kNoInput, inputs.status().message());
  inputs->LeaveOutResults(output->file, terminal);
  StatusOr<Selection> selection = inputs->Select(arguments, absl::LocalTimeZone());
  if (!selection.ok()) return Fail(terminal, ExitCode::kUsage, selection.status().message());
  selection->keeps_jvm_events = WritesJfr(*output);
  for (const std::string& event : selection->events) {
    output->style.holders |= absl::EndsWith(event, "holder");
  }

  const auto read = [&](BatchSink sink) { return inputs->Read(*selection, sink, terminal); };
  return SaveProfile(
      *output, [&](BatchSink sink) { return ReadWithProgress(read, sink, terminal); }, terminal,
      &*inputs);
}

constexpr FlagGroup kGroups[] = {
    {"Output", kOutputFlags},
    {"Selection", kSelectionFlags},
    {"Stacks and names", kStyleFlags},
};

constexpr Example kExamples[] = {
    {"prof convert profiles/ -f report.html", "Merge a folder of recordings into one page"},
    {"prof convert profiles/ --from 14:05 --to 14:10 -f incident.jfr",
     "Cut out five minutes, with their timestamps"},
    {"prof convert app.jfr -e alloc --total -o collapsed",
     "Print the bytes that each stack allocated"},
    {"prof convert profiles/ --symbols debug/ -f report.html",
     "Name the frames of a stripped program"},
};

}  // namespace

constexpr Command kConvertCommand{
    .name = "convert",
    .operands = "INPUT...",
    .summary = "Merge recordings, select from them, and write another format",
    .description =
        "An INPUT is a JFR, pprof or collapsed file, a folder of them, or - for stdin. A folder "
        "includes those below it, and the windows that are still being written.\n\n"
        "A format that holds one event writes a file for each, as NAME.EVENT.SUFFIX, unless one is "
        "selected. With -o and no -f, the output goes to stdout.",
    .groups = kGroups,
    .examples = kExamples,
    .run = Convert};

}  // namespace prof
