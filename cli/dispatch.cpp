#include "cli/dispatch.h"

#include <absl/strings/str_cat.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/help.h"
#include "cli/parse_arguments.h"

namespace prof {
namespace {

// With no command named, the first word may be a process's name. If it is not, it may be this.
std::string GuessMeaning(const std::string& word) {
  if (word.empty() || word.front() == '-') return "";
  if (const absl::string_view nearest = NearestCommand(word); !nearest.empty()) {
    return absl::StrCat("did you mean 'prof ", nearest, "'?");
  }
  if (access(word.c_str(), R_OK) != 0) return "";
  return absl::StrCat("to read recordings, try 'prof top ", Excerpt(word),
                      "'; to start a program, 'prof run'");
}

ExitCode Run(const Command& command, const Arguments& arguments, bool is_named,
             Terminal& terminal) {
  if (arguments.Has("help")) {
    terminal.Out(is_named ? HelpFor(command, terminal) : Overview(terminal));
    return ExitCode::kOk;
  }
  // With a target, as in asprof, it asks for the agent's version.
  if (arguments.Has("version") && (arguments.operands.empty() || !TakesTarget(command))) {
    terminal.Out("prof " PROF_VERSION "\n");
    return ExitCode::kOk;
  }
  return command.run(arguments, terminal);
}

ExitCode RunUnnamed(const std::vector<std::string>& words, Terminal& terminal) {
  const Command* command = Commands().front();
  StatusOr<Arguments> arguments = ParseArguments(*command, words);
  // asprof also takes its action after the flags.
  for (auto word = words.begin(); word != words.end(); ++word) {
    const Command* const action = FindCommand(*word);
    if (action == nullptr || word + 1 == words.end()) continue;
    std::vector<std::string> others(words.begin(), word);
    const StatusOr<Arguments> before = ParseArguments(*action, others);
    if (!before.ok() || !before->operands.empty()) continue;
    others.insert(others.end(), word + 1, words.end());
    const StatusOr<Arguments> all = ParseArguments(*action, std::move(others));
    if (all.ok()) return Run(*action, *all, /*is_named=*/true, terminal);
  }

  const std::string guess = GuessMeaning(words.front());
  if (!guess.empty() && (!arguments.ok() || arguments->operands.size() > 1)) {
    return Fail(terminal, ExitCode::kUsage,
                absl::StrCat("there is no command '", Excerpt(words.front()), "'; ", guess));
  }
  if (!arguments.ok()) {
    return Fail(terminal, ExitCode::kUsage,
                absl::StrCat(arguments.status().message(), "\nsee: prof help"));
  }
  const ExitCode code = Run(*command, *arguments, /*is_named=*/false, terminal);
  if (code == ExitCode::kNoTarget && !guess.empty()) terminal.Error(guess);
  return code;
}

}  // namespace

ExitCode Dispatch(std::vector<std::string> words, Terminal& terminal) {
  if (words.empty()) {
    terminal.Out(Overview(terminal));
    return ExitCode::kUsage;
  }
  const Command* const command = FindCommand(words.front());
  if (command == nullptr) return RunUnnamed(words, terminal);
  words.erase(words.begin());
  const StatusOr<Arguments> arguments = ParseArguments(*command, std::move(words));
  if (!arguments.ok()) {
    return Fail(terminal, ExitCode::kUsage,
                absl::StrCat(arguments.status().message(), "\nsee: prof help ", command->name));
  }
  return Run(*command, *arguments, /*is_named=*/true, terminal);
}

}  // namespace prof
