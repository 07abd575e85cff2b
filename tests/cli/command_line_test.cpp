// The parser, and the help that comes from the same tables.

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

#include <set>

#include "cli/help.h"
#include "cli/parse_arguments.h"
#include "tests/support/captured_terminal.h"
#include "tests/support/catch.h"

namespace prof {
namespace {

using Words = std::vector<std::string>;

// "flag=value flag= | operand operand", or the error.
std::string Parsed(const char* command, const Words& words) {
  const StatusOr<Arguments> arguments = ParseArguments(*FindCommand(command), words);
  if (!arguments.ok()) return arguments.status().message();
  std::string text;
  for (const auto& [flag, value] : arguments->flags)
    absl::StrAppend(&text, flag->name, "=", value, " ");
  text += "|";
  for (const std::string& operand : arguments->operands) text += " " + operand;
  return text;
}

TEST_CASE("flags and operands are taken as they are written") {
  CHECK(Parsed("top", {"a", "--from", "-10m", "-", "--to=-1m", "-stecpu", "--", "--json"}) ==
        "from=-10m to=-1m simple= threads= event=cpu | a - --json");
  CHECK(Parsed("top", {"-X", "[idle]", "[a,b]", "++", "run"}) == "exclude=[idle] | [a,b] ++ run");
  CHECK(Parsed("run", {"-e", "wall", "ls", "-l", "--", "", "[x]"}) == "event=wall | ls -l --  [x]");
  CHECK(Parsed("run", {"--", "-e", "--help"}) == "| -e --help");
}

TEST_CASE("a bad flag gets its cause") {
  CHECK(Parsed("top", {"--limt", "3"}) == "there is no flag --limt; did you mean --limit?");
  CHECK(Parsed("top", {"--proc=3"}) == "there is no flag --proc; did you mean --process?");
  CHECK(Parsed("convert", {"-from", "14:05"}) == "there is no flag -from; did you mean --from?");
  CHECK(Parsed("top", {"-Z"}) == "there is no flag -Z");
  CHECK(Parsed("top", {"--json=1"}) == "--json takes no value");
  CHECK(Parsed("top", {"a", "-e"}) == "-e needs a value: EVENT");
  CHECK(Parsed("top", {"--from", ""}) == "--from needs a value: TIME");
}

TEST_CASE("a mistyped command gets a suggestion") {
  for (const Words& words : {Words{"covert", "a.jfr", "--to", "1:00"}, Words{"covert", "a.jfr"},
                             Words{"help", "covert"}}) {
    const CommandResult result = RunCommand(words);
    CHECK(result.code == 2);
    CHECK(absl::StrContains(result.err, "convert"));
  }
  CHECK(RunCommand({"-e", "cpu", "top", "/no/such/file"}).code == 5);
  CHECK(RunCommand({"--version"}).out == "prof " PROF_VERSION "\n");
}

TEST_CASE("every command's flags are distinct, and in its help and the man page") {
  const std::string overview = RunCommand({"--help"}).out;
  const std::string man_page = RunCommand({"help", "--man"}).out;
  for (const Command* command : Commands()) {
    const std::string name(command->name);
    const std::string help = RunCommand({name, "--help"}).out;
    CAPTURE(help);
    CHECK(absl::StrContains(overview, "\n  " + name + " "));
    CHECK(absl::StrContains(man_page, ".SS \\&" + name + " "));
    for (const absl::string_view line : absl::StrSplit(help, '\n')) {
      // An example is not broken, so that it can be copied.
      CHECK((line.size() <= 80 || absl::StartsWith(line, "  prof ")));
    }
    std::set<std::string> spellings = {"help", "h", "version", "v"};
    for (const FlagGroup& group : command->groups) {
      for (const Flag& flag : group.flags) {
        CAPTURE(std::string(flag.name));
        CHECK(absl::StrContains(help, absl::StrCat("--", flag.name)));
        CHECK(spellings.emplace(flag.name).second);
        CHECK((flag.letter == 0 || spellings.emplace(1, flag.letter).second));
      }
    }
  }
}

TEST_CASE("every example parses") {
  for (const Command* command : Commands()) {
    for (const Example& example : command->examples) {
      Words words = absl::StrSplit(example.line.substr(0, example.line.find_first_of("|>")), ' ');
      if (words.front() != "prof") continue;
      words.erase(words.begin());
      const Command* const named = FindCommand(words.front());
      if (named != nullptr) words.erase(words.begin());
      CAPTURE(std::string(example.line));
      CHECK(ParseArguments(named != nullptr ? *named : *command, words).ok());
    }
  }
}

}  // namespace
}  // namespace prof
