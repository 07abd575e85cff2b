// The option table as text for a terminal, and as Markdown.
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <string>
#include <vector>

#include "control/option_table.h"
#include "control/parse_options.h"

namespace prof {
namespace {

struct Entry {
  std::string usage;
  std::string meaning;
};

struct Section {
  absl::string_view title;
  std::vector<Entry> entries;
};

absl::string_view TitleOf(OptionGroup group) {
  switch (group) {
    case OptionGroup::kAction:
      return "Actions";
    case OptionGroup::kSampling:
      return "Sampling";
    case OptionGroup::kTiming:
      return "Timing";
    case OptionGroup::kStacks:
      return "Stacks";
    case OptionGroup::kOutput:
      return "Output";
    case OptionGroup::kJfrFiles:
      return "JFR files";
    case OptionGroup::kText:
      return "Text formats";
    case OptionGroup::kPage:
      return "The HTML report";
    case OptionGroup::kPush:
      return "Sending to a backend";
    case OptionGroup::kMessages:
      return "Messages";
  }
  return "";
}

std::vector<Section> Sections() {
  std::vector<Section> sections;
  for (const OptionSpec& spec : OptionSpecs()) {
    const absl::string_view title = TitleOf(spec.group);
    if (sections.empty() || sections.back().title != title) sections.push_back({title});
    Entry entry{absl::StrCat(spec.name, spec.form), std::string(spec.help)};
    if (!spec.initial.empty()) absl::StrAppend(&entry.meaning, ". Default: `", spec.initial, "`");
    sections.back().entries.push_back(entry);
  }
  sections.push_back({"Events"});
  for (const EventSpec& event : EventSpecs()) {
    sections.back().entries.push_back(
        {absl::StrCat("event=", event.name), std::string(event.help)});
  }
  return sections;
}

void AppendWrapped(const Entry& entry, std::string& out) {
  constexpr size_t kIndent = 21;
  constexpr size_t kWidth = 80;
  std::string line = absl::StrCat("  ", entry.usage);
  const std::string meaning = absl::StrReplaceAll(entry.meaning, {{"`", ""}});
  for (const absl::string_view word : absl::StrSplit(meaning, ' ')) {
    if (line.size() + 1 + word.size() > kWidth) {
      absl::StrAppend(&out, line, "\n");
      line.clear();
    }
    line.resize(std::max(line.size(), kIndent), ' ');
    absl::StrAppend(&line, " ", word);
  }
  absl::StrAppend(&out, line, "\n");
}

std::string AbsentRows() {
  std::string rows;
  std::vector<absl::string_view> retired;
  for (const AbsentOption& option : AbsentOptions()) {
    if (option.absence == Absence::kRetired) {
      retired.push_back(option.name);
    } else {
      absl::StrAppend(&rows, "| `", option.name, "` | It has no effect: ", option.why, ". |\n");
    }
  }
  return absl::StrCat(rows, "| `", absl::StrJoin(retired, "`, `"), "` | It is retired. |\n");
}

}  // namespace

std::string OptionHelp() {
  std::string out =
      "Options are joined by commas, as in start,event=cpu,loop=10s\n"
      "TIME is like 0.5ms or 10s. SIZE is like 512k or 2MiB.\n"
      "WHEN is a TIME, in which a bare number is seconds, or hh:mm:ss.\n";
  for (const Section& section : Sections()) {
    absl::StrAppend(&out, "\n", section.title, "\n");
    for (const Entry& entry : section.entries) AppendWrapped(entry, out);
  }
  return out;
}

std::string OptionReference() {
  std::string out;
  for (const Section& section : Sections()) {
    absl::StrAppend(&out, "## ", section.title, "\n\n| Option | Meaning |\n|---|---|\n");
    for (const Entry& entry : section.entries) {
      absl::StrAppend(&out, "| `", entry.usage, "` | ", entry.meaning, ". |\n");
    }
    out += '\n';
  }
  return absl::StrCat(out,
                      "## Options that do nothing here\n\n| Options | The warning |\n|---|---|\n",
                      AbsentRows());
}

}  // namespace prof
