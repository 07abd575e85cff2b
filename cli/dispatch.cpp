#include "cli/dispatch.h"

#include <absl/strings/str_cat.h>

#include "cli/help.h"
#include "cli/parse_arguments.h"

namespace prof {

ExitCode Dispatch(std::vector<std::string> words, Terminal& terminal) {
  if (words.empty()) {
    terminal.Out(Overview());
    return ExitCode::kUsage;
  }
  const Command* const named = FindCommand(words.front());
  if (named != nullptr) words.erase(words.begin());
  const Command* command = named != nullptr ? named : Commands().front();
  StatusOr<Arguments> arguments = ParseArguments(*command, std::move(words));
  if (!arguments.ok()) {
    return Fail(terminal, ExitCode::kUsage,
                absl::StrCat(arguments.status().message(), "\nsee: prof help ", command->name));
  }
  if (arguments->Has("help")) {
    terminal.Out(named != nullptr ? HelpFor(*named) : Overview());
    return ExitCode::kOk;
  }
  // With a target, as in asprof, it asks for the agent's version.
  if (arguments->Has("version") && arguments->operands.empty()) {
    terminal.Out("prof " PROF_VERSION "\n");
    return ExitCode::kOk;
  }
  // asprof also takes its action after the flags. Such commands all take the same ones.
  if (named == nullptr && arguments->operands.size() > 1) {
    const Command* const action = FindCommand(arguments->operands.front());
    if (action != nullptr && action->groups.data() == command->groups.data()) {
      command = action;
      arguments->operands.erase(arguments->operands.begin());
    }
  }
  return command->run(*arguments, terminal);
}

}  // namespace prof
