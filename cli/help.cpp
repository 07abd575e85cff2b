#include "cli/help.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "base/text.h"
#include "cli/manual/man_page.h"
#include "cli/parse_arguments.h"
#include "control/parse_options.h"

namespace prof {
namespace {

constexpr size_t kWidthInPipe = 80;
constexpr size_t kLeastWidth = 50;
constexpr size_t kMostWidth = 100;
constexpr size_t kFlagColumn = 26;
constexpr size_t kCommandColumn = 14;
constexpr size_t kExampleColumn = 6;

// The overview's, in its order. One that the table lacks is left out.
constexpr absl::string_view kEverydayCommands[] = {"run", "top", "convert", "diff", "doctor"};
constexpr absl::string_view kEverydayFlags[] = {"duration", "event", "file", "output", "interval"};

// Text in sections and two columns, wrapped.
class Page {
 public:
  explicit Page(const Terminal& terminal)
      : terminal_(terminal),
        width_(terminal.width() == 0 ? kWidthInPipe
                                     : std::clamp(terminal.width(), kLeastWidth, kMostWidth)) {}

  void Heading(absl::string_view title) {
    absl::StrAppend(&text_, text_.empty() ? "" : "\n", terminal_.Paint(Style::kBold, title), "\n");
  }

  void Paragraphs(absl::string_view text) {
    for (const absl::string_view paragraph : absl::StrSplit(text, "\n\n", absl::SkipEmpty())) {
      if (!text_.empty()) text_ += '\n';
      Wrap("", 0, paragraph);
    }
  }

  void Row(absl::string_view term, size_t column, absl::string_view help) {
    std::string line = absl::StrCat("  ", term);
    if (line.size() + 2 > column) absl::StrAppend(&text_, std::exchange(line, ""), "\n");
    if (!help.empty()) Wrap(std::move(line), column, help);
  }

  void FlagRow(const Flag& flag) {
    Row(absl::StrCat(flag.letter == 0 ? "    " : std::string{'-', flag.letter, ',', ' '}, "--",
                     flag.name, flag.value.empty() ? "" : " ", flag.value),
        kFlagColumn, flag.help);
  }

  std::string Take() && { return std::move(text_); }

 private:
  void Wrap(std::string line, size_t column, absl::string_view text) {
    line.resize(column, ' ');
    for (const absl::string_view word :
         absl::StrSplit(text, absl::ByAnyChar(" \n"), absl::SkipEmpty())) {
      if (line.size() > column && line.size() + 1 + word.size() > width_) {
        absl::StrAppend(&text_, std::exchange(line, std::string(column, ' ')), "\n");
      }
      absl::StrAppend(&line, line.size() > column ? " " : "", word);
    }
    absl::StrAppend(&text_, line, "\n");
  }

  const Terminal& terminal_;
  const size_t width_;
  std::string text_;
};

std::vector<const Flag*> EverydayFlagsOf(const Command& command) {
  std::vector<const Flag*> flags;
  for (const absl::string_view name : kEverydayFlags) {
    for (const FlagGroup& group : command.groups) {
      for (const Flag& flag : group.flags) {
        if (flag.name == name) flags.push_back(&flag);
      }
    }
  }
  return flags;
}

ExitCode Help(const Arguments& arguments, Terminal& terminal) {
  if (arguments.operands.empty()) {
    terminal.Out(arguments.Has("man") ? ManPage() : Overview(terminal));
    return ExitCode::kOk;
  }
  const std::string& topic = arguments.operands.front();
  if (const Command* const command = FindCommand(topic)) {
    terminal.Out(HelpFor(*command, terminal));
  } else if (topic == "options") {
    terminal.Out(OptionHelp());
  } else {
    const absl::string_view nearest = NearestCommand(topic);
    return Fail(terminal, ExitCode::kUsage,
                absl::StrCat("there is no command '", Excerpt(topic), "'; ",
                             nearest.empty() ? "'prof help' lists them"
                                             : absl::StrCat("did you mean ", nearest, "?")));
  }
  return ExitCode::kOk;
}

constexpr Flag kFlags[] = {{"man", 0, "", "Print the man page, for man -l -"}};
constexpr FlagGroup kGroups[] = {{"Form", kFlags}};

}  // namespace

constexpr Command kHelpCommand{
    .name = "help",
    .operands = "[COMMAND]",
    .summary = "Show the help for a command",
    .description = "'prof help options' lists the library's options, which -O takes.",
    .groups = kGroups,
    .run = Help};

const Command* FindCommand(absl::string_view name) {
  for (const Command* command : Commands()) {
    if (command->name == name) return command;
  }
  return nullptr;
}

absl::string_view NearestCommand(absl::string_view word) {
  std::vector<absl::string_view> names;
  for (const Command* command : Commands()) names.push_back(command->name);
  return NearestWord(word, names);
}

bool TakesTarget(const Command& command) {
  return absl::StrContains(command.operands, "TARGET") ||
         absl::StrContains(command.operands, "PID");
}

std::string Overview(const Terminal& terminal) {
  const Command& unnamed = *Commands().front();
  Page page(terminal);
  page.Paragraphs(absl::StrCat("prof: ", kTagline));
  page.Heading("Usage");
  page.Row(absl::StrCat("prof [FLAG...] ", unnamed.operands), 0, "");
  page.Row("prof COMMAND [FLAG...] [OPERAND...]", 0, "");

  page.Heading("Examples");
  std::vector<const Command*> shown = {&unnamed};
  for (const absl::string_view name : kEverydayCommands) {
    if (const Command* command = FindCommand(name)) shown.push_back(command);
  }
  for (const Command* command : shown) {
    if (command->examples.empty()) continue;
    page.Row(command->examples.front().line, kExampleColumn, command->examples.front().help);
  }
  page.Heading("Commands");
  for (const Command* command : Commands())
    page.Row(command->name, kCommandColumn, command->summary);
  page.Heading("Everyday flags");
  for (const Flag* flag : EverydayFlagsOf(unnamed)) page.FlagRow(*flag);
  for (const Flag& flag : kUniversalFlags) page.FlagRow(flag);
  page.Heading("Exit codes");
  for (const auto& [code, meaning] : kExitCodeHelp) {
    page.Row(absl::StrCat(static_cast<int>(code)), kExampleColumn, meaning);
  }
  page.Row("", kExampleColumn, kRunExitHelp);
  page.Paragraphs(
      absl::StrCat("'prof help COMMAND' gives all of a command's flags. With no command, "
                   "prof means 'prof ",
                   unnamed.name, "'."));
  return std::move(page).Take();
}

std::string HelpFor(const Command& command, const Terminal& terminal) {
  Page page(terminal);
  page.Heading(absl::StripTrailingAsciiWhitespace(
      absl::StrCat("Usage: prof ", command.name, command.groups.empty() ? " " : " [FLAG...] ",
                   command.operands)));
  page.Paragraphs(absl::StrCat(command.summary, ".\n\n", command.description));
  if (!command.examples.empty()) page.Heading("Examples");
  for (const Example& example : command.examples) {
    page.Row(example.line, kExampleColumn, example.help);
  }
  for (const FlagGroup& group : command.groups) {
    page.Heading(group.title);
    for (const Flag& flag : group.flags) page.FlagRow(flag);
  }
  return std::move(page).Take();
}

}  // namespace prof
