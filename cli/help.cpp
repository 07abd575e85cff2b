#include "cli/help.h"

#include <absl/strings/str_cat.h>

#include "base/text.h"

namespace prof {
namespace {

ExitCode Help(const Arguments& arguments, Terminal& terminal) {
  if (arguments.operands.empty()) {
    terminal.Out(Overview());
    return ExitCode::kOk;
  }
  const Command* const command = FindCommand(arguments.operands.front());
  if (command == nullptr) {
    return Fail(terminal, ExitCode::kUsage,
                absl::StrCat("there is no command '", Excerpt(arguments.operands.front()), "'"));
  }
  terminal.Out(HelpFor(*command));
  return ExitCode::kOk;
}

}  // namespace

constexpr Command kHelpCommand{
    .name = "help", .operands = "[COMMAND]", .summary = "Show the help", .run = Help};

const Command* FindCommand(absl::string_view name) {
  for (const Command* command : Commands()) {
    if (command->name == name) return command;
  }
  return nullptr;
}

std::string Overview() {
  std::string text = "Usage: prof COMMAND [FLAG...] OPERAND...\n\n";
  for (const Command* command : Commands()) {
    absl::StrAppend(&text, "  ", command->name, "  ", command->summary, "\n");
  }
  return text;
}

std::string HelpFor(const Command& command) {
  std::string text =
      absl::StrCat("Usage: prof ", command.name, " [FLAG...] ", command.operands, "\n");
  for (const FlagGroup& group : command.groups) {
    for (const Flag& flag : group.flags) {
      absl::StrAppend(&text, "  --", flag.name, " ", flag.value, "  ", flag.help, "\n");
    }
  }
  return text;
}

}  // namespace prof
