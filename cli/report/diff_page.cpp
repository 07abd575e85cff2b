#include "cli/report/diff_page.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <utility>

#include "base/text.h"
#include "cli/input/input_files.h"
#include "cli/page_flags.h"
#include "cli/report/add_up.h"
#include "cli/save_profile.h"
#include "output/diff/stable_names.h"
#include "output/html/page.h"

namespace prof {

ExitCode DiffPage::Prepare(const Arguments& arguments, Terminal& terminal) {
  const auto refuse = [&](const auto&... words) {
    return Fail(terminal, ExitCode::kUsage, absl::StrCat(words...));
  };
  const std::optional<std::string> file = arguments.Last("file");
  if (!file) {
    for (const Flag& flag : kPageFlags) {
      if (arguments.Has(flag.name)) return refuse("--", flag.name, " needs -f diff.html");
    }
    return ExitCode::kOk;
  }
  if (!absl::EndsWithIgnoreCase(*file, ".html")) {
    return refuse("-f ", Excerpt(*file),
                  ": name a page, such as diff.html; the list itself, or --json, goes to stdout");
  }
  const std::vector<std::string>& inputs = arguments.operands;
  for (const std::string& input : inputs) {
    if (IdentityOf(*file) && IdentityOf(*file) == IdentityOf(input)) {
      return refuse("-f ", Excerpt(*file), ": it is one of the inputs");
    }
  }
  StatusOr<OutputSettings> output = OutputSettingsFrom(arguments);
  if (!output.ok()) return refuse(output.status().message());
  if (const Status status = CheckDestination(*output, terminal); !status.ok()) {
    return Fail(terminal, ExitCode::kFailure, status.message());
  }
  output_ = *std::move(output);
  const bool is_cut = arguments.Has("at");
  const std::string all =
      inputs.size() == 1 ? inputs.front() : absl::StrCat(inputs.size(), " inputs");
  names_ = {is_cut ? all : inputs.front(), is_cut ? all : inputs.back()};
  profiles_.before.emplace(kMostProfileBytes / 2);
  profiles_.after.emplace(kMostProfileBytes / 2);
  return ExitCode::kOk;
}

void DiffPage::Add(Batch& batch, std::optional<Profile>& profile) {
  if (!profile) return;
  for (Function& function : batch.added.functions) function = WithStableName(std::move(function));
  // Or the side would seem to begin in 1970.
  if (batch.start_ns == 0) batch.start_ns = batch.end_ns = profile->start_ns();
  profile->Add(batch);
}

ExitCode DiffPage::Save(Diff diff, Terminal& terminal) const {
  if (!profiles_.before || !profiles_.after) return ExitCode::kOk;
  // The stacks were filtered as they were read, by names that they may no longer have.
  TextStyle style = output_.style;
  for (auto [flag, patterns] :
       {std::pair("include", &style.include), {"exclude", &style.exclude}}) {
    if (patterns->empty()) continue;
    diff.notes.push_back(absl::StrCat("Written with --", flag, " ",
                                      absl::StrJoin(std::exchange(*patterns, {}), ", "), "."));
  }
  const PageContents contents{
      .sides = {{&*profiles_.before, names_.before}, {&*profiles_.after, names_.after}},
      .diff = &diff};
  const Status status =
      SaveFile(output_.file, [&](ByteSink sink) { WritePage(contents, style, sink); }, terminal);
  return status.ok() ? ExitCode::kOk : Fail(terminal, ExitCode::kFailure, status.message());
}

}  // namespace prof
