// The only file that includes CLI11, which is slow to compile.
#include "cli/parse_arguments.h"

#include <absl/strings/str_cat.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "base/text.h"

namespace prof {
namespace {

void Declare(const Flag& flag, CLI::App& app, Arguments& arguments) {
  std::string names = absl::StrCat("--", flag.name);
  if (flag.letter != 0) absl::StrAppend(&names, ",-", absl::string_view(&flag.letter, 1));
  CLI::Option* const option =
      flag.value.empty()
          ? app.add_flag_callback(names, [&] { arguments.flags.push_back({&flag, ""}); })
          : app.add_option_function<std::string>(names, [&](const std::string& value) {
              arguments.flags.push_back({&flag, value});
            });
  option->trigger_on_parse();
}

Status RefuseFlag(absl::string_view word, const std::vector<absl::string_view>& known) {
  const absl::string_view bare = word.substr(std::min(word.find_first_not_of('-'), word.size()));
  const absl::string_view nearest = NearestWord(bare.substr(0, bare.find('=')), known);
  return Failure(
      absl::StrCat("there is no flag ", Excerpt(word),
                   nearest.empty() ? "" : absl::StrCat("; did you mean --", nearest, "?")));
}

}  // namespace

StatusOr<Arguments> ParseArguments(const Command& command, std::vector<std::string> words) {
  Arguments arguments;
  CLI::App app;
  app.set_help_flag();
  app.allow_extras();
  app.positionals_at_end(command.operands_end_flags);
  app.add_option("operands", arguments.operands);
  std::vector<FlagGroup> groups(command.groups.begin(), command.groups.end());
  groups.push_back({.flags = kUniversalFlags});
  std::vector<absl::string_view> known;
  for (const FlagGroup& group : groups) {
    for (const Flag& flag : group.flags) {
      Declare(flag, app, arguments);
      known.push_back(flag.name);
    }
  }

  std::reverse(words.begin(), words.end());
  try {
    app.parse(words);
  } catch (const CLI::ParseError& error) {
    return Failure(error.what());
  }
  for (const std::string& word : app.remaining()) {
    if (word != "--") return RefuseFlag(word, known);
  }
  return arguments;
}

}  // namespace prof
